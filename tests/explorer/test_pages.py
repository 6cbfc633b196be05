"""The pages, in a browser with the network off, against numbers found by other routes."""

import html
import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm

import riskcurve as rc
from riskcurve.cli import main
from riskcurve.explorer import lesson

SURFACE = rc.theory(rc.Isotropic(2, 1), rc.Ridge([0, 1, 10]), n=[20, 50], d=range(1, 80))


@pytest.fixture(scope="module")
def lesson_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "lesson.html"
    assert main(["explore", "-o", str(path)]) == 0
    return path


@pytest.fixture(scope="module")
def opened(browser):
    """Open a page offline. At the end, none may have asked for anything or complained."""
    complaints = []

    def open_page(path):
        tab = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
        tab.on("request", lambda asked: asked.url == path.as_uri() or complaints.append(asked.url))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("pageerror", complaints.append)
        tab.goto(path.as_uri())
        return tab

    yield open_page
    assert complaints == []


@pytest.fixture(scope="module")
def lesson_tab(opened, lesson_file):
    return opened(lesson_file)


def drawn(tab, chart):
    """What the chart's traces hold once the page has drawn, by name."""
    script = """async (id) => {
      while (document.querySelector("[aria-busy=true]")) await new Promise(requestAnimationFrame);
      const traces = document.getElementById(id).data;
      return JSON.stringify(traces.map((t) => [t.meta ?? t.name, t.x, t.y]));
    }"""
    traces = json.loads(tab.evaluate(script, chart))
    return {name: np.array([x, y], float) for name, x, y in traces if name}


def content_of(page):
    return json.loads(re.search('application/json">(.*?)</script>', page)[1])


def fits_the_width(tab):
    tab.set_viewport_size({"width": 340, "height": 700})
    tab.wait_for_function(
        """() => document.documentElement.scrollWidth === 340 &&
          [...document.querySelectorAll(".main-svg")].every((e) => e.clientWidth < 340)"""
    )
    boxes = [slider.bounding_box() for slider in tab.locator("input[type=range]").all()]
    return all(box["width"] > 100 and box["x"] + box["width"] <= 340 for box in boxes)


def expected(draw, n, d, noise, penalty, time):
    """The lesson's numbers by a direct solve or a matrix exponential, with no filter."""
    rows, errors = lesson.sample(0, draw, n)
    grid = lesson.features()[:, :d]
    X, y = grid[rows], lesson.TRUTH[rows] + noise * errors
    if time < np.inf:
        generator = np.block([[-X.T @ X / n, X.T / n], [np.zeros((n, d + n))]])
        solver = expm(time * generator)[:d, d:]
    else:
        solver = np.linalg.pinv(np.vstack([X, np.sqrt(penalty) * np.eye(d)]))[:, :n]
    hat = grid @ solver
    bias = np.mean((hat @ lesson.TRUTH[rows] - lesson.TRUTH) ** 2)
    U, singular, _ = np.linalg.svd(X, full_matrices=False)
    by_mode = noise**2 * np.mean((hat @ U) ** 2, axis=0)
    test = noise**2 + bias + by_mode.sum()
    return {
        "points": y, "fit": hat @ y, "bias": bias, "variance": by_mode.sum(), "test": test,
        "singular": singular, "share": by_mode / test,
    }  # fmt: skip


def test_every_slider_gives_pythons_numbers_by_keyboard(lesson_tab):
    state = {"draw": 0, "n": 20, "d": 2, "noise": 0.25, "penalty": 0, "time": np.inf}
    moves = [
        ("features", "End", {"d": 200}),
        ("rows", "ArrowLeft", {"n": 15}),
        ("noise", "End", {"noise": 0.5}),
        ("draw", "Enter", {"draw": 1}),
        ("features", "Home ArrowRight ArrowRight ArrowRight ArrowRight", {"d": 5}),
        ("penalty", "End ArrowLeft", {"penalty": 0.1}),
        ("time", "Home ArrowRight", {"time": 100, "penalty": 0}),
        ("penalty", "ArrowRight", {"time": np.inf, "penalty": 1e-8}),
    ]
    drawn(lesson_tab, "fit-chart")
    for control, keys, change in moves:
        for key in keys.split():
            lesson_tab.press(f"#{control}", key)
        state |= change
        numbers = expected(**state)
        fit, error, modes = (drawn(lesson_tab, f"{id}-chart") for id in ("fit", "error", "mode"))
        assert_allclose(fit["points"][1], numbers["points"])
        assert_allclose(fit["fit"][1], numbers["fit"], atol=0.0051)
        assert_allclose(modes["singular"][1], numbers["singular"], rtol=1e-5)
        assert_allclose(modes["share"][1], numbers["share"], atol=0.00051)
        assert error["here"][0] == state["d"]
        for name in ("test", "bias", "variance"):
            assert_allclose(error[name][1, lesson.FEATURES.index(state["d"])], numbers[name], 1e-5)
            assert_allclose(float(lesson_tab.inner_text(f"#{name}")), numbers[name], rtol=0.006)
    assert lesson_tab.get_attribute("#rows", "aria-valuetext") == "15"


def test_the_tour_shows_the_peak_come_and_go_on_a_phone(lesson_tab):
    errors, stories = {}, set()
    assert fits_the_width(lesson_tab)
    for button in lesson_tab.locator("#tour button").all():
        button.press("Space")
        drawn(lesson_tab, "error-chart")
        errors[button.get_attribute("data-stop")] = float(lesson_tab.inner_text("#test"))
        stories.add(lesson_tab.inner_text("#story"))
    few, threshold = errors.pop("few"), errors.pop("threshold")
    assert max(errors.values()) < few < threshold / 10
    assert len(stories) == 6


def test_every_data_set_teaches_the_lesson(lesson_file):
    assert lesson_file.stat().st_size < 10e6
    test = lesson.numbers(0)["test"][..., lesson.NOISES.index(0.25), :]
    for k, n in enumerate(lesson.ROWS):
        stiff, right, peak, wide = (test[:, k, lesson.FEATURES.index(d), 0] for d in (2, 6, n, 200))
        assert np.all((np.maximum(right, wide) < stiff) & (3 * np.maximum(right, wide) < peak))
    # A penalty of 0.01, or a time of 1,000, leaves no peak at all.
    damped = test[:, :, lesson.FEATURES.index(6) :][..., [5, 10]]
    assert np.all(damped.max(axis=2) < 1.5 * damped.min(axis=2))


def test_a_curve_has_a_slider_for_each_further_axis(opened, tmp_path):
    SURFACE.save(tmp_path / "curve.npz")
    assert main(["explore", str(tmp_path / "curve.npz"), "-o", str(tmp_path / "play.html")]) == 0
    tab = opened(tmp_path / "play.html")
    assert drawn(tab, "chart")["infinite"][0].tolist() == [19, 20, 21]
    assert tab.locator("input[type=range]").count() == 2
    for label, place in (("Ridge penalty", {"n": 20}), ("Training rows", {"n": 50})):
        tab.get_by_role("slider", name=label).press("End")
        lines, line = drawn(tab, "chart"), SURFACE.sel(alpha=10, **place)
        for name in ("test", "train", "bias", "variance"):
            assert_allclose(lines[name], [line.d, line[name]], rtol=1e-15)
    assert "threshold, at 50" in tab.inner_text("#marks")
    tab.select_option("#across", label="Ridge penalty, alpha")
    tab.get_by_role("slider", name="Features").press("End")
    tab.press("#numbers summary", "Enter")
    tab.wait_for_selector("td")
    assert_allclose(drawn(tab, "chart")["test"][1], SURFACE.sel(n=50, d=79).test)
    cells = tab.locator("td:nth-child(2)").all_inner_texts()
    assert_allclose(np.array(cells, float), SURFACE.sel(n=50, d=79).test, rtol=1e-5)
    assert fits_the_width(tab)


def test_in_a_notebook_a_users_text_stays_text(opened, tmp_path):
    name = '</script><b>"x"</b> {{ y }}'
    dataset = SURFACE.sel(n=20, d=5, alpha=1).dataset
    dataset.attrs |= {"metric": name, "learner": name, "notes": [name]}
    frame = rc.explore(rc.RiskCurve(dataset))._repr_html_()
    (tmp_path / "notebook.html").write_text(f'<link rel="icon" href="data:,">{frame}', "utf-8")
    page = opened(tmp_path / "notebook.html").frames[1]
    assert_allclose(drawn(page, "chart")["test"][1], dataset.test)
    assert page.inner_text("h1").startswith(name)
    assert page.text_content(".ytitle") == name
    assert page.locator("b, input[type=range]").count() == 0


@pytest.mark.parametrize("source", ["score", "forecast", "infinite d"])
def test_any_curve_makes_a_page(source):
    X = np.random.default_rng(0).normal(size=(60, 3))
    endless = rc.Latent(rc.PowerLaw(1), noise=1, eigenvalues=rc.PowerLaw(2))
    curve = {
        "score": lambda: rc.measure(
            X, X[:, 0] > 0, n=[10, 20], d="all", metric="auc", repeats=3, rng=0
        ),
        "forecast": lambda: rc.forecast(X, np.sin(X[:, 0]), n=[100, 200]),
        "infinite d": lambda: rc.theory(endless, rc.Ridge("best"), n=[50, 99]),
    }[source]()
    page = rc.explore(curve).html
    content = content_of(page)
    assert ("forecast" in content["bandMeaning"]) == (source == "forecast")
    assert [axis["name"] for axis in content["axes"]] == list(curve.axes)
    for view in content["views"]:
        assert np.isfinite(np.array([*view["limits"].values()], float)).all()
    assert curve.summary().splitlines()[-1] in html.unescape(page[:20_000])


def test_the_best_point_stays_on_the_chart_beside_a_huge_peak():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=(300, 1))
    y = x[:, 0] + rng.normal(size=300)
    curve = rc.measure(x, y, n=20, d=range(1, 31), features=rc.Polynomial(), repeats=5, rng=0)
    assert np.median(curve.test) > 1e12 * curve.best.test
    low, _ = content_of(rc.explore(curve).html)["views"][0]["limits"]["log"]
    assert curve.best.test / 100 < low <= curve.best.test


def test_bad_input_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    for arguments, message in {
        "": "-o lesson.html",
        "-o a.png": "must end in",
        "-o missing/a.html": "Cannot write",
        "-o a.html --seed -1": "--seed",
        "table.csv -o a.html": "Cannot load",
    }.items():
        assert main(["explore", *arguments.split()]) == 2
        assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]
    with pytest.raises(ValueError, match="takes a RiskCurve"):
        rc.explore(np.ones(3))
    monkeypatch.setattr("riskcurve.explorer.curve.MOST_NUMBERS", 100)
    with pytest.raises(ValueError, match=r"\.sel"):
        rc.explore(SURFACE)
