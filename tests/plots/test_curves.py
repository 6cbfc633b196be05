import io
import itertools
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import riskcurve as rc
from riskcurve.curves.labels import label_curve
from riskcurve.curves.sizes import parse_sizes
from riskcurve.plots.curves import draw, figure

PROBLEM = rc.Isotropic(signal=2.0, noise=1.0)
WIDTHS = range(1, 61)


@pytest.fixture(scope="module")
def exact():
    return rc.theory(PROBLEM, n=20, d=WIDTHS)


@pytest.fixture(scope="module")
def simulated():
    return rc.simulate(PROBLEM, n=20, d=WIDTHS, repeats=20, rng=0)


@pytest.fixture(scope="module")
def parts():
    rng = np.random.default_rng(0)
    X, X_test, beta = rng.normal(size=(12, 14)), rng.normal(size=(9, 14)), rng.normal(size=14)
    y = X @ beta + rng.normal(size=12)
    return rc.decompose(X, y, rc.Ridge(0.1), test=X_test, beta=beta, noise=1)


def made(test, d=None, **fields):
    """A measured curve with just these values."""
    columns = {name: np.array([x], float) for name, x in {"test": test, **fields}.items()}
    widths = parse_sizes(range(1, len(test) + 1) if d is None else d, "d")
    return label_curve(
        columns, source="measurement", learner=rc.MinNorm(), n=parse_sizes(9, "n"), d=widths
    )


def axes_of(*results, **options):
    return figure(*results, **options).axes[0]


def marked(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_formula_shows_its_values_threshold_band_and_infinity(exact):
    ax = axes_of(exact)
    (line,) = marked(ax, "curve")
    finite = np.isfinite(exact.test.values)
    assert_array_equal(line.get_ydata()[finite], exact.test.values[finite])
    assert np.all(line.get_ydata()[~finite] > ax.get_ylim()[1])
    assert marked(ax, "infinite")[0].get_xdata().tolist() == [20]
    assert marked(ax, "threshold")[0].get_xdata()[0] == 20
    assert legend_of(ax) == ["5% to 95% of fits", "threshold at d = 20", "infinite"]
    assert ax.get_yscale() == "log"
    assert ax.get_title("left") == "MinNorm, exact theory, n = 20"


def test_a_sampled_curve_shows_its_median_unless_asked(simulated):
    assert_array_equal(marked(axes_of(simulated), "curve")[0].get_ydata(), simulated["median"])
    assert axes_of(simulated).get_ylabel() == "Median test error"
    assert axes_of(simulated, field="test").get_ylabel() == "Mean test error"


def test_simulation_is_points_in_its_formulas_colour_with_medians_at_the_peak(exact, simulated):
    ax = axes_of(exact, simulated)
    (line,), (points,), (medians,) = (marked(ax, gid) for gid in ("curve", "points", "medians"))
    assert points.get_linestyle() == "None"
    assert points.get_color() == line.get_color()
    assert_array_equal(points.get_ydata(), simulated.test.sel(d=points.get_xdata()))
    assert medians.get_xdata().tolist() == list(range(17, 24))
    assert_array_equal(medians.get_ydata(), simulated["median"].sel(d=range(17, 24)))
    assert legend_of(ax)[:2] == ["exact theory", "simulation"]


def test_several_pairs_get_one_key_each(exact, simulated):
    ax = axes_of(exact, simulated, field=["bias", "variance"])
    assert legend_of(ax)[:4] == ["squared bias", "variance", "exact theory", "simulation"]
    assert len({artist.get_color() for artist in marked(ax, "curve") + marked(ax, "points")}) == 2


def test_a_simulation_of_another_problem_is_not_passed_off_as_the_formulas(exact):
    other = rc.simulate(rc.Isotropic(2.0, rows="uniform"), n=20, d=[5, 40], repeats=3, rng=0)
    ax = axes_of(exact, other)
    assert marked(ax, "points")[0].get_color() != marked(ax, "curve")[0].get_color()
    assert "rows = 'uniform'" in legend_of(ax)[1]


def test_one_point_with_infinitely_many_features_is_drawn_against_n():
    problem = rc.Latent(rc.PowerLaw(1), noise=1, eigenvalues=rc.PowerLaw(2))
    assert axes_of(rc.theory(problem, n=10)).get_xticks().tolist() == [10]


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({"n": 30}, ["n = 20", "n = 30"]),
        ({"learner": rc.Ridge(1)}, ["MinNorm", "Ridge(alpha=1.0)"]),
        ({"problem": rc.Isotropic(2.0, 0.5)}, ["noise = 1.0", "noise = 0.5"]),
        ({}, ["curve 1", "curve 2"]),
    ],
)
def test_labels_say_how_curves_differ_and_so_do_the_lines(exact, changed, expected):
    other = rc.theory(**{"problem": PROBLEM, "n": 20, "d": WIDTHS} | changed)
    ax = axes_of(exact, other)
    assert legend_of(ax)[:2] == expected
    first, second = marked(ax, "curve")
    assert first.get_linestyle() != second.get_linestyle()


def test_a_short_second_axis_makes_lines():
    ax = axes_of(rc.theory(PROBLEM, rc.Ridge([1, 10]), n=20, d=WIDTHS))
    assert legend_of(ax)[:2] == ["alpha = 1", "alpha = 10"]
    assert ax.get_xlabel() == "Features, d"


def test_a_huge_peak_is_cut_off_and_its_height_given():
    ax = axes_of(made([1, 1.2, 2, 3e12, 2, 1.5, 1.1, 0.9, 0.8]))
    assert ax.get_ylim()[1] < 1e3
    assert legend_of(ax) == ["off the scale, up to 3e12"]


def test_a_peak_away_from_the_threshold_is_named(exact):
    (note,) = marked(axes_of(made([1, 1.2, 2, 30, 2, 1.5, 1.1])), "peak")
    assert (note.get_text(), note.xy) == ("peak at d = 4", (4, 30))
    assert not marked(axes_of(exact), "peak")


def test_a_zero_training_error_is_in_view(exact):
    ax = axes_of(exact, field=["test", "train"])
    assert ax.get_ylim()[0] < 0
    assert ax.get_yscale() == "symlog"


def test_penalties_get_a_log_axis_that_can_hold_zero():
    for alphas, scale in [([0.01, 0.1, 1, 10, 100], "log"), ([0, 0.1, 1, 10, 100], "symlog")]:
        assert axes_of(rc.theory(PROBLEM, rc.Ridge(alphas), n=20, d=10)).get_xscale() == scale


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 1e-31, 1e-6, 0.5, 1, 2, 1e9, np.inf, np.nan]), min_size=1))
def test_any_values_get_sound_limits(values):
    ax = rc.plot(made(values), ax=Figure().add_subplot())
    low, high = ax.get_ylim()
    assert np.isfinite([low, high]).all()
    assert low < high
    assert not np.any(np.array(values) < low)
    assert bool(marked(ax, "infinite")) == (np.inf in values)


def test_two_long_axes_make_a_heat_map():
    surface = rc.theory(PROBLEM, n=range(5, 15), d=range(1, 21))
    ax = axes_of(surface)
    mesh, infinite = ax.collections
    assert_array_equal(mesh.get_array().filled(np.inf), surface.test)
    assert_array_equal(~infinite.get_array().mask, np.isinf(surface.test))
    (threshold,) = marked(ax, "threshold")
    assert_array_equal(threshold.get_xdata(), threshold.get_ydata())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Features, d", "Training rows, n")
    assert axes_of(surface, x="n").collections[0].get_array().shape == (20, 10)


def test_a_stack_adds_up_to_the_test_error():
    curve = rc.theory(PROBLEM, rc.Ridge(3), n=20, d=WIDTHS)
    ax = axes_of(curve, kind="stack")
    assert_allclose(marked(ax, "curve")[0].get_ydata(), curve.test)
    assert marked(ax, "bias")[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        (curve.noise + curve.bias).max()
    )


@pytest.mark.parametrize("point", [None, 3])
def test_the_modes_add_up_to_the_test_error(parts, point):
    ax = axes_of(parts, point=point)
    stems = sum(marked(ax, gid)[0].get_ydata().sum() for gid in ("variance", "squared bias"))
    bars = sum(bar.get_height() for bar in marked(ax, "rest"))
    at_point = 1 + parts.point_bias[3] ** 2 + parts.point_variance[3].sum()
    assert stems + bars == pytest.approx(parts.test if point is None else at_point)


def test_the_causes_are_the_three_factors(parts):
    ax = axes_of(parts.without("residual"), kind="causes")
    assert len(ax.lines) == 3
    assert_array_equal(np.isnan(ax.lines[2].get_ydata()), parts.weak)
    assert len(marked(ax, "weak")) == parts.weak.sum() > 0
    assert "without residual" in ax.get_title("left")


def test_nothing_overlaps_or_leaves_the_page(exact, simulated, parts):
    for picture in [
        figure(exact, simulated, field=["test", "bias", "variance"]),
        figure(exact, labels=["a long name " * 9], title="a long title " * 9),
        figure(exact, simulated, kind="stack"),
        figure(parts),
    ]:
        picture.draw_without_rendering()
        ax = picture.axes[0]
        boxes = [item.get_window_extent() for item in (ax, ax.xaxis.label, ax.get_legend())]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
        whole = ax.get_tightbbox()
        assert picture.bbox.contains(*whole.p0)
        assert picture.bbox.contains(*whole.p1)


def test_names_stay_text(exact):
    label, title = "_a $x^$ <script>", "from $5 to $\\bad\x1b"
    page = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure(exact, labels=[label], title=title).savefig(page, format="svg")
    texts = set(ElementTree.fromstring(page.getvalue()).itertext())
    assert {label, "from $5 to $\\bad\\x1b"} <= texts


def test_plot_draws_where_it_is_told_and_changes_no_setting(exact):
    before, open_figures = dict(matplotlib.rcParams), plt.get_fignums()
    ax = Figure().add_subplot()
    assert rc.plot(exact, ax=ax) is ax
    with pytest.raises(ValueError, match="kind"):
        rc.plot(exact, kind="pie")
    assert plt.get_fignums() == open_figures
    own = rc.plot(exact).figure
    assert plt.get_fignums() == [*open_figures, own.number]
    plt.close(own)
    assert dict(matplotlib.rcParams) == before


def test_a_new_kind_of_result_plugs_in():
    class Level(float):
        pass

    draw.register(Level, lambda level, *, ax: ax.axhline(level))
    assert axes_of(Level(3)).lines[0].get_ydata() == [3, 3]


def test_bad_requests_are_named(exact, parts):
    over_n = rc.theory(PROBLEM, n=range(1, 30), d=5)
    surface = rc.theory(PROBLEM, n=range(1, 30), d=range(1, 20))
    for results, options, message in [
        ((), {}, "needs a result"),
        (([exact],), {}, r"plot\(\*curves\)"),
        ((exact, parts), {}, "Decomposition"),
        ((parts, parts), {}, "one decomposition"),
        ((parts,), {"point": 9}, "0 to 8"),
        ((exact,), {"field": "error_rate"}, "its fields are test"),
        ((exact,), {"labels": ["a", "b"]}, "2 names for 1"),
        ((exact,), {"kind": "heatmap"}, "two axes"),
        ((made([1, 2]),), {"kind": "stack"}, "'noise'"),
        ((exact, over_n), {}, "varies with n"),
        ((surface,), {"kind": "lines"}, "19 lines"),
    ]:
        with pytest.raises(ValueError, match=message):
            rc.plot(*results, ax=Figure().add_subplot(), **options)
