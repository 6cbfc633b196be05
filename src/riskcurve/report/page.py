"""`render` and `write_page`: a diagnosis as one self-contained page."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import matplotlib.style
from matplotlib.figure import Figure

from riskcurve._templates import filled, page_templates
from riskcurve._text import counted
from riskcurve.analysis.answers import MORE_ROWS
from riskcurve.analysis.diagnosis import Diagnosis
from riskcurve.analysis.phrases import amount, metric_text, model_name, r2_text, score_text
from riskcurve.curves.storage import export
from riskcurve.plots.diagnosis import draw_diagnosis
from riskcurve.report.recipe import Source, recipe

_ANSWERS = ("rows", "goal", "model", "features")
_LINEAR_MODELS = {
    "mean_only": "The mean",
    "min_norm": "Least squares",
    "tuned": "Tuned ridge",
    "early_stopping": "Early stopping",
}
# In inches.
_SIZE = (4.6, 3.5)
_MAIN_SIZE = (5.6, 4.0)
_MOST_TARGETS_NAMED = 5
# The same page whatever the reader's matplotlibrc, and on every run.
_STYLE = {"svg.hashsalt": "riskcurve", "font.size": 11, "axes.edgecolor": "0.45"}


class _Picture(NamedTuple):
    title: str
    caption: str
    alt: str
    uri: str
    width: int
    height: int


def render(found: Diagnosis, source: Source | None = None) -> str:
    """The page for a diagnosis, as HTML. `source` says how its table was read."""
    source = source or Source()
    environment = page_templates("riskcurve.report", trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"amount": amount, "r2": r2_text, "counted": counted}
    environment.filters |= {"metric": metric_text, "model": model_name}
    lead, *others = found.findings
    said = {finding.topic: f"{finding.headline} {finding.detail}" for finding in found.findings}
    return filled(
        environment,
        "page.html",
        found=found,
        source=source,
        subject=_subject(found),
        lead=lead,
        warnings=[finding for finding in others if finding.is_warning],
        answers=[f for topic in _ANSWERS for f in others if f.topic == topic],
        background=[f for f in others if not f.is_warning and f.topic not in _ANSWERS],
        score=partial(score_text, found.metric),
        outlook={k: found.outlook.sel(n=k * found.rows) for k in (1, *MORE_ROWS)},
        curves=_picture(found, "rows", *_about_curves(found, said), size=_MAIN_SIZE),
        of_model=[_picture(found, *words) for words in _about_the_model(found, said)],
        of_peak=[_picture(found, *words) for words in _about_the_peak(found, said)],
        linear={label: getattr(found.error, name) for name, label in _LINEAR_MODELS.items()},
        recipe=recipe(found, source),
    )


def write_page(
    found: Diagnosis, path: str | os.PathLike[str], source: Source | None = None
) -> None:
    """Write the page to `path`, whole or not at all."""
    export(render(found, source), path)


def _subject(found: Diagnosis) -> str:
    """What is predicted, for the page's heading."""
    names = found.targets
    if found.is_labels:
        return f"one of {len(names)} classes" if len(names) > 2 else " or ".join(names)
    shown = ", ".join(names[:_MOST_TARGETS_NAMED])
    return f"{shown}, …" if len(names) > _MOST_TARGETS_NAMED else shown


def _about_curves(found: Diagnosis, said: dict[str, str]) -> tuple[str, str, str]:
    """The main picture's title, its caption, and words for those who cannot see it."""
    better = "Higher" if found.outlook.higher_is_better else "Lower"
    return (
        "Learning curves",
        f"Solid lines are measured, and dashed ones forecast. {better} is better.",
        f"Line chart of each model's {metric_text(found.metric)} by training rows. {said['rows']}",
    )


def _about_the_model(found: Diagnosis, said: dict[str, str]) -> Iterator[tuple[str, ...]]:
    """The same for each picture of the model, after its kind."""
    if not found.is_learnable:
        return
    if found.is_labels:
        caption = "Where the points follow the diagonal, the predicted chances are right."
        yield "predictions", "Calibration", caption, "Chart of observed against predicted chances."
    else:
        which = f" for {found.targets[0]!r}" if len(found.targets) > 1 else ""
        caption = f"Held-out errors{which}. A bend shows bias, and a fan shows uneven variance."
        yield "predictions", "Residuals", caption, "Scatter plot of residuals against predictions."
    if found.importances:
        caption = "What the model loses when one is shuffled, with a standard error."
        yield "columns", "Columns", caption, f"Bar chart of columns. {said['features']}"


def _about_the_peak(found: Diagnosis, said: dict[str, str]) -> Iterator[tuple[str, ...]]:
    """The same for the pictures of linear models, which matter only near the peak."""
    if not found.is_near_peak:
        return
    kept = int((found.singular_values**2 >= found.alpha).sum())
    yield (
        "peak",
        "Rows",
        "Least squares is at its worst where the rows meet the features. Tuned ridge has no peak.",
        f"Line chart of RMSE against training rows. {said['peak']}",
    )
    yield (
        "features",
        "Features",
        "The error on random subsets of the columns, with the penalty tuned for each.",
        f"Line chart of RMSE against columns. {said['features']}",
    )
    yield (
        "penalty",
        "Penalty",
        "Too little follows the noise; too much predicts the mean.",
        f"Line chart of RMSE against the penalty. The choice is {amount(found.alpha)}.",
    )
    yield (
        "time",
        "Training time",
        "Gradient descent from zero. Stopping early acts much as a penalty does.",
        f"Line chart of RMSE against steps, lowest after {counted(found.steps, 'step')}.",
    )
    yield (
        "spectrum",
        "Spectrum",
        "How far the rows spread along each mode. Ridge damps the small ones, which are "
        "where least squares amplifies noise.",
        f"Chart of the singular values. Ridge mostly keeps {kept:,} of {found.rank:,}.",
    )


def _picture(
    found: Diagnosis, kind: str, title: str, caption: str, alt: str,
    *, size: tuple[float, float] = _SIZE,
) -> _Picture:  # fmt: skip
    """One picture, as an SVG image in a data URI."""
    content = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=size, layout="constrained")
        draw_diagnosis(found, ax=figure.add_subplot(), kind=kind)
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    uri = f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"
    return _Picture(title, caption, alt, uri, *(round(100 * inches) for inches in size))
