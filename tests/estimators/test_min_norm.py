import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import awkward_table, exact_fit, svd_fit
from sklearn.linear_model import LinearRegression

import riskcurve as rc


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(X, y, **options):
    return rc.MinNormRegressor().fit(X, y, **options)


@given(seed=st.integers(0, 10**6), n=st.integers(1, 60), d=st.integers(1, 60), plain=st.booleans())
def test_equals_an_svd_fit(seed, n, d, plain):
    rng = np.random.default_rng(seed)
    X, y = awkward_table(rng, n, d, 0 if plain else 0.3), rng.normal(size=(n, 3))
    model, (slopes, offset, s) = fit(X, y), svd_fit(X, y)
    assert model.rank_ == len(s)
    np.testing.assert_allclose(model.coef_, slopes.T, atol=1e-9 * (1 + np.abs(slopes).max()))
    np.testing.assert_allclose(model.intercept_, offset, atol=1e-9 * (1 + np.abs(slopes).max()))


def test_columns_in_different_units(rng):
    X = rng.normal(size=(100, 2))
    np.testing.assert_allclose(fit(X * [1e4, 1e-3], X.sum(1)).coef_, [1e-4, 1e3], rtol=1e-12)


def test_celsius_beside_kelvin(rng):
    x = rng.normal(size=100)
    model = fit(np.c_[x, x + 273.15], 4 * x)
    assert model.rank_ == 1
    np.testing.assert_allclose([*model.coef_, model.intercept_], [2, 2, -546.3], rtol=1e-11)


def test_a_sum_of_large_columns_beside_a_small_one(rng):
    z, y = rng.normal(size=(2, 50))
    a, b = np.round(rng.normal(1e6, 1e5, (2, 50)))
    X = np.c_[1e-3 * z, a, b, a + b]
    model = fit(X, y)
    assert model.rank_ == 3
    np.testing.assert_allclose(model.coef_, exact_fit(X, y)[0], rtol=1e-9)


def test_the_intercept_is_no_part_of_the_norm():
    model = fit([[1, 0, 0], [0, 1, 0]], [1, 3])
    np.testing.assert_allclose([*model.coef_, model.intercept_], [-1, 1, 0, 2], atol=1e-14)


def test_timestamps():
    i = np.arange(50)
    assert fit((1.7e9 + 60 * i)[:, None], 3 + i / 2).coef_[0] == pytest.approx(1 / 120, rel=1e-13)


def test_float32_is_fitted_in_float64(rng):
    X = rng.integers(1000, 10_000, (200_000, 2)).astype(np.float32)
    assert fit(X, 2 * X[:, 0] - X[:, 1] + 7).intercept_ == pytest.approx(7, abs=1e-8)


def test_weights_repeat_rows(rng):
    X, y, weights = rng.normal(size=(6, 15)), rng.normal(size=6), [0, 1, 2, 3, 1, 2]
    slopes, offset, _ = svd_fit(X.repeat(weights, 0), y.repeat(weights)[:, None])
    model = fit(X, y, sample_weight=weights)
    np.testing.assert_allclose([*model.coef_, model.intercept_], [*slopes[:, 0], *offset])


def test_a_constant_column_gets_nothing_and_a_tiny_one_is_kept(rng):
    z = rng.normal(size=30)
    model = fit(np.c_[np.full(30, 0.1), 1e-12 * z], z)
    assert model.coef_[0] == 0
    assert model.coef_[1] == pytest.approx(1e12)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_cell_is_named(rng, bad):
    X = rng.normal(size=(9, 4))
    X[7, 2] = bad
    with pytest.raises(ValueError, match="row 7, column 2"):
        fit(X, np.ones(9))


@pytest.mark.parametrize("model", [rc.MinNormRegressor(), rc.TunedRidge(alphas=[1.0])])
def test_read_only_integers_with_more_targets_than_rows(rng, model):
    X, y = rng.integers(9, size=(5, 3)), rng.integers(9, size=(5, 8))
    y[:, 0] = 4
    X.flags.writeable = y.flags.writeable = False
    together = model.fit(X, y).coef_
    np.testing.assert_allclose(together, [model.fit(X * 1.0, one * 1.0).coef_ for one in y.T])
    assert not together[0].any()


NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]


@pytest.mark.parametrize("name", NIST + [f"Wampler{k}" for k in range(1, 6)])
def test_certified_digits(shared_data, name):
    lines = (shared_data / "nist_strd" / f"{name}.dat").read_text().splitlines()
    fields = [line.split() for line in lines[30:60]]
    certified = np.array(
        [float(f[1]) for f in fields if f and f[0][0] == "B" and f[0][1].isdigit()]
    )
    y, X = np.hsplit(np.loadtxt(lines[60:]), [1])
    intercept = not name.startswith("NoInt")
    if X.shape[1] == 1:
        X = X ** np.arange(1, len(certified) + 1 - intercept)

    def digits(estimate):
        return -np.log10(max(np.abs(estimate / certified - 1).max(), 1e-15))

    def digits_of(model):
        model.fit(X, y[:, 0])
        return digits(np.append(model.intercept_, model.coef_)[not intercept :])

    lstsq = np.linalg.lstsq(np.c_[np.ones(len(X)), X][:, (not intercept) :], y[:, 0])[0]
    best_peer = max(digits(lstsq), digits_of(LinearRegression(fit_intercept=intercept)))
    assert digits_of(rc.MinNormRegressor(fit_intercept=intercept)) >= max(6, best_peer - 1)
