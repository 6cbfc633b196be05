import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import riskcurve as rc
from riskcurve.cli import main
from riskcurve.plots.diagnosis import KINDS
from riskcurve.report import page
from riskcurve.report.recipe import Source, recipe

TARGET = '<script>document.title="ran"</script> $y^$ {{ 7*7 }}'
GROUP, DROPPED, LEAK = 'it\'s "site"\\', "{% raw %} [red]", "<img src=x>" + "W" * 90


def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 4)) * [1, 10, 100, 1]).round(3).add_prefix("x")
    table["kind"] = rng.choice(["a", "b", "</code>"], 80)
    table[TARGET] = (table.x0 + table.x1 / 10 + (table.kind == "a") + rng.normal(size=80)).round(3)
    table[GROUP], table[DROPPED] = np.arange(80) // 4, rng.normal(size=80).round(3)
    table.loc[3, "x2"] = np.nan
    return table


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds table.csv. Pictures are tested in the browser."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        page, "_picture", lambda *_, **__: page._Picture("", "", "", "data:,", 1, 1)
    )
    frame().to_csv("table.csv", index=False)
    return lambda *words: (main(words), *capsys.readouterr())


def home(path):
    """What the lines on a page define when they are run."""
    names = {}
    exec(html.unescape(re.search("<pre><code>(.*)</code>", Path(path).read_text(), re.S)[1]), names)
    return names


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("role", ["--groups", "--drop"])
def test_the_lines_on_the_page_fit_the_recommended_model(run, role, raw):
    options = ["--target", TARGET, "--drop", DROPPED, role, GROUP, *["--raw"] * raw]
    options += ["--learner", "ridge"]
    code, out, _ = run("report", "table.csv", *options, "--json", "-o", "a.html")
    assert code == 0
    found, names = json.loads(out, parse_constant=pytest.fail), home("a.html")
    X = pd.get_dummies(frame().iloc[:, :5], dtype=float)
    X = X.fillna(X.mean())
    X = X if raw else (X - X.mean()) / X.std(ddof=0)
    expected = Ridge(found["alpha"]).fit(X, frame()[TARGET]).predict(X)
    assert_allclose(names["model"].predict(names["X"]), expected, atol=1e-5)
    assert (found["rows"], found["features"], found["rank"]) == (80, 7, 6)
    assert found["groups"] == (20 if role == "--groups" else None)
    assert found["error"]["tuned"] == pytest.approx(found["rmse"]["tuned"] ** 2)
    assert found["error"].keys() == {"mean_only", "min_norm", "tuned", "early_stopping"}
    assert any("missing cell" in note for note in found["notes"])


def test_the_lines_for_a_sampled_file_sample_it_too(run):
    names = {"rc": rc}
    code = Source.of_file(Path("table.csv"), {"target": [TARGET]}, (), sampled=True).code
    exec(code, names)
    assert "rc.read_or_sample(" in code
    assert names["y"].name == TARGET


def curved(n=240):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    return X, X.a * X.b + X.c + rng.normal(size=n) / 2


@pytest.mark.parametrize(
    ("learner", "kind", "options"),
    [
        (rc.Ridge("auto"), "numbers", {"metric": "mae", "rng": 3}),
        (rc.Ridge(5.0), "three classes", {}),
        (rc.Logistic(), "two classes", {"metric": "log_loss"}),
        (rc.Logistic(), "three classes", {"groups": np.arange(240) // 4}),
        (rc.KernelRidge(), "two targets", {"time": "c"}),
        (rc.KernelRidge(kernel="laplace"), "two classes", {"shuffle": False}),
        (rc.KernelRidge(), "three classes", {"metric": "log_loss"}),
        (rc.BoostedTrees(), "two targets", {"time": -np.arange(240)}),
        (rc.BoostedTrees(2), "two classes", {"metric": "error_rate"}),
    ],
)
def test_the_lines_give_scikit_learn_the_reports_score(learner, kind, options, capsys):
    X, y = curved()
    y = {
        "numbers": y, "two targets": np.c_[y, y + X.a],
        "two classes": np.where(y > 0, "up", "down"),
        "three classes": pd.qcut(y, 3, list("pqr")).astype(str),
    }[kind]  # fmt: skip
    found, names = rc.diagnose(X, y, learner, **options), {"X": X, "y": y, **options}
    exec(code := recipe(found, Source()), names)
    metric = "error_rate" if "accuracy" in code else found.metric
    assert abs(float(capsys.readouterr().out) - found.scores[metric]) < found.stderrs[metric]
    assert np.shape(names["model"].predict(X)) == np.shape(y)


def test_the_lines_fit_the_mean_to_noise():
    X = np.random.default_rng(0).normal(size=(80, 4))
    names = {"X": X, "y": X[::-1, 0]}
    exec(recipe(rc.diagnose(**names), Source()), names)
    assert_allclose(names["model"].predict(X), X[:, 0].mean())


def test_the_linear_models_come_forward_only_near_the_peak(run):
    X = np.random.default_rng(0).normal(size=(60, 40))
    pages = [
        page.render(rc.diagnose(part, X[:, 0] + X[::-1, 1], rc.Ridge("auto")))
        for part in (X, X[:, :3])
    ]
    assert ["Early stopping" in text for text in pages] == [True, False]


def test_without_a_name_the_page_goes_to_a_new_file(run):
    Path("table-report.html").write_text("mine")
    code, out, _ = run("report", "table.csv", "--target", TARGET)
    assert (code, Path("table-report.html").read_text()) == (0, "mine")
    assert out.startswith("The best model is ridge regression, with RMSE")
    assert out.endswith("Wrote table-report-2.html\n")
    assert Path("table-report-2.html").read_text().startswith("<!DOCTYPE html>")


def test_rows_go_by_their_lines_in_the_file(run):
    table = frame()
    table.loc[2, TARGET], table.loc[10, TARGET] = np.nan, 40
    table.to_csv("table.csv", index=False)
    assert "See line 12." in run("report", "table.csv", "--target", TARGET, "-o", "a.json")[1]
    assert json.loads(Path("a.json").read_text())["wild_rows"]["rows"] == [12]


@pytest.mark.parametrize(
    ("file", "output", "reason"),
    [
        ("table.csv", "a.png", "must end in"),
        ("table.csv", "nowhere/a.html", "no file can be made"),
        ("table.csv", "folder.html", "not a plain file"),
        ("table.html", "table.html", "it is the input"),
    ],
)
def test_a_file_that_cannot_be_written_is_refused_first(run, file, output, reason):
    shutil.copy("table.csv", "table.html")
    Path("folder.html").mkdir()
    code, out, err = run("report", file, "--target", TARGET, "-o", output)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert reason in err


def test_demo_shows_a_peak_and_a_signal_and_overwrites_nothing(run):
    Path("riskcurve-demo.html").write_text("mine")
    code, out, err = run("demo", "--json")
    found = json.loads(out)
    assert (code, found["learnable"], found["peak"]["rows"]) == (0, True, 65)
    assert found["error"]["min_norm"] > 5 * found["error"]["tuned"]
    assert "Wrote riskcurve-demo-2.html" in err
    assert Path("riskcurve-demo.html").read_text() == "mine"
    names = home("riskcurve-demo-2.html")
    again = rc.diagnose(names["X"], names["y"], standardize=True)
    assert names["model"][-1].alpha_ == pytest.approx(again.alpha, rel=1e-5)
    assert again.alpha == found["alpha"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("slope", [0, 1, None])
def test_pictures_keep_the_error_in_view_for_noise_signal_and_exact_fits(kind, slope):
    x, noise = np.random.default_rng(0).normal(size=(2, 12))
    found = rc.diagnose(x[:, None], x if slope is None else slope * x + noise / 3)
    ax = rc.plot(found, ax=Figure().add_subplot(), kind=kind)
    low, high = sorted(ax.get_ylim())
    in_view = {
        "spectrum": found.singular_values[0], "rows": found.scores["rmse"], "predictions": 0,
        "columns": 0,
    }  # fmt: skip
    assert low < in_view.get(kind, found.error.mean_only.rmse) < high


def test_the_calibration_picture_shows_what_share_had_the_class():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y = np.where(rng.random(3000) < 1 / (1 + np.exp(2 - 2 * x)), "sick", "well")
    ax = rc.plot(
        rc.diagnose(x[:, None], y, rc.Logistic()), ax=Figure().add_subplot(), kind="predictions"
    )
    said, seen = ax.lines[-1].get_data()
    assert "'sick'" in ax.get_xlabel()
    assert_allclose(seen, said, atol=0.1)
    assert np.diff(said).max() < 0.25


def test_plot_draws_one_diagnosis_by_rows_unless_told_otherwise():
    table = frame().dropna()
    found, ax = rc.diagnose(table[["x0", "x1"]], table[TARGET]), Figure().add_subplot()
    assert rc.plot(found, ax=ax).get_xlabel() == "Training rows"
    assert any(line.get_ydata()[-1] == found.models["ridge"].forecast.test[-1] for line in ax.lines)
    with pytest.raises(ValueError, match="rows, predictions, columns, peak"):
        rc.plot(found, ax=ax, kind="lines")
    with pytest.raises(ValueError, match="one diagnosis"):
        rc.plot(found, found, ax=ax)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    table, file = frame(), folder / "<b>{{ name }}.csv"
    table.assign(**{LEAK: (2 * table[TARGET] + table.x3 / 9).round(3)}).to_csv(file, index=False)
    assert main(["report", str(file), "--target", TARGET, "-o", str(folder / "a.html")]) == 0
    return folder / "a.html"


@pytest.mark.parametrize("width", [1280, 320])
def test_the_page_is_whole_inert_and_fits_in_a_browser(browser, written, width):
    tab = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, complaints = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.goto(written.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [written.as_uri()]
    assert (complaints, tab.locator("script").count()) == ([], 0)
    assert tab.title() == "<b>{{ name }}.csv: riskcurve report"
    assert TARGET in tab.inner_text("header")
    assert LEAK in tab.inner_text(".warnings")
    pictures = tab.evaluate(
        "[...document.images].map(i => [i.naturalWidth, i.width, i.alt.length])"
    )
    assert len(pictures) == 3
    assert np.all(np.array(pictures) > [0, 280, 30])
    edges = "[...document.querySelectorAll('main *')].map(e => e.getBoundingClientRect().right)"
    assert max(tab.evaluate(edges)) <= tab.evaluate("document.documentElement.scrollWidth") == width
    assert 2 <= len(re.findall(rb"/Type /Page\b", tab.pdf(format="A4"))) <= 3
