"""`render` and `write_page`: a diagnosis as one self-contained page."""

import base64
import io
import os
from typing import NamedTuple

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

from riskcurve.analysis.diagnosis import Diagnosis
from riskcurve.analysis.phrases import amount, r2_text
from riskcurve.curves.storage import export
from riskcurve.plots.diagnosis import draw_diagnosis
from riskcurve.report.recipe import Source, recipe
from riskcurve.tables.sheet import counted

_ANSWERS = ("rows", "features", "model")
_MODELS = {
    "mean_only": "The mean",
    "min_norm": "Least squares",
    "tuned": "Tuned ridge",
    "early_stopping": "Early stopping",
}
# The same page whatever the reader's matplotlibrc, and on every run.
_STYLE = {"svg.hashsalt": "riskcurve", "font.size": 11, "axes.edgecolor": "0.45"}


class _Picture(NamedTuple):
    title: str
    caption: str
    alt: str
    uri: str


def render(found: Diagnosis, source: Source | None = None) -> str:
    """The page for a diagnosis, as HTML. `source` says how its table was read."""
    source = source or Source()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("riskcurve.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"amount": amount, "r2": r2_text, "counted": counted}
    lead, *others = found.findings
    page = environment.get_template("page.html").render(
        found=found,
        source=source,
        lead=lead,
        warnings=[finding for finding in others if finding.is_warning],
        answers=[finding for finding in others if finding.topic in _ANSWERS],
        background=[f for f in others if not f.is_warning and f.topic not in _ANSWERS],
        scores={label: getattr(found.error, name) for name, label in _MODELS.items()},
        pictures=[_Picture(*words, _drawn(found, k)) for k, words in _captions(found).items()],
        recipe=recipe(found, source),
    )
    # A file's name can hold bytes that are no text.
    return page.encode("utf-8", "backslashreplace").decode()


def write_page(
    found: Diagnosis, path: str | os.PathLike[str], source: Source | None = None
) -> None:
    """Write the page to `path`, whole or not at all."""
    export(render(found, source), path)


def _captions(found: Diagnosis) -> dict[str, tuple[str, str, str]]:
    """For each kind of picture its title, its caption, and words for those who cannot see it."""
    said = {finding.topic: f"{finding.headline} {finding.detail}" for finding in found.findings}
    kept = int((found.singular_values**2 >= found.alpha).sum())
    return {
        "features": (
            "Features",
            "The error on random subsets of the columns, with the penalty tuned for each.",
            f"Line chart of RMSE against columns. {said['features']}",
        ),
        "rows": (
            "Rows",
            f"Measured up to the {found.rows:,} rows in hand, and forecast beyond them.",
            f"Line chart of RMSE against training rows, with a forecast. {said['rows']}",
        ),
        "penalty": (
            "Penalty",
            "Too little follows the noise; too much predicts the mean.",
            f"Line chart of RMSE against the penalty. The choice is {amount(found.alpha)}.",
        ),
        "time": (
            "Training time",
            "Gradient descent from zero. Stopping early acts much as a penalty does.",
            f"Line chart of RMSE against steps, lowest after {counted(found.steps, 'step')}.",
        ),
        "spectrum": (
            "Spectrum",
            "How far the rows spread along each mode. Ridge damps the small ones, which are "
            "where least squares amplifies noise.",
            f"Chart of the singular values. Ridge mostly keeps {kept:,} of {found.rank:,}.",
        ),
    }


def _drawn(found: Diagnosis, kind: str) -> str:
    """One picture, as the address of an image that holds it."""
    picture = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(4.6, 3.5), layout="constrained")
        draw_diagnosis(found, ax=figure.add_subplot(), kind=kind)
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
