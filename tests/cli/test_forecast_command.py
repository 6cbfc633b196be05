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


def test_a_learner_a_metric_and_a_goal(frame, capsys):
    frame.assign(y=np.where(frame.y > 0, "yes", "no")).to_csv("table.csv", index=False)
    words = "--learner logistic --metric auc --goal 0.93 -o a.npz -o a.png"
    assert main([*COMMAND, *words.split()]) == 0
    table = rc.read_table("table.csv", target="y")
    options = {"learner": rc.Logistic(), "metric": "auc"}
    assert_allclose(rc.RiskCurve.load("a.npz").test, rc.forecast(table.X, table.y, **options).test)
    needed = rc.rows_needed(table.X, table.y, score=0.93, **options)
    assert f"For AUC 0.93: {needed}" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["forecast", "measure", "report"])
def test_every_command_takes_a_time_an_order_or_neither(command, capsys):
    walks = np.random.default_rng(0).normal(size=(200, 9)).cumsum(axis=0).round(3)
    table = pd.DataFrame(walks).add_prefix("x").rename(columns={"x0": "y"})
    table.to_csv("table.csv", index=False)
    table.assign(id=range(200)).sample(frac=1, random_state=0).to_csv("mixed.csv", index=False)
    for options, expected in [
        ("table.csv", "time"), ("table.csv --shuffle", "rows"), ("mixed.csv", "rows"),
        ("mixed.csv --time ID", "time"), ("mixed.csv --in-order", "time"),
    ]:  # fmt: skip
        words = f"{command} {options} --target y --learner ridge --json -o a.json"
        assert main(words.split()) == 0
        assert json.loads(capsys.readouterr().out)["validation"] == expected


@pytest.mark.parametrize(
    "runs", ["--sizes 250,500,1000 --scores 0.79,0.83,0.85", "runs.csv --sizes Rows --scores acc"]
)
def test_extrapolate_takes_lists_or_a_file(runs, capsys):
    Path("runs.csv").write_text("name,rows,acc\na,250,0.79\nb,500,0.83\nc,1e3,0.85\n")
    assert main(f"extrapolate {runs} --metric accuracy --n 2000,4000 -o a.png".split()) == 0
    curve = rc.extrapolate([250, 500, 1000], [0.21, 0.17, 0.15], n=4000, metric="error_rate")
    assert f"{1 - float(curve.test):.1%}" in capsys.readouterr().out


def test_extrapolate_takes_a_saved_curve_and_says_what_is_lacking(capsys):
    words = "measure table.csv --target y --alpha auto --n 10,20,40 -o a.npz"
    assert main(words.split()) == 0
    assert main(["extrapolate", "a.npz", "-o", "b.npz"]) == 0
    assert_allclose(
        rc.RiskCurve.load("b.npz").test, rc.extrapolate(rc.RiskCurve.load("a.npz")).test
    )
    for words, message in [
        ("", "Give --sizes and --scores"), ("--sizes 1,2 --scores 3,2", "--metric"),
        ("--sizes rows --scores acc --metric mse", "give its file too"),
    ]:  # fmt: skip
        assert main(["extrapolate", *words.split()]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--n 601", "Keep n to 600"),
        ("--rmse 0", "--rmse must be"),
        ("--rmse nan", "--rmse must be"),
        ("--rmse 2 --metric r2", "give --goal alone"),
        ("--goal 2 --metric r2", "a score below 1"),
        ("--time x0 --shuffle", "only one of"),
        ("--time when", "names 'when'"),
        ("--time site", "time holds text"),
        ("--unlabeled absent.csv", "absent.csv"),
        ("--unlabeled more.csv -o more.csv", "it is the input"),
    ],
)
def test_bad_input_gets_one_message(options, message, capsys):
    assert main([*COMMAND, *options.split()]) == 2
    assert message in " ".join(capsys.readouterr().err.split())
