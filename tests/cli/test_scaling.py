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


@pytest.fixture
def truth_file(document):
    pins = "floor=1.8,size_coef=480,size_exponent=0.35,data_coef=2100,data_exponent=0.37"
    document(f"--pin {pins} -o truth.npz")
    return "truth.npz"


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


def test_a_published_law_plans_for_inference(document):
    pins = "floor=1.69,size_coef=406.4,size_exponent=0.34,data_coef=410.7,data_exponent=0.28"
    found = document(f"--pin {pins} --reach 2 --inference-data 2T --max-size 7B")
    (best,) = found["allocations"]
    assert (best["size"], best["loss"]) == pytest.approx((7e9, 2))
    assert best["compute"] == pytest.approx(7e9 * (6 * best["data"] + 2 * 2e12))


def test_reaching_a_loss_has_an_interval_of_compute(document):
    (best,) = document(f"{ONE} --reach 1.95")["allocations"]
    low, high = map(float, best["intervals"]["compute"])
    assert low < 0.99 * best["compute"] < 0.98 * high


def test_a_law_in_compute_alone_reaches_a_loss(document):
    compute = np.logspace(2, 6, 6)
    pd.DataFrame({"C": compute, "L": 1 + 10 / compute**0.5}).to_csv("one.csv", index=False)
    (found,) = document("one.csv --compute C --loss L --bootstrap 40 --reach 1.1")["budgets"]
    assert found["compute"] == pytest.approx(1e4)


def test_comparing_groups_and_saved_laws(document, truth_file):
    fit = "runs.csv --size N --data D --loss L --bootstrap 0 --budget 1e21"
    groups = document(f"{fit} --by corpus --compare web")["groups"]
    (found,) = next(group for group in groups if group["group"] != "web")["comparisons"]
    (again,) = document(f"{fit} --where corpus!=web --compare {truth_file}")["comparisons"]
    assert [found["difference"], again["difference"]] == pytest.approx([-0.6, -0.6])


def test_the_backtest_is_a_line_and_a_table(capsys):
    assert main(["scaling", *ONE.split(), "--backtest"]) == 0
    printed = capsys.readouterr().out
    assert "Back-test at" in printed
    assert "coverage" in printed


def test_an_exported_log_of_checkpoints(runs, document):
    log = runs[runs["corpus"] == "web"].assign(name=runs["N"])
    untrained = log.drop_duplicates("N").assign(D="0", L=10.8)
    pd.concat([untrained, log[:1].assign(L=None), log]).to_csv("runs.csv", index=False)
    found = document(f"{FIT} --run name -o fitted.csv")
    assert (found["runs"], found["independent_runs"]) == (16, 4)
    assert "Left out 4 rows at step 0 and 1 row with no loss." in found["notes"]
    assert pd.read_csv("fitted.csv")["line"].tolist() == list(range(7, 23))


def test_outliers_and_bad_cells_are_named_by_line(runs, capsys):
    for loss, code, words in [(9.0, 0, "line 12 (+"), (0.0, 2, "at line 12"), (None, 0, "no loss")]:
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
        (f"{FIT} --by corpus --kind isoflop -o a.png", "hold one law"),
        (f"{FIT} --by corpus --compare nope", "no value of 'corpus'"),
        (f"{ONE} --compare web", "add --by"),
        (f"{ONE} --max-size 7B", "Add --budget"),
        (f"{ONE} --budget 1e22 --inference-data many", "--inference-data is 'many'"),
        (f"{FIT} --run nope", "--run names 'nope'"),
        ("--budget 1e22", "Name a file"),
        ("--pin floor=1,size_coef=2", "needs exactly"),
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
