import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from riskcurve.cli import main
from riskcurve.scaling.inputs import format_amount

FIT = "runs.csv --size N --data D --loss L --bootstrap 40"
ONE = f"{FIT} --where corpus=web"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    size, data, floor = np.reshape(
        np.meshgrid(np.logspace(7, 10, 4), np.logspace(9, 12, 4), [1.8, 1.2]), (3, -1)
    )
    frame = pd.DataFrame(
        {
            "N": list(map(format_amount, size)),
            "D": [f"{value:,.0f}" for value in data],
            "C": 6 * size * data,
            "L": floor + 480 / size**0.35 + 2100 / data**0.37,
            "corpus": np.where(floor == 1.8, "web", "=code and math"),
        }
    )
    frame.to_csv("runs.csv", index=False)
    return frame


@pytest.fixture
def document(capsys):
    def run(line):
        assert main(["scaling", *shlex.split(line), "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


def test_questions(document):
    found = document(f"{ONE} --predict 70B,1.4T --budget 1e23 --reach 2.5 --max-data 100B")
    assert found["size_exponent"] == pytest.approx(0.35)
    expected = 1.8 + 480 / 7e10**0.35 + 2100 / 1.4e12**0.37
    assert found["predictions"][0]["loss"] == pytest.approx(expected)
    assert found["allocations"][0]["data"] == pytest.approx(1e11)
    assert found["allocations"][1]["loss"] == pytest.approx(2.5)
    assert found["least_loss"] == pytest.approx(1.8 + 2100 / 1e11**0.37)


def test_groups_and_files(document):
    found = document("runs.csv --size n --compute C --loss L --by corpus -o a.csv -o a.svg")
    floors = {group["group"]: group["floor"] for group in found["groups"]}
    assert floors == pytest.approx({"web": 1.8, "=code and math": 1.2})
    assert set(pd.read_csv("a.csv")["group"]) == {"web", "'=code and math"}
    assert "=code and math" in Path("a.svg").read_text()


@pytest.mark.parametrize(
    ("where", "count"),
    [("N >= 100M and corpus == web", 12), ("corpus != '=code and math' and D<1T", 12)],
)
def test_where(document, where, count):
    assert document(f'{FIT} --where "{where}"')["runs"] == count


def test_points_mark_thousands_beside_decimal_commas(document):
    lines = [
        f"{size:,};{1.8 + 8 / size**0.35:.8f}".translate(str.maketrans(",.", ".,"))
        for size in (200, 500, 2000, 10_000, 50_000)
    ]
    Path("small.csv").write_text("\n".join(["N;L", *lines]))
    found = document("small.csv --size N --loss L --bootstrap 0 --decimal ,")
    assert found["size_exponent"] == pytest.approx(0.35, rel=1e-4)


def test_a_split_says_what_it_answers(capsys):
    assert main(["scaling", *ONE.split(), "--reach", "2.5", "--max-data", "100B"]) == 0
    assert "reaches a loss of 2.5, with data capped at 100B" in capsys.readouterr().out


def test_a_saved_law_answers_again(document):
    first = document(f"{ONE} --pin floor=1.7 --tie-exponents --budget 1e22 -o law.npz")
    assert first["floor"] == 1.7
    assert document("law.npz --budget 1e22")["allocations"] == first["allocations"]


def test_outliers_and_bad_cells_are_named_by_line(runs, capsys):
    for loss, code, words in [(9.0, 0, "line 12 (+"), (0.0, 2, "at line 12"), (None, 2, "line 12")]:
        runs.loc[10, "L"] = loss
        runs.to_csv("runs.csv", index=False)
        assert main(["scaling", *ONE.split()]) == code
        assert words in "".join(capsys.readouterr())
    assert main(["scaling", *ONE.split(), "--where", "L>0"]) == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("runs.csv --size N", "Name the columns"),
        ("runs.csv --size nope --loss L", "--size names 'nope', and no column is called that"),
        (f"{FIT} --by nope", "--by names 'nope'"),
        ("runs.csv --size N --data D --loss N", "--size and --loss both name 'N'"),
        (f"{FIT} --where 'len(N)'", "Cannot read --where"),
        (f"{FIT} --where 'N>1 or D>1'", "Cannot read --where"),
        (f"{FIT} --where 'corpus>web'", "compares numbers"),
        (f"{FIT} --where corpus=none", "leaves no run"),
        (f"{FIT} --by N", "In group '100M': Fitting 5 parameters needs at least 6"),
        (f"{FIT} --by corpus -o law.npz", "hold one law"),
        (f"{FIT} --kind contours", "Add one"),
        (f"{ONE} --predict 70B", "does not suit this law"),
        (f"{ONE} --budget lots", "--budget is 'lots'"),
        (f"{ONE} --pin floor", "Cannot read --pin"),
        (f"{ONE} --reach 1", "No compute reaches"),
        ("law.npz --tie-exponents", "not read or fitted again"),
    ],
)
def test_refusals(capsys, line, message):
    assert main(["scaling", *shlex.split(line)]) == 2
    assert message in capsys.readouterr().err


def test_a_summary_loads_no_heavy_library():
    code = (
        f"import sys; from riskcurve.cli import main; main({['scaling', *ONE.split()]});"
        "sys.exit(bool({'xarray', 'sklearn', 'matplotlib'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "loss = 1.8 + 480 / size^0.35 + 2100 / data^0.37" in done.stdout
