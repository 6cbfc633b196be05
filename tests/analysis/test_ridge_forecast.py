"""The forecast of tuned ridge, from its spectrum."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import riskcurve as rc
from riskcurve.analysis.extrapolation.irregularity import Leverages
from riskcurve.analysis.extrapolation.posterior import Posterior, _overlaps
from riskcurve.analysis.extrapolation.spectrum import SpectrumEstimate
from riskcurve.analysis.extrapolation.unlabeled import encode_together
from riskcurve.analysis.forecasting import RowsNeeded
from riskcurve.analysis.tuned_ridge import tuned_ridge
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.encoding import Columns


def power_law(rows, columns=150, noise=0.5, seed=0):
    j = np.arange(1.0, columns + 1)
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns)) / np.sqrt(j)
    return X, X.sum(axis=1) / np.sqrt((1 / j).sum()) + noise * rng.standard_normal(rows)


def tuned(X, y):
    return tuned_ridge(Dataset(X, y[:, None]))


def forecast(*arguments, standardize=False, **options):
    """These tables are in the units of their spectrum, which standardising would flatten."""
    return rc.forecast(*arguments, rc.Ridge("auto"), standardize=standardize, **options)


def rows_needed(*arguments):
    return rc.rows_needed(*arguments, learner=rc.Ridge("auto"), standardize=False)


def fields(curve):
    return np.array([curve.low, curve.test, curve.high])


def test_the_population_spectrum_is_recovered_beyond_the_rows():
    X, y = power_law(100, columns=600)
    found = SpectrumEstimate.of(tuned(X, y).path.svd)
    true = 1 / np.arange(1.0, 601)
    for kappa in (1e-1, 1e-2, 1e-3):
        freedom = found.counts @ (found.eigenvalues / (found.eigenvalues + kappa))
        assert freedom == pytest.approx(np.sum(true / (true + kappa)), rel=0.06)


def test_overlaps_give_the_variance_of_the_target_along_the_modes():
    X, y = power_law(300, columns=600)
    path, e = tuned(X, y).path, 1 / np.arange(1.0, 601)
    # Coefficients of variance e give mode k the variance s_k^2 sum_j e_j V_jk^2.
    direct = path.svd.s**2 * (e @ path.svd.V**2)
    formula = e**2 @ _overlaps(path, SpectrumEstimate(e, np.ones(600)))
    assert np.median(np.abs(np.log(formula / direct))) < 0.1


def test_a_hypothesis_errors_are_those_of_the_best_ridge_in_theory():
    e, sizes = 1 / np.arange(1.0, 81), np.array([30, 80, 400])
    hypothesis = Posterior(
        SpectrumEstimate(e, np.ones(80)), e[None] ** 2, np.array([0.25]), np.ones(1)
    )
    problem = rc.Latent(np.sqrt(e), noise=0.5, eigenvalues=e)
    theory = rc.theory(problem, rc.Ridge("best"), n=sizes - 1, d=80).test.values
    assert_allclose(hypothesis.errors(sizes.astype(float))[0], theory * (1 + 1 / sizes), rtol=5e-3)


def test_todays_error_is_that_of_refits():
    X, y = power_law(30, columns=50)
    alpha, rows = tuned(X, y).value.item(), np.arange(30)
    guesses = [Ridge(alpha).fit(X[rows != i], y[rows != i]).predict(X[[i]])[0] for i in rows]
    assert forecast(X, y).attrs["cv_error"] == pytest.approx(np.mean((y - guesses) ** 2))


def test_gaussian_rows_are_regular_and_rows_of_uneven_length_are_not():
    X, y = power_law(150)
    lengths = np.random.default_rng(1).lognormal(0, 0.7, (150, 1))
    assert Leverages.of(tuned(X, y)).regularity > 0.7
    assert Leverages.of(tuned(X * lengths, y * lengths[:, 0])).regularity < 0.2


@pytest.mark.parametrize("with_unlabeled", [False, True])
def test_forecasts_match_the_measured_error_on_both_sides(with_unlabeled):
    X, y = power_law(3000)
    sizes = [50, 400, 800]
    measured = rc.measure(X, y, rc.Ridge("auto"), n=sizes, repeats=8, rng=0).test.values
    unlabeled = X[2000:] if with_unlabeled else None
    pilots = np.arange(2000).reshape(20, 100)
    curves = [forecast(X[rows], y[rows], n=sizes, unlabeled=unlabeled) for rows in pilots]
    low, test, high = np.stack([fields(curve) for curve in curves], axis=1)
    assert np.abs(np.log(test / measured).mean(axis=0)).max() < 0.12
    assert np.mean((low < measured) & (measured < high)) > 0.8
    assert np.median(high / low) < 3


def test_with_rows_to_spare_it_is_the_formula_for_least_squares():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 100))
    curve = forecast(X, X.sum(axis=1) + 0.1 * rng.standard_normal(400), n=[400, 4000])
    exact = 1 + 101 / (np.array([400, 4000]) - 102)
    assert curve.test[1] / curve.test[0] == pytest.approx(exact[1] / exact[0], rel=0.03)


def test_an_exact_fit_needs_about_a_row_for_each_column():
    X, y = power_law(100, columns=20, noise=0)
    assert 21 <= rows_needed(X, y, 1e-8).n <= 26


def test_pure_noise_promises_little():
    rng = np.random.default_rng(0)
    tables = [(rng.standard_normal((150, 60)), rng.standard_normal(150)) for _ in range(9)]
    assert np.median([forecast(X, y, n=1500).test / y.var() for X, y in tables]) > 0.9


def test_heavy_tails_of_house_prices_do_not_fall_with_more_rows(public_arrays):
    """From 600 rows to 2,400, the measured RMSE falls by 5%."""
    X, y = public_arrays("ames")
    pilots = np.random.default_rng(0).permutation(len(y))[:2400].reshape(4, 600)
    curves = [forecast(X[rows], y[rows], n=[600, 2400], standardize=True) for rows in pilots]
    assert 0.03 < np.median([1 - np.sqrt(c.test[1] / c.test[0]) for c in curves]) < 0.1


def test_groups_give_the_error_on_new_groups():
    X, y = power_law(40)
    groups = np.repeat(np.arange(40), 5)
    jitter = 0.01 * np.random.default_rng(0).standard_normal((200, 151))
    copies = X[groups] + jitter[:, 1:], y[groups] + jitter[:, 0]
    grouped = forecast(*copies, n=[200, 800], groups=groups)
    assert forecast(*copies, n=200, shuffle=True).high < 0.1 * grouped.low[0]
    assert_allclose(grouped.test, forecast(X, y, n=[40, 160]).test, rtol=0.3)
    assert grouped == forecast(*copies, n=[200, 800], groups=groups)
    assert "only 2 groups" in forecast(*copies, groups=groups % 2).summary()


def test_what_differences_within_groups_have_taught_is_not_promised_again():
    X, y = power_law(30 + 600, columns=100)
    groups = np.repeat(np.arange(30), 20)
    X, y = X[groups] + 0.1 * X[30:], y[groups] + 0.1 * y[30:]
    means = X.reshape(30, 20, -1).mean(axis=1), y.reshape(30, 20).mean(axis=1)
    grouped = forecast(X, y, n=[600, 2400], groups=groups).test.values
    alone = forecast(*means, n=[30, 120]).test.values
    assert grouped[0] < alone[0]
    assert 0 < np.log(grouped[0] / grouped[1]) < 0.7 * np.log(alone[0] / alone[1])


def test_a_frame_is_its_encoded_array_and_unlabeled_rows_bring_their_levels():
    X, y = power_law(60, columns=4)
    frame = pd.DataFrame(X).assign(kind=list("abc") * 20)
    array = pd.get_dummies(frame, dtype=float).to_numpy()
    assert_allclose(fields(forecast(frame, y)), fields(forecast(array, y)), rtol=1e-6)
    others = frame.assign(kind="z").iloc[:7, ::-1]
    ours, theirs = encode_together(Columns.of(frame), others, False, np.random.default_rng(0))
    assert_allclose(ours[:, 4:], np.c_[array[:, 4:], np.zeros(60)])
    assert_allclose(theirs[:, 4:], np.tile([0, 0, 0, 1], (7, 1)))
    assert forecast(frame, frame.kind, unlabeled=others).attrs["unlabeled"] == 7


def test_units_and_order_do_not_matter():
    X, y = power_law(80)
    plain = fields(forecast(X, y))
    assert_allclose(fields(forecast(1e100 * X[::-1, ::-1], 1e-4 * y[::-1] + 3)), 1e-8 * plain, 1e-4)
    assert_allclose(fields(forecast(X, np.c_[y, y])), plain, 1e-6)
    assert_allclose(
        fields(forecast(X * np.arange(1, 151), y, standardize=True)),
        fields(forecast(X, y, standardize=True)),
        1e-6,
    )


@settings(max_examples=40)
@given(
    rows=st.integers(10, 40),
    columns=st.integers(1, 60),
    noise=st.sampled_from([0, 1e-6, 1, 1e3]),
    flaw=st.sampled_from(["none", "constant", "copies", "graded", "outlier", "sparse"]),
    groups=st.sampled_from([None, 2, 10]),
    unlabeled=st.booleans(),
)
def test_any_table_gets_an_ordered_falling_curve(rows, columns, noise, flaw, groups, unlabeled):
    X, y = power_law(rows, columns, noise)
    X = {
        "none": X, "constant": 0 * X, "copies": X[np.arange(rows) // 2], "sparse": 1.0 * (X > 1),
        "graded": X * np.geomspace(1, 1e9, columns), "outlier": np.r_[1e6 * X[:1], X[1:]],
    }[flaw]  # fmt: skip
    found = fields(
        forecast(
            X, y, n="all", groups=groups and np.arange(rows) % groups,
            unlabeled=X[::-1] * 1.1 if unlabeled else None,
        )
    )  # fmt: skip
    assert np.isfinite(found).all()
    assert (found >= 0).all()
    assert (found[:-1] <= found[1:] * (1 + 1e-9)).all()
    assert (found[:, 1:] <= found[:, :-1] * (1 + 1e-9)).all()


def test_rows_needed_inverts_the_forecast():
    X, y = power_law(100)
    curve = forecast(X, y, n="all")
    error = float(curve.sel(n=300).test)
    needed = rows_needed(X, y, error)
    assert needed.low < needed.n == 300
    assert needed.reachable
    assert curve.sel(n=needed.low).low <= error < curve.sel(n=needed.low - 1).low
    assert RowsNeeded.of(forecast(X, y, n=[200, 400]), error).n == pytest.approx(300, rel=0.05)
    assert str(rows_needed(X, y, 1e-3)) == "Out of reach within 1,000 rows."
    assert "in hand should do" in str(rows_needed(X, y, 0.9))


def test_the_result_says_how_far_it_was_tested_and_can_be_drawn_and_saved(tmp_path):
    X, y = power_law(100)
    curve = forecast(X, y)
    assert curve.n.values[[0, -1]].tolist() == [100, 1000]
    assert "Past 800 rows, the forecast looks further ahead" in curve.summary()
    assert "as many. It holds for new rows" in forecast(X, y, n=800).summary()
    assert "with 59 rows, is smaller than" in forecast(*power_law(59)).summary()
    assert "with 1,001 rows, is larger than" in forecast(*power_law(1001)).summary()
    curve.save(tmp_path / "curve.npz")
    assert rc.RiskCurve.load(tmp_path / "curve.npz") == curve
    legend = rc.plot(forecast(X, y, n=[50, 400])).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["90% interval", "rows in hand"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: forecast(X, y, n=201), "Keep n to 200"),
        (lambda X, y: forecast(X, y, n=0), "whole number"),
        (lambda X, y: forecast(X[:9], y[:9]), "at least 10 rows"),
        (lambda X, y: forecast(X, 0 * y), "is 0 in every row"),
        (lambda X, y: forecast(X, y[1:]), "one target for each row"),
        (lambda X, y: forecast(X, y, unlabeled=X[:, 1:]), "unlabeled has 4 columns"),
        (lambda X, y: forecast(X, y, groups=[1] * 20), "two or more"),
        (lambda X, y: forecast(X, y, standardize="no"), "True or False"),
        (lambda X, y: rows_needed(X, y, float("nan")), "above 0"),
        (lambda X, y: RowsNeeded.of(forecast(X, y, n=40), 1), "two or more sizes"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(*power_law(20, columns=5))
