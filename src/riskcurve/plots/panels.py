"""Figures of several lettered panels, in a form for a journal's column and one for a slide."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from numbers import Real
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from riskcurve._checks import checked_count, require_flags
from riskcurve.plots.style import FIGURE, set_labels

# Sizes are in inches.
_COLUMN_WIDTH = FIGURE["figsize"][0]
_SLIDE = (10.0, 4.2)
_PANEL_HEIGHT = 2.6
_LEGEND_HEIGHT = 1.0
_PAGE_HEIGHT = 8.4
_LEAST_INCHES, _MOST_INCHES = 2, 40


def panels(
    layout: int | str, *, wide: bool = False, size: Sequence[float] | None = None
) -> tuple[Figure, list[Axes]]:
    """A new pyplot figure, and its axes in the order of their letters.

    Parameters
    ----------
    layout
        The number of panels, which then stand in a column or, if `wide`, in a row. Or a pattern of
        letters as for matplotlib's ``subplot_mosaic``, such as ``"ab;cc"``.
        A lone panel gets no letter.
    wide
        Whether the figure is for a slide, and not for a journal's column.
    size
        The width and height in inches, if not those that suit `wide`.
    """
    import matplotlib.pyplot as plt

    require_flags(wide=wide)
    if not isinstance(layout, str):
        if checked_count(layout, "layout") > len(string.ascii_lowercase):
            raise ValueError(f"There are letters for 26 panels, not {layout}.")
        layout = ("" if wide else ";").join(string.ascii_lowercase[:layout])
    if size is None:
        height = min(_LEGEND_HEIGHT + _PANEL_HEIGHT * len(layout.split(";")), _PAGE_HEIGHT)
        size = _SLIDE if wide else (_COLUMN_WIDTH, height)
    figure, axes = plt.subplot_mosaic(layout, figsize=checked_size(size), layout="constrained")
    for ax in axes.values():
        set_labels(ax, "", "")
    for letter, ax in axes.items() if len(axes) > 1 else ():
        ax.annotate(
            letter, (0, 1), xycoords="axes fraction", xytext=(-8, 6), textcoords="offset points",
            horizontalalignment="right", fontweight="bold", fontsize="large", gid="letter",
        )  # fmt: skip
    return figure, [axes[letter] for letter in sorted(axes)]


def share_legend(figure: Figure) -> Figure:
    """Replace the legends of a figure's panels by one below them all, and return the figure."""
    handles: dict[str, Any] = {}
    for ax in figure.axes:
        if (legend := ax.get_legend()) is not None:
            for handle, text in zip(legend.legend_handles, legend.get_texts(), strict=True):
                handles.setdefault(text.get_text().replace("\n", " "), handle)
            legend.remove()
    # Take as few rows as the figure's width allows.
    for rows in range(1, len(handles) + 1):
        for earlier in [*figure.legends]:
            earlier.remove()
        shared = figure.legend(
            [*handles.values()], [*handles], loc="outside lower center",
            ncols=math.ceil(len(handles) / rows), fontsize="small", frameon=False,
            handlelength=2.4, labelspacing=0.3, columnspacing=1.2,
        )  # fmt: skip
        for text in shared.get_texts():
            text.set_parse_math(False)
        if shared.get_window_extent().width <= figure.bbox.width:
            break
    return figure


def checked_size(size: Sequence[float]) -> tuple[float, float]:
    """`size`, if it is a width and a height that a figure can have."""
    is_pair = isinstance(size, Sequence) and len(size) == 2
    if not is_pair or not all(
        isinstance(x, Real) and _LEAST_INCHES <= x <= _MOST_INCHES for x in size
    ):
        raise ValueError(
            f"size must be a width and a height of {_LEAST_INCHES} to {_MOST_INCHES} inches, not "
            f"{size!r}."
        )
    return size[0], size[1]
