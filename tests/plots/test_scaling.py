from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import riskcurve as rc
from riskcurve.plots.curves import figure

SIZE, DATA = np.reshape(np.meshgrid(np.logspace(7, 10, 4), np.logspace(9, 12, 4)), (2, -1))
LOSS = (1.8 + 480 / SIZE**0.35 + 2100 / DATA**0.37) * (1 + 0.004 * np.sin(np.arange(16) ** 2))


@pytest.fixture(scope="module")
def law():
    return rc.fit_scaling_law(size=SIZE, data=DATA, loss=LOSS, bootstrap=0)


def drawn(*laws, **options):
    picture = figure(*laws, **options)
    picture.draw_without_rendering()
    return picture.axes[0]


def test_runs_have_a_line_for_each_size(law):
    ax = drawn(law)
    assert_allclose(ax.collections[0].get_offsets(), np.column_stack([DATA, LOSS]))
    for size, line in zip(np.unique(SIZE), ax.lines[:4], strict=True):
        assert_allclose(line.get_ydata(), law.predict(size=size, data=line.get_xdata()))


def test_residuals(law):
    dots = drawn(law, kind="residuals").lines[1]
    assert_allclose(dots.get_xdata(), 6 * SIZE * DATA)
    assert_allclose(dots.get_ydata(), LOSS / law.predict(size=SIZE, data=DATA) - 1, atol=1e-14)


def test_the_frontier_is_the_allocation(law):
    data, size = drawn(law, kind="contours").lines[-1].get_xydata()[50]
    assert law.allocate(6 * size * data).size == pytest.approx(size)


def test_several_laws_keep_their_labels(law):
    legend = drawn(law, law, labels=["$a", "_b"]).get_legend()
    assert [text.get_text() for text in legend.get_texts()[:2]] == ["$a", "_b"]


def test_shared_budgets_are_drawn_as_isoflop_profiles():
    budgets = np.array([1e18, 1e19, 1e20])
    size = (np.sqrt(budgets / 120)[:, None] * np.geomspace(0.2, 5, 5)).ravel()
    data = np.repeat(budgets, 5) / (6 * size)
    loss = 1.8 + 480 / size**0.35 + 2100 / data**0.37
    law = rc.fit_scaling_law(size=size, data=data, loss=loss, bootstrap=0)
    ax = drawn(law)
    assert ax.get_xlabel() == "size"
    for budget, line, best in zip(budgets, ax.lines, ax.lines[3].get_xydata(), strict=False):
        x, y = line.get_data()
        assert_allclose(y, law.predict(size=x, data=budget / (6 * x)))
        assert best == pytest.approx((x[y.argmin()], y.min()), rel=0.02)


def test_the_backtest_shows_each_prediction(law):
    ax, cut = drawn(law, kind="backtest"), law.backtest().cuts[0]
    assert_allclose(ax.lines[1].get_data(), [cut.extrapolation, cut.loss / cut.predicted - 1])
    assert drawn(law.backtest()).get_title("left") == ax.get_title("left")


def test_a_law_from_constants_is_drawn_without_runs(law):
    given = rc.ScalingLaw.from_parameters(**law.parameters)
    assert drawn(given).get_xlabel() == "size"
    fitted_line, given_line = drawn(law, given).lines[1::2]
    assert_allclose(given_line.get_data(), fitted_line.get_data())
    with pytest.raises(ValueError, match="no runs"):
        drawn(given, kind="residuals")


def test_a_single_law_has_no_contours():
    law = rc.fit_scaling_law(size=SIZE, loss=LOSS, bootstrap=0)
    assert drawn(law).get_xlabel() == "size"
    with pytest.raises(ValueError, match="both size and data"):
        drawn(law, kind="contours")
    with pytest.raises(ValueError, match="kind must be"):
        drawn(law, kind="stack")


def test_the_backtest_shows_no_loss_below_zero(law):
    checked = law.backtest()
    failed = replace(checked.cuts[0], loss=4 * checked.cuts[0].predicted)
    low, high = drawn(replace(checked, cuts=(failed,))).get_ylim()
    assert low == -1
    assert high > 3
