"""What each figure is said to show, on its own numbers at a small size."""

import io
import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import zeta
from sklearn.datasets import load_digits

from riskcurve.gallery import (
    classical,
    fourier,
    isotropic,
    logistic,
    modes,
    network,
    regularized,
    samples,
    scaling,
    sketch,
    subset,
)


def computed(script, *inputs, **sizes):
    """A script's numbers, once they are known to draw with a letter on each of several panels."""
    results = script.compute(*inputs, **sizes)
    figure = script.draw(*results)
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    letters = [text.get_text() for text in figure.findobj(lambda x: x.get_gid() == "letter")]
    assert "".join(sorted(letters)) == "abcdef"[: len(letters)]
    assert letters or len(figure.axes) == 1
    plt.close(figure)
    return results


def slope(x, y):
    return np.polyfit(np.log(x), np.log(y), 1)[0]


def test_classical():
    points, fits, curve = computed(classical)
    truth = fits.pop("truth")
    few, right, threshold, many = errors = curve.test.sel(d=list(fits)).values
    # The panels and the curve are one experiment.
    np.testing.assert_allclose(fits.sub(truth, axis=0).pow(2).mean(), errors, rtol=1e-5)
    assert right < many < few / 2
    assert threshold > 1000 * few
    assert curve.threshold == 20
    np.testing.assert_allclose(np.interp(points.index, fits.index, fits[300]), points, atol=0.01)
    assert fits[300].abs().max() < 2 < 10 < fits[20].abs().max()


def test_isotropic():
    exact, drawn = computed(isotropic, n=30, repeats=100)
    d = np.arange(1, 29)
    np.testing.assert_allclose(exact.variance.sel(d=d), d / (30 - d - 1))
    np.testing.assert_allclose(exact.bias, 4 * np.maximum(0, 1 - 30 / exact.d), atol=1e-12)
    steady = abs(exact.d - 30) > 8
    assert (abs(drawn.test - exact.test) < 4 * drawn.stderr)[steady].all()
    assert drawn.variance.sel(d=20) > 2.5 * 20 / 30


def test_modes():
    below, at, past = computed(modes)
    assert at.singular_values[-1] < min(below.singular_values[-1], past.singular_values[-1]) / 100
    assert at.mode_variance[-1] > 0.9 * at.test > 10 * max(below.test, past.test)
    assert below.bias == at.bias == 0
    assert past.bias > past.variance


def test_subset():
    gaussian, gaussian_drawn, decaying, decaying_drawn = computed(subset)
    assert gaussian.best.d == 100
    assert decaying.best.d < 15
    for exact, drawn in ((gaussian, gaussian_drawn), (decaying, decaying_drawn)):
        assert exact.peak.d == 40
        assert (abs(drawn.test - exact.test) < 4 * drawn.stderr)[abs(exact.d - 40) > 10].all()


def test_sketch():
    curves, rates, (flat, decaying, first) = computed(sketch)
    assert rates == [0.5, 1, 1.5]
    for curve, rate in zip(curves, rates, strict=True):
        part = curve.sel(d=slice(150, 600))
        assert slope(part.d, part.test) == pytest.approx(-rate, abs=0.1)
        assert curve.peak.d == 20_000
    total = zeta(2) - zeta(2, 200_001)
    np.testing.assert_allclose(flat.bias, total * (1 - flat.d / 200_000), rtol=1e-4)
    np.testing.assert_allclose(
        first.bias, zeta(2, first.d.values + 1) - zeta(2, 200_001), rtol=1e-4
    )
    part = decaying.sel(d=slice(100, None))
    assert slope(part.d, part.bias) == pytest.approx(-1, abs=0.05)


def test_regularized():
    least_norm, *tuned = computed(regularized, n=20, repeats=12)
    assert least_norm.peak.d == 20
    first, valley, last = (
        least_norm["median"][0],
        least_norm["median"].sel(d=slice(20)).min(),
        least_norm["median"][-1],
    )
    assert first > 2 * valley > 3 * last
    for curve in tuned:
        assert curve.peak is None
        assert curve["median"].sel(d=20) < least_norm["median"].sel(d=20) / 5


def test_samples():
    plain, *switched_off = computed(samples, repeats=20)
    assert plain.peak.n == plain.threshold == 11
    assert plain.peak.median > 3 * plain["median"].sel(n=3)
    for one, other in itertools.combinations(switched_off, 2):
        assert abs(one.test / other.test - 1).max() > 0.01
    for curve in switched_off:
        assert curve.peak is None
        assert curve["median"].sel(n=11) < plain.peak.median / 3


def test_scaling():
    surface, law = computed(scaling, points=5)
    assert law.floor == pytest.approx(0.5**2, rel=0.02)
    assert (law.size_exponent, law.data_exponent) == pytest.approx((1, 0.5), abs=0.1)
    fitted = law.predict(data=surface.n.values[:, None], size=surface.d.values)
    np.testing.assert_allclose(fitted, surface.test, rtol=0.03)


def test_fourier():
    (curve,) = computed(fourier, n=60, repeats=5)
    assert curve.threshold == 59
    for field in (curve["median"], curve.error_rate, curve.norm):
        assert abs(field.sel(d=slice(20, None)).idxmax() - 59) <= 1
        assert field.sel(d=300) < field.sel(d=59) / 2
    assert curve.best.d > 59


def test_logistic():
    rate, tuned_rate, loss, tuned_loss = computed(logistic, n=60, repeats=3)
    separates = int(rate.d[(rate.train == 0).argmax("d")])
    peak = loss["median"].idxmax()
    assert separates / 2 <= peak <= separates < 60
    assert loss["median"].max() > 3 * tuned_loss["median"].max()
    assert rate.test[-1] < rate.test.sel(d=peak) > tuned_rate.test.sel(d=peak)


def test_network():
    digits, widths = load_digits(return_X_y=True), [3, 6, 10, 14, 19, 25, 80]
    warm, fresh, stopped = computed(network, *digits, n=150, widths=widths, epochs=1000)
    below, past = warm.sel(width=19), warm.sel(width=25)
    assert below.d < warm.threshold == 1500 < past.d
    assert warm.sel(width=10).test < below.test > 1.5 * past.test
    assert below.train_error_rate == 0
    assert warm.best.width == 80
    for other in (fresh, stopped):
        assert other.peak is None
        assert other.sel(width=19).test < 0.75 * below.test
