"""`explore`: one offline page with sliders, for a file or a notebook."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from html import escape

from plotly.offline import get_plotlyjs

from riskcurve._random import seed_of
from riskcurve._templates import filled, page_templates
from riskcurve._types import Seed
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.storage import export, json_text
from riskcurve.explorer import curve, lesson


@dataclass(frozen=True)
class Explorer:
    """A page that `explore` made. It shows itself in a notebook.

    Attributes
    ----------
    title
        What the page shows.
    html
        The whole page, with its numbers and its scripts. It loads nothing else.
    """

    title: str
    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to `path`, whole or not at all."""
        export(self.html, path)

    def _repr_html_(self) -> str:
        # A frame keeps the page's scripts and styles apart from the notebook's.
        return (
            f'<iframe title="{escape(self.title)}" srcdoc="{escape(self.html)}" '
            'sandbox="allow-scripts" style="width: 100%; height: 760px; border: 0"></iframe>'
        )


def explore(result: RiskCurve | None = None, *, rng: Seed = None) -> Explorer:
    """A page with sliders: for a curve, or with no curve, a lesson on double descent.

    Parameters
    ----------
    result
        A curve from any source. Its longest axis runs across, and each other axis gets a slider.
    rng
        The seed of the lesson's data. By default 0, so that a class all see the same page.

    Returns
    -------
    Explorer
        Call ``.save("page.html")``, or leave it as the last line of a notebook's cell.
    """
    if result is None:
        seed = seed_of(0 if rng is None else rng)
        title = "Double descent, by hand"
        return Explorer(title, _render("lesson", title, lesson.content(seed), seed=seed))
    if not isinstance(result, RiskCurve):
        raise ValueError(
            "explore takes a RiskCurve, such as that of theory, simulate or measure, or nothing "
            f"for the lesson; not a {type(result).__name__}."
        )
    if rng is not None:
        raise ValueError("rng draws the data of the lesson. With a curve, leave it out.")
    title, *summary = result.summary().splitlines()
    return Explorer(title, _render("curve", title, curve.content(result), summary=summary))


def _render(name: str, title: str, content: object, **words: object) -> str:
    # Inside a script element, text of the user's such as "</script>" must not read as a tag.
    numbers = json_text(content).replace("<", r"\u003c")
    values = {"title": title, "name": name, "content": numbers, "plotly": get_plotlyjs()}
    return filled(page_templates("riskcurve.explorer"), f"{name}.html", **values, **words)
