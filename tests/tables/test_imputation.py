"""Gaps are filled from the row's other cells, by a model of the training rows alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import riskcurve as rc
from riskcurve.tables.encoding import Columns
from riskcurve.tables.imputation import Imputer


def correlated(rng, n, d, noise=0.3):
    return rng.normal(size=(n, 3)) @ rng.normal(size=(3, d)) + noise * rng.normal(size=(n, d))


def spectra(n=120, d=80, seed=0):
    """Smooth curves whose target lies in a band 10,000 times fainter than the rest."""
    rng, grid = np.random.default_rng(seed), np.linspace(0, 1, d)
    bands = np.exp(-0.5 * np.square((grid - np.linspace(0, 1, 8)[:, None]) / 0.15))
    faint = rng.normal(size=n)
    X = rng.normal(size=(n, 8)) @ bands + 1e-4 * np.outer(faint, np.sin(40 * grid))
    return pd.DataFrame(X + 1e-6 * rng.normal(size=(n, d))), faint + 0.17 * rng.normal(size=n)


@given(st.integers(0, 10**6), st.sampled_from([(60, 8), (25, 70)]), st.sampled_from([0.01, 0.4]))
def test_a_fill_is_the_gaussian_conditional_mean(seed, shape, share):
    rng, (n, d) = np.random.default_rng(seed), shape
    train, test = np.split(correlated(rng, n + 20, d) * 10.0 ** rng.integers(-3, 4, d), [n])
    imputer = Imputer.fit(train, train.mean(axis=0), np.ptp(train, axis=0), np.ones(d, bool))
    is_gap = rng.random(test.shape) < share
    is_gap[0] = True
    imputer.fill(filled := test.copy(), is_gap)

    Z, rows, found = ((X - train.mean(axis=0)) / train.std(axis=0) for X in (train, test, filled))
    covariance = Z.T @ Z / n + imputer.noise * np.eye(d)
    for row, gap in zip(rows, is_gap, strict=True):
        weights = np.linalg.solve(covariance[np.ix_(~gap, ~gap)], row[~gap])
        row[gap] = covariance[np.ix_(gap, ~gap)] @ weights
    is_usual = np.abs(rows) < np.abs(Z).max(axis=0)  # beyond that, fills are reined in
    assert_allclose(found[is_usual], rows[is_usual], atol=5e-3)
    assert_array_equal(filled[~is_gap], test[~is_gap])


@pytest.mark.parametrize("standardize", [False, True])
def test_held_out_rows_teach_nothing(standardize):
    X = correlated(rng := np.random.default_rng(0), 100, 6)
    X[rng.random(X.shape) < 0.01] = np.nan
    other = np.vstack([X[:71], 50 * X[71:]])
    first, second = (
        columns.learn(slice(70), standardize=standardize).matrix(columns, slice(71))
        for columns in (Columns.of(pd.DataFrame(table)) for table in (X, other))
    )
    assert_array_equal(first, second)


def test_filled_columns_are_standardised():
    X = correlated(rng := np.random.default_rng(0), 100, 6)
    encoded = rc.TableEncoder().fit_transform(pd.DataFrame(X).mask(rng.random(X.shape) < 0.2))
    assert_allclose(encoded.mean(axis=0), 0, atol=1e-9)
    assert_allclose(encoded.std(axis=0), 1)


def test_one_exact_dependence_is_found_among_many_unrelated_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 100)))
    frame[52] = frame[33] - frame[34]
    encoder, row = rc.TableEncoder(standardize=False).fit(frame), frame[:1].copy()
    row[52] = np.nan
    assert encoder.transform(row)[0, 52] == pytest.approx(frame.loc[0, 52], abs=1e-3)


def test_a_level_tells_of_a_gap():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": ["cat", "horse"] * 50, "kg": [4, 500] * 50 + rng.random(100)})
    new = pd.DataFrame({"kind": ["cat", "horse"], "kg": np.nan})
    filled = rc.TableEncoder(standardize=False).fit(frame).transform(new)
    assert_allclose(filled[:, -1], [4.5, 500.5], atol=0.3)


def test_one_blank_leaves_the_error_on_spectra_as_it_was():
    (X, y), rng = spectra(), np.random.default_rng(1)
    job = {"learner": rc.Ridge("auto"), "repeats": 5, "rng": 0, "standardize": True}
    intact = float(rc.measure(X, y, **job).test)
    assert intact < 0.05 * y.var()
    for row, column in rng.integers(X.shape, size=(10, 2)):
        blanked = X.copy()
        blanked.iloc[row, column] = np.nan
        assert float(rc.measure(blanked, y, **job).test) == pytest.approx(intact, rel=0.05)


def test_the_report_and_the_forecast_survive_blanks_in_spectra():
    X, y = spectra()
    blanked = X.mask(np.random.default_rng(0).random(X.shape) < 0.01)
    intact, found = rc.diagnose(X, y), rc.diagnose(blanked, y)
    assert found.is_learnable
    assert_allclose(np.sqrt(found.forecast.test), np.sqrt(intact.forecast.test), rtol=0.05)


def test_spectra_in_chunks_survive_blanks(tmp_path):
    X, y = spectra(3000, 40)
    errors = []
    for frame in X, X.mask(np.random.default_rng(0).random(X.shape) < 0.01):
        frame.add_prefix("nm").assign(y=y).to_parquet(path := tmp_path / "spectra.parquet")
        table = rc.read_tall(path, target="y", chunk_rows=500)
        errors.append(float(rc.measure(table.X, table.y, rc.Ridge("auto"), rng=0).test))
    assert errors[1] == pytest.approx(errors[0], rel=0.05)


def test_a_model_sees_a_gap_that_matters():
    rng = np.random.default_rng(0)
    frame, is_well = pd.DataFrame(rng.normal(size=(500, 2))), rng.random(500) < 0.3
    frame.loc[is_well, 1] = np.nan
    y = frame[0] - 3 * is_well + 0.1 * rng.normal(size=500)
    model = make_pipeline(rc.TableEncoder(), rc.TunedRidge()).fit(frame[:300], y[:300])
    assert list(model[0].get_feature_names_out()) == ["0", "1", "1:missing"]
    assert model.score(frame[300:], y[300:]) > 0.99


def test_scattered_gaps_and_repeated_patterns_add_no_features():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 100)))
    assert Columns.of(frame.mask(rng.random(frame.shape) < 0.03)).width == 100
    frame.loc[:50, 10:40] = np.nan
    assert Columns.of(frame).names[100:] == ("10:missing",)


def relative_error(train, test, rng, share):
    """The mean squared error of the fills in `test`, over that of the training means."""
    is_gap = rng.random(test.shape) < share
    filled = rc.TableEncoder(standardize=False).fit(train).transform(test.mask(is_gap))
    errors = (fills - test.to_numpy() for fills in (filled[:, : test.shape[1]], [train.mean()]))
    ours, of_means = (np.square(each[is_gap]).mean() for each in errors)
    return ours / of_means


@pytest.mark.parametrize("seed", range(5))
def test_many_gaps_do_not_confirm_their_own_fills(seed):
    frame = pd.DataFrame(correlated(rng := np.random.default_rng(seed), 600, 20, noise=1))
    train = frame[:100].mask(rng.random((100, 20)) < 0.4)
    assert relative_error(train, frame[100:], rng, 0.4) < 0.6


def test_copies_of_rows_do_not_vouch_for_each_other():
    frame = pd.DataFrame(correlated(rng := np.random.default_rng(0), 400, 80, noise=1))
    assert relative_error(pd.concat([frame[:85]] * 2), frame[85:], rng, 0.1) < 0.4
