import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import riskcurve as rc
from riskcurve.cli import main

COMMAND = ["forecast", "table.csv", "--target", "y"]


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    """Sixty rows with a target and ninety without, in the folder where the command runs."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150, 20))).round(4).add_prefix("x")
    frame["y"] = (frame.sum(axis=1) + 2 * rng.normal(size=150)).round(4)
    frame["site"] = [f"s{k % 12}" for k in range(150)]
    frame[:60].to_csv("table.csv", index=False)
    frame[60:].drop(columns="y").iloc[:, ::-1].to_csv("more.csv", index=False)
    return frame


def test_json_is_the_librarys_forecast_in_the_targets_units(frame, capsys):
    options = "--n 120,480 --unlabeled more.csv --groups site --rmse 2.5 --json"
    assert main([*COMMAND, *options.split()]) == 0
    document = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    X, y = frame.filter(like="x"), frame.y[:60]
    inputs = {"unlabeled": X[60:], "groups": frame.site[:60], "standardize": True}
    expected, points = rc.forecast(X[:60], y, n=[120, 480], **inputs), document["points"]
    assert_allclose([point["rmse_high"] ** 2 for point in points], expected.high)
    assert_allclose([point["r2"] for point in points], 1 - expected.test / y.var(ddof=0))
    needed = rc.rows_needed(X[:60], y, 2.5**2, **inputs)
    assert document["rows_needed"]["n"] == pytest.approx(needed.n, abs=1)


def test_the_summary_and_the_files(capsys):
    assert main([*COMMAND, "--rmse", "0.01", "-o", "a.png", "-o", "a.csv", "-o", "a.npz"]) == 0
    out, err = capsys.readouterr()
    saved = rc.RiskCurve.load("a.npz")
    assert f"{float(saved.rmse[-1]):.2f}" in out
    assert "For an RMSE of 0.01: Out of reach within 600 rows." in out
    assert "Back-tested" in err
    assert_allclose(pd.read_csv("a.csv").rmse, saved.rmse)
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--n 601", "Keep n to 600"),
        ("--rmse 0", "--rmse must be"),
        ("--rmse nan", "--rmse must be"),
        ("--unlabeled absent.csv", "absent.csv"),
        ("--unlabeled more.csv -o more.csv", "it is the input"),
    ],
)
def test_bad_input_gets_one_message(options, message, capsys):
    assert main([*COMMAND, *options.split()]) == 2
    assert message in " ".join(capsys.readouterr().err.split())
