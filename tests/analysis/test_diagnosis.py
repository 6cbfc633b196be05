"""The linear models of a diagnosis, and its pitfalls. Most tests give ridge, which is quick."""

import dataclasses
import functools
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge

import riskcurve as rc
from riskcurve.analysis.evidence import gathering, refits
from riskcurve.learners import linear as linear_paths
from riskcurve.selection.splits import default_folds
from riskcurve.tables.dataset import Dataset


def linear(n=120, d=6, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X.sum(axis=1) * 2 / np.sqrt(d) + noise * rng.normal(size=n)


def diagnose(X, y, **options):
    return rc.diagnose(X, y, rc.Ridge("auto"), **options)


def said(found, topic):
    (finding,) = [finding for finding in found.findings if finding.topic == topic]
    return str(finding)


def warned(found):
    return {finding.topic for finding in found.findings if finding.is_warning}


def refitted(X, y, splits, alpha):
    """Each row's held-out squared error, from explicit fits; alpha None is the mean."""
    losses = np.empty(len(y))
    for train, test in splits:
        mean, level = X[train].mean(axis=0), y[train].mean()
        if alpha:
            slopes = Ridge(alpha).fit(X[train], y[train]).coef_
        else:
            slopes = (alpha == 0) * np.linalg.lstsq(X[train] - mean, y[train] - level)[0]
        losses[test] = ((X[test] - mean) @ slopes + level - y[test]) ** 2
    return losses


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("d", [6, 90])
def test_errors_are_those_of_explicit_refits(d, grouped):
    X, y = linear(40, d)
    groups = np.arange(40) // 4 if grouped else None
    splits = default_folds(
        Dataset(X, y, groups=groups), np.random.default_rng(0), 5 if grouped else 40
    )
    found = diagnose(X, y, groups=groups, standardize=False)
    assert found.alpha == pytest.approx(rc.TunedRidge().fit(X, y, groups=groups).alpha_)
    assert found.error.mean_only.mse == pytest.approx(refitted(X, y, splits, None).mean())
    assert found.error.min_norm.mse == pytest.approx(refitted(X, y, splits, 0).mean())
    assert 1 - 1e-9 < found.error.tuned.mse / refitted(X, y, splits, found.alpha).mean() < 1.3
    assert (found.rows, found.features, found.rank) == (40, d, min(d, 39))
    assert found.peak.interpolates == (d > 40)
    assert found.forecast == rc.forecast(X, y, found.learner, groups=groups, standardize=False)


def test_errors_match_those_on_fresh_rows():
    X, y = linear(20_300, 100)
    found, (X, fresh), (y, truth) = (
        diagnose(X[:300], y[:300], standardize=False),
        *(np.split(a, [300]) for a in (X, y)),
    )
    stopped = rc.EarlyStoppingRegressor(max_steps=found.steps)
    for model, score in [
        (rc.TunedRidge(found.alpha), found.error.tuned),
        (stopped, found.error.early_stopping),
    ]:
        actual = np.mean((model.fit(X, y).predict(fresh) - truth) ** 2)
        assert abs(score.mse - actual) < 2 * score.stderr < 0.2 * actual


def test_noise_is_not_learnable_raises_no_alarm_and_flatters_no_penalty():
    honest, optimistic = [], []
    for seed, (n, d) in enumerate([(15, 3), (30, 29), (40, 200), (100, 10)] * 5):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(n, d))).assign(site=rng.choice(list("abcdefgh"), n))
        found = diagnose(X, rng.normal(size=n), standardize=True)
        assert not found.is_learnable
        assert warned(found) <= {"size"}
        assert found.wild_rows is None
        honest.append(found.error.tuned.r2)
        optimistic.append(1 - found.by_penalty.test.values.min() / found.error.mean_only.mse)
    # A small table of noise can hold a large chance correlation, so the mean is too unsteady.
    assert np.median(honest) < 0
    assert np.mean(optimistic) - np.mean(honest) > 0.01


def test_a_modest_signal_on_few_rows_is_found():
    assert all(diagnose(*linear(60, 4, seed, noise=2.5)).is_learnable for seed in range(5))


@settings(max_examples=12)
@given(n=st.integers(10, 50), d=st.integers(1, 60), seed=st.integers(0, 999))
def test_the_order_of_columns_changes_nothing(n, d, seed):
    X, y = linear(n, d, seed)
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(X).assign(a=rng.choice(list("uvw"), n), b=rng.choice(list("uvwxy"), n))
    first, second = (
        diagnose(table, y, standardize=True)
        for table in (frame, frame.iloc[:, rng.permutation(d + 2)])
    )
    assert_allclose(first.trend.profile.test, second.trend.profile.test, rtol=1e-5)
    assert first.error.tuned.mse == pytest.approx(second.error.tuned.mse, rel=1e-5)
    assert [f.headline for f in first.findings] == [f.headline for f in second.findings]


def test_it_is_deterministic_immutable_and_leaves_its_input():
    X, y = linear()
    X.flags.writeable = y.flags.writeable = False
    found = diagnose(X, y, standardize=True)
    assert found.to_json() == diagnose(X, y, standardize=True).to_json()
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.alpha = 1
    with pytest.raises(ValueError, match="read-only"):
        found.by_penalty.test.values[0] = 0


def test_features_help_unless_they_repeat_each_other():
    X, y = linear(200, 4)
    assert "the most signal" in said(diagnose(X, y), "features")
    assert "spread thinly" in said(diagnose(*linear(400, 40)), "features")
    echoes = X @ np.random.default_rng(1).normal(size=(4, 60))
    assert "add little" in said(diagnose(echoes, y), "features")


def test_rows_help_only_while_they_are_few():
    assert "hardly help" in said(diagnose(*linear(1000, 3)), "rows")
    found = diagnose(*linear(90, 80))
    assert said(found, "rows").startswith("More rows would help.")
    assert "is near" in said(found, "peak")
    assert found.peak.rows == 81
    assert found.peak.weak_modes.share > 0.8


@pytest.mark.parametrize(
    "spoil", [lambda y: 3 * y + 1, lambda y: np.exp(2 * y), lambda y: pd.qcut(y, 20)]
)
def test_a_column_that_gives_the_target_away_is_named(spoil):
    X, y = linear(200)
    found = diagnose(pd.DataFrame(X).assign(late=spoil(y)), y, standardize=True)
    assert [leak.column for leak in found.leaks] == ["late"]
    assert "'late'" in said(found, "leak")


@pytest.mark.parametrize("kind", ["line", "rank", "text", "two values"])
def test_gaps_do_not_hide_a_leak(kind):
    X, y = linear(200, 15)
    late = {"rank": np.exp(2 * y), "text": np.where(y > 0, "yes", "no")}.get(kind, y)
    is_gap = np.arange(200) % 3 > 0
    frame = pd.DataFrame(X).assign(kind=list("ab") * 100, late=pd.Series(late).mask(is_gap))
    frame[0] = frame[0].mask(is_gap)
    found = diagnose(frame, 1.0 * (y > 0) if kind in ("text", "two values") else y)
    assert [(leak.column, leak.where_known) for leak in found.leaks] == [("late", True)]
    assert "Where it is not missing" in said(found, "leak")


def test_one_wild_row_is_named_by_its_line_and_is_no_leak():
    X, y = linear()
    y[7] += 500
    found = diagnose(np.column_stack([X, np.arange(120) == 7]), y, lines=np.arange(120) + 2)
    assert found.wild_rows.rows == (7,)
    assert "line 9." in said(found, "outliers")
    assert found.to_dict()["wild_rows"]["rows"] == [9]
    assert not found.leaks


def test_copies_do_not_make_noise_learnable():
    rng = np.random.default_rng(0)
    X, y, order = rng.normal(size=(60, 200)), rng.normal(size=60), np.r_[:60, :30]
    found = diagnose(X[order], y[order])
    assert found.duplicates.pairs == tuple((60 + k, k) for k in range(30))
    assert found.duplicates.optimistic_error < 0.6 * found.error.tuned.mse
    assert not found.is_learnable
    assert "row 60 repeats row 0" in said(found, "duplicates")


def test_rows_that_agree_by_chance_are_no_duplicates():
    X, y = linear(200, 3)
    assert diagnose(1.0 * (X > 0), 1.0 * (y > 0)).duplicates is None


def test_hidden_groups_are_named_and_given_groups_remove_the_flattery():
    X, y = linear(300, 3, noise=0.5)
    site = np.arange(300) // 10
    y += 3 * np.random.default_rng(1).normal(size=30)[site]
    found = diagnose(pd.DataFrame(X).assign(site=pd.Categorical(site)), y)
    assert [(group.column, group.levels) for group in found.hidden_groups] == [("site", 30)]
    grouped = diagnose(X, y, groups=site)
    on_new_sites = found.hidden_groups[0].factor * found.error.tuned.mse
    assert grouped.error.tuned.mse == pytest.approx(on_new_sites, rel=0.25)
    assert not warned(grouped)


@pytest.mark.parametrize("bend", [lambda X: X[:, 0] ** 2, lambda X: X[:, 0] * X[:, 1]])
def test_a_planted_nonlinearity_is_found(bend):
    X, y = linear(200, noise=0.5)
    assert not rc.diagnose(X, y).nonlinear.is_better
    assert "nonlinear model does better" in said(rc.diagnose(X, y + bend(X)), "model")


def test_labels_several_targets_and_an_exact_fit():
    X, labels = load_iris(return_X_y=True)
    found = diagnose(X, pd.Categorical(labels), standardize=False)
    peer = rc.TunedRidgeClassifier().fit(X, labels)
    assert found.error_rate == pytest.approx((peer.cv_error_rate_, 2 / 3), abs=0.03)
    several = diagnose(X[:, :2], np.column_stack([X[:, 2:], np.ones(150)]))
    variance = X[:, 2:].var(axis=0).mean()
    assert "never varies" in said(several, "targets")
    assert several.error.mean_only.mse == pytest.approx(variance * (150 / 149) ** 2)
    exact = diagnose(X, X.sum(axis=1))
    assert "exact linear function" in said(exact, "signal")
    assert json.loads(exact.to_json(), parse_constant=pytest.fail)["r2"]["tuned"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.eye(9), "y": np.arange(9)}, "at least 10 rows"),
        ({"y": np.full(120, 4.0)}, "is 4 in every row"),
        ({"X": np.ones((120, 2))}, "Every feature is constant"),
        ({"y": np.arange(7)}, "one target for each row"),
        ({"groups": np.arange(120) % 2}, "2 groups"),
        ({"lines": [1, 2]}, "lines must hold"),
        ({"standardize": "yes"}, "True or False"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        diagnose(**dict(zip("Xy", linear(), strict=True)) | change)


@pytest.mark.parametrize("groups", [None, np.arange(900) // 9])
def test_the_routes_for_large_tables_give_the_same_fit(monkeypatch, groups):
    X, y = linear(900, 4)
    plain = diagnose(X, y, groups=groups)
    monkeypatch.setattr(linear_paths, "LARGE_DESIGN", 100)
    monkeypatch.setattr(refits, "LARGE_DESIGN", 100)
    monkeypatch.setattr(gathering, "_PLENTY", 400)
    large = diagnose(X, y, groups=groups)
    assert_allclose(large.by_penalty.test.values, plain.by_penalty.test.values)
    assert large.error.early_stopping.mse == pytest.approx(plain.error.early_stopping.mse, rel=0.03)
    assert any("random 400 of the 900 rows" in note for note in large.notes)


def test_a_wide_table_needs_under_four_times_its_memory():
    X, y = linear(60, 40_000)
    diagnose(X[:, :5], y)
    tracemalloc.start()
    diagnose(X, y, standardize=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * X.nbytes


@pytest.fixture(scope="module")
def public(shared_data):
    @functools.cache
    def diagnosed(file, target, groups=None):
        table = rc.read_table(shared_data / file, target=target, groups=groups)
        return diagnose(table.X, table.y, groups=table.groups, standardize=True, lines=table.lines)

    return diagnosed


def test_half_of_the_gasoline_spectrum_does_as_well_as_all(public):
    found = public("gasoline/gasoline.csv", "octane")
    assert np.interp(50, found.trend.profile.d, found.trend.profile.test) < 0.08
    assert not found.trend.is_falling
    assert not warned(found)


def test_a_few_houses_dominate_ames(public):
    found = public("ames/AmesHousing.csv", "SalePrice")
    assert {1500, 2182, 2183} <= set(found.to_dict()["wild_rows"]["rows"])
    assert 0.28 < found.wild_rows.share < 0.35
    assert not warned(found)


def test_who_is_far_worse_on_new_countries(public):
    who = "who_life_expectancy/Life Expectancy Data.csv", "Life expectancy"
    found, grouped = public(*who), public(*who, "Country")
    assert found.error.tuned.mse == pytest.approx(3.8, abs=0.1)
    assert [group.column for group in found.hidden_groups] == ["Country"]
    assert found.hidden_groups[0].factor * found.error.tuned.mse == pytest.approx(51, rel=0.15)
    assert grouped.error.tuned.mse > 15
    assert not warned(grouped)


def test_a_target_in_large_units_is_named():
    X, y = linear()
    noise = np.random.default_rng(1).normal(size=len(y))
    assert "targets" not in warned(diagnose(X, pd.DataFrame({"y": y, "z": noise})))
    assert "'z' drowns" in said(diagnose(X, pd.DataFrame({"y": y, "z": 99 * noise})), "targets")


def test_a_leak_is_no_trend_in_features():
    X, y = linear()
    found = diagnose(pd.DataFrame(X).assign(late=y + X[::-1, 0] / 50), y)
    assert "'late' carries the most signal" in said(found, "features")
    assert not found.to_dict()["falling_in_features"]


def test_ones_that_are_rare_are_a_class_and_not_wild_rows():
    X, y = linear(400, 3)
    found = diagnose(X, 1 * (y > np.quantile(y, 0.98)))
    assert found.is_learnable
    assert (found.wild_rows, found.peak.wild_rows) == (None, None)
    assert rc.diagnose(X[:, :1], 1 * (y > np.quantile(y, 0.98)), rc.Logistic()).rarest_class == (
        "1",
        8,
    )


def test_a_large_gain_that_may_be_luck_calls_for_more_rows():
    tables = (diagnose(*linear(11, 3, seed, noise=2)) for seed in range(30))
    found = next(each for each in tables if not each.is_learnable and each.error.tuned.r2 > 0.1)
    assert said(found, "rows").startswith("More rows would show")


def test_a_text_id_is_named():
    X, y = linear(60)
    frame = pd.DataFrame(X).assign(id=[f"p{k}" for k in range(60)], kind=list("abc") * 20)
    found = diagnose(frame, y)
    assert found.id_columns == ("id",)
    assert "ids" in warned(found)
    plain = frame.drop(columns="id")
    assert found.forecast.test.equals(diagnose(plain, y).forecast.test)
    ahead = rc.forecast(frame, y, found.learner, unlabeled=frame[:20])
    assert ahead.test.equals(rc.forecast(plain, y, found.learner, unlabeled=plain[:20]).test)
    assert "'id'" in ahead.attrs["notes"][0]


def test_the_number_that_classes_were_cut_from_is_a_leak_but_sorted_rows_are_none():
    X, y = linear(150)
    order = np.argsort(y)
    frame = pd.DataFrame(X[order]).assign(flag=X[order, 0] > 2)
    classes = np.where(y[order] > 0, "high", "low")
    assert not diagnose(frame, classes).leaks
    assert [leak.column for leak in diagnose(frame.assign(z=y[order]), classes).leaks] == ["z"]


@pytest.mark.parametrize("in_target", [False, True])
def test_one_wrong_cell_is_named_before_the_answers(in_target):
    X, y = linear(150, 4)
    (y if in_target else X[:, 0])[5] = 9999
    found = diagnose(X, y, standardize=True)
    assert found.wild_rows.rows == (5,)
    assert found.findings[1].topic == "outliers"
    assert found.error.tuned.stderr > found.error.tuned.mse / 2


def test_classes_that_are_coded_as_numbers_are_pointed_out():
    X = np.random.default_rng(0).normal(size=(27, 2))
    codes = np.digitize(X[:, 0], [-0.5, 0.5])
    for y, is_doubtful in ((codes, True), (codes.astype(str), False), (codes * 2.5, False)):
        assert ("may be classes" in rc.diagnose(X, y).summary()) == is_doubtful
