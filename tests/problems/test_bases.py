"""Feature maps for one input or a few."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import make_lsq_spline
from sklearn.preprocessing import PolynomialFeatures

import riskcurve as rc
from riskcurve.cli import main

BASES = [rc.Polynomial(), rc.Splines()]
RNG = np.random.default_rng(0)
X, NOISE = RNG.uniform(-1, 1, size=(300, 3)), RNG.normal(size=300)
ONE, Y = X[:, :1], np.sin(4 * X[:, 0]) + 0.2 * NOISE


def fitted(design):
    return design @ np.linalg.lstsq(design, Y)[0]


def mapped(basis, rows, d):
    return basis.draw(rows.shape[1], d, RNG, rows)(rows)


@pytest.mark.parametrize(("m", "degree"), [(1, 7), (2, 4), (3, 2)])
def test_polynomials_span_each_total_degree(m, degree):
    monomials = PolynomialFeatures(degree).fit_transform(X[:, :m])
    ours = mapped(rc.Polynomial(), X[:, :m], monomials.shape[1])
    assert_allclose(fitted(ours), fitted(monomials), atol=1e-9)


@pytest.mark.parametrize("pieces", [1, 2, 16])
def test_splines_span_the_cubic_splines_on_the_quantiles(pieces):
    x = np.exp(2 * ONE)
    order = np.argsort(x[:, 0])
    knots = np.pad(np.quantile(x, np.linspace(0, 1, pieces + 1)), 3, mode="edge")
    expected = make_lsq_spline(x[order, 0], Y[order], knots)(x[:, 0])
    assert_allclose(fitted(mapped(rc.Splines(), x, pieces + 3)), expected, atol=1e-8)


@given(st.sampled_from(BASES), st.integers(1, 3), st.integers(1, 30), st.integers(-9, 9))
def test_a_column_depends_neither_on_d_nor_on_units(basis, m, d, log_scale):
    rows = X[:25, :m]
    rescaled = (rows + 50) * 10.0**log_scale
    assert_allclose(mapped(basis, rescaled, d), mapped(basis, rows, 30)[:, :d], atol=1e-8)


@pytest.mark.parametrize("basis", BASES)
def test_constant_and_two_valued_inputs_and_far_rows_stay_finite(basis):
    rows = np.c_[np.full(20, 7.0), np.arange(20) % 2]
    drawn = basis.draw(2, 400, RNG, rows)
    assert np.isfinite(drawn(rows + 1e6)).all()
    assert np.linalg.matrix_rank(drawn(rows)) == 2


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("basis", BASES)
def test_one_input_shows_both_descents(basis, intercept):
    curve = rc.measure(
        ONE, Y, n=15, d=[*range(1, 25), 300], features=basis, intercept=intercept, repeats=15, rng=0
    )
    stiff, right, peak, wide = curve["median"].sel(d=[2, 6, 15, 300]).values
    assert max(right, wide) < stiff < peak / 10
    assert curve.threshold == 15


def test_a_cubic_is_extrapolated_exactly():
    inside, outside = ONE[:20], 3 * ONE[20:]
    test = outside, outside[:, 0] ** 3
    assert (
        rc.measure(inside, inside[:, 0] ** 3, d=4, features=rc.Polynomial(), test=test).test < 1e-20
    )


def test_a_simulated_polynomial_has_no_bias_once_it_holds_the_line():
    problem = rc.Latent([2.0], noise=0.5, features=rc.Polynomial())
    curve = rc.simulate(problem, n=5, d=[1, 2, 4], repeats=20, rng=0)
    assert curve.bias[0] > 3
    assert_allclose(curve.bias[1:], 0, atol=1e-12)


def test_too_many_features_are_refused():
    with pytest.raises(ValueError, match="at most 10,000"):
        rc.measure(ONE, Y, n=10, d=10_001, features=rc.Splines())


@pytest.mark.parametrize("kind", ["relu", "tanh"])
def test_random_features_of_one_input_bend_among_its_values(kind):
    years = 2000 + 10 * ONE
    plain, biased = (
        mapped(rc.RandomFeatures(kind, bias=bias), years, 30) for bias in (False, None)
    )
    assert np.linalg.matrix_rank(plain) <= 2
    assert np.mean((fitted(biased) - Y) ** 2) < 1.5 * 0.2**2


@pytest.mark.parametrize(("kind", "bias"), [("fourier", True), ("relu", 0.5)])
def test_a_bad_bias_is_refused(kind, bias):
    with pytest.raises(ValueError, match="bias"):
        rc.RandomFeatures(kind, bias=bias)


def test_the_commands_take_them_and_chunks_learn_the_same_bias(tmp_path, capsys):
    path = tmp_path / "sine.csv"
    np.savetxt(path, np.c_[ONE + 5, Y], delimiter=",", header="x,y", comments="")
    command = ["measure", str(path), "--target", "y", "--n", "15", "--d", "1:20", "--repeats", "5"]
    assert main([*command, "--features", "splines"]) == 0
    assert "threshold: d = 15" in capsys.readouterr().out
    tall, job = rc.read_tall(path, target="y"), {"d": 8, "shuffle": False, "repeats": 1, "rng": 0}
    chunked, whole = (
        rc.measure(*table, features=rc.RandomFeatures("relu"), **job).test
        for table in ((tall.X, tall.y), (ONE + 5, Y))
    )
    assert_allclose(chunked, whole, rtol=1e-6)
    with pytest.raises(ValueError, match="in chunks"):
        rc.measure(tall.X, tall.y, features=rc.Polynomial(), **job)


@pytest.mark.parametrize("features", [*BASES, rc.RandomFeatures("relu")])
def test_a_simulation_does_not_depend_on_the_units_of_its_input(features):
    plain, wide = (
        rc.simulate(
            rc.Latent([1 / unit], noise=0.3, eigenvalues=[unit**2], features=features),
            n=60, d=[4, 8], repeats=5, rng=0,
        )
        for unit in (1.0, 100.0)
    )  # fmt: skip
    assert (wide["rank"] == plain["rank"]).all()
    # ReLU features grow with the unit while their offset does not, so only their bends agree.
    if features in BASES:
        assert_allclose(wide.test, plain.test, rtol=1e-6)


def test_simulated_splines_reach_the_threshold_at_n():
    problem = rc.Latent([1.0], noise=0.3, features=rc.Splines())
    assert rc.simulate(problem, n=15, d=range(10, 22), repeats=9, rng=0).threshold == 15


@pytest.mark.parametrize("d", [None, "all"])
@pytest.mark.parametrize("basis", BASES)
def test_a_basis_needs_its_size(basis, d):
    with pytest.raises(ValueError, match="Give a number or a sequence"):
        rc.measure(ONE, Y, d=d, features=basis)
    with pytest.raises(ValueError, match="Give a number or a sequence"):
        rc.simulate(rc.Latent([1.0], noise=1, features=basis), n=10, d=d)


@pytest.mark.parametrize(
    ("features", "rows"),
    [(rc.Polynomial(), "rademacher"), (rc.RandomFeatures("relu", bias=False), "gaussian")],
)
def test_features_of_rank_two_have_no_infinite_mean_at_d_equal_n(features, rows):
    problem = rc.Latent([1.0], noise=0.3, features=features, rows=rows)
    curve = rc.simulate(problem, n=20, d=[16, 20], repeats=9, rng=0)
    assert_allclose(curve.test[1], curve.test[0], rtol=1e-9)
