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


def test_a_single_law_has_no_contours():
    law = rc.fit_scaling_law(size=SIZE, loss=LOSS, bootstrap=0)
    assert drawn(law).get_xlabel() == "size"
    with pytest.raises(ValueError, match="both size and data"):
        drawn(law, kind="contours")
    with pytest.raises(ValueError, match="kind must be"):
        drawn(law, kind="stack")
