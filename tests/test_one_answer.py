"""One table has one answer, whichever function or command is asked."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

import riskcurve as rc
from riskcurve.cli import main
from riskcurve.report.recipe import Source, recipe

RNG = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RNG.normal(size=(60, 3)) * [1, 100, 0.01], columns=["a", "b", "c"])
Y = NUMBERS @ [1, 0.01, 100] + RNG.normal(size=60)
NAMED = NUMBERS.assign(person=[f"person {k}" for k in range(60)])


def printed(capsys, command):
    assert main([*command.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_column_of_names_is_left_out_everywhere():
    found = rc.diagnose(NAMED, Y)
    curves = [
        rc.measure(NAMED, Y, repeats=2),
        rc.forecast(NAMED, Y),
        rc.peak_causes(NAMED, Y, n=10, repeats=2)["none"],
    ]
    assert [curve.d for curve in curves] == [found.features] * 3 == [3] * 3
    assert all("'person' only names rows" in curve.attrs["notes"][0] for curve in curves)
    assert len(rc.decompose(NAMED[:40], Y[:40], test=(NAMED[40:], Y[40:])).coef) == 3
    assert rc.width_sweep(NAMED, Y, widths=2, epochs=1).attrs["columns"] == 3
    names = {"X": NAMED, "y": Y}
    exec(recipe(found, Source()), names)
    model = names["model"]
    assert list(model[0].get_feature_names_out()) == ["a", "b", "c"]
    assert model[-1].cv_error_ == pytest.approx(found.forecast.attrs["cv_error"])
    assert_allclose(model.predict(NAMED), model.predict(NUMBERS))


def test_ids_that_the_user_keeps_are_kept_everywhere(tmp_path):
    NAMED.assign(y=Y).to_csv(tmp_path / "table.csv", index=False)
    X = rc.read_table(tmp_path / "table.csv", target="y", keep="person").X
    widths = rc.measure(X, Y, repeats=2).d, rc.forecast(X, Y).d, rc.diagnose(X, Y).features
    assert widths == (63, 63, 63)
    assert rc.TableEncoder().fit_transform(X).shape == (60, 63)


@pytest.mark.parametrize("kind", ["plain", "groups", "copies", "wild cell"])
def test_python_and_the_commands_give_one_forecast(kind, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table, option = NAMED.assign(y=Y), ""
    if kind == "groups":
        table, option = table.assign(site=np.arange(60) // 5), "--groups site"
    if kind == "copies":
        noise = pd.DataFrame(RNG.normal(size=(60, 80))).add_prefix("x")
        table = pd.concat([noise.assign(y=Y)] * 2, ignore_index=True)
    if kind == "wild cell":
        table.loc[5, "a"] = 9000
    table.to_csv("table.csv", index=False)
    X, y, groups = table.drop(columns=["y", "site"], errors="ignore"), table.y, table.get("site")
    curve = rc.forecast(X, y, groups=groups)
    assert rc.diagnose(X, y, groups=groups).forecast == curve
    assert curve.test.min() > 0.3
    report = printed(capsys, f"report table.csv --target y {option} -o report.json")["forecast"]
    points = pd.DataFrame(printed(capsys, f"forecast table.csv --target y {option}")["points"])
    for field in ("n", "test", "low", "high"):
        assert_allclose([report[field], points[field]], [curve[field]] * 2, rtol=1e-6)


@pytest.mark.parametrize("model", [rc.TunedRidge, rc.EarlyStoppingRegressor])
def test_a_number_of_folds_means_consecutive_blocks_with_or_without_groups(model):
    X, y = NUMBERS.to_numpy()[np.argsort(Y)], np.sort(Y)
    expected = model(cv=KFold(5)).fit(X, y).cv_errors_
    for groups in (None, np.arange(60), -(np.arange(60) // 4)):
        assert_allclose(model(cv=5).fit(X, y, groups=groups).cv_errors_, expected)


def test_the_command_takes_any_learner_metric_and_weights(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = NUMBERS.assign(w=RNG.uniform(1, 3, 60), y=(Y > 0).astype(int))
    table.to_csv("table.csv", index=False)
    options = "--learner boosted-trees --metric auc --weights W --n 10,40 --repeats 2 -o auc.png"
    found = printed(capsys, f"measure table.csv --target y {options}")
    curve = rc.measure(
        NUMBERS, table.y, rc.BoostedTrees(), metric="auc", sample_weight=table.w, n=[10, 40],
        repeats=2, rng=0,
    )  # fmt: skip
    assert_allclose([point["test"] for point in found["points"]], curve.test)
    assert (found["metric"], found["threshold"]) == ("auc", None)
