"""What all pictures share: size, colours, legend, and text that is never read as markup."""

import textwrap
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

# Shrunk to a 3.4 inch column, 10 point text becomes 8 point.
FIGURE: dict[str, Any] = {"figsize": (4.4, 3.1), "dpi": 200, "layout": "constrained"}
GREY = "0.35"

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1.5, 1)), (0, (8, 2)))
_MARKERS = ("o", "s", "D", "v", "P", "X", "<", ">")

# The mean width of a character, as a share of the font's size.
_CHARACTER = 0.52
_LONGEST_NAME = 28
# The characters that a legend's handle and its padding take up.
_HANDLE_WIDTH = 6


class Look(NamedTuple):
    """How one curve is told from the others, with or without colour."""

    color: str
    linestyle: Any
    marker: str

    @classmethod
    def numbered(cls, index: int) -> "Look":
        """The look of the curve at `index`. The three cycles differ in length, so few repeat."""
        cycles: list[Sequence[Any]] = [_COLORS, _DASHES, _MARKERS]
        return cls(*(cycle[index % len(cycle)] for cycle in cycles))


class Key(NamedTuple):
    """One entry of a legend."""

    handle: Artist
    label: str


def set_title(ax: Axes, title: str) -> None:
    """Put a title over `ax`, wrapped to its width."""
    lines = textwrap.wrap(_printable(title), _characters_across(ax, "small"))
    _as_typed(ax.set_title("\n".join(lines), loc="left", fontsize="small"))


def set_labels(ax: Axes, x: str, y: str) -> None:
    """Name the two axes, and clear away the frame's unused sides."""
    _as_typed(ax.set_xlabel(_printable(x)))
    _as_typed(ax.set_ylabel(_printable(y)))
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(which="both", labelsize="small")


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Name the places 0, 1, 2 and so on of the y axis, each in one short line."""
    shortened = [
        name if len(name) <= _LONGEST_NAME else f"{name[:14]}…{name[-13:]}" for name in names
    ]
    ax.set_yticks(range(len(names)), list(map(_printable, shortened)))
    for label in ax.get_yticklabels():
        _as_typed(label)


def checked_labels(labels: Sequence[str], count: int, noun: str) -> list[str]:
    """A user's labels as text, if there is one for each of `count` things, called `noun`."""
    names = [labels] if isinstance(labels, str) else list(map(str, labels))
    if len(names) != count:
        raise ValueError(f"labels has {len(names)} names for {count} {noun}; give one for each.")
    return names


def reference_level(ax: Axes, level: float, label: str) -> Key:
    """Draw a dotted rule across `ax`."""
    return Key(ax.axhline(level, color=GREY, linestyle=":", linewidth=1), label)


def add_legend(ax: Axes, keys: Sequence[Key]) -> None:
    """Put a legend under `ax`, where it can hide no data."""
    if not keys:
        return
    width = _characters_across(ax, "small")
    labels = [textwrap.fill(_printable(key.label), width - _HANDLE_WIDTH) for key in keys]
    columns = next(
        (count for count in range(min(len(keys), 4), 1, -1) if _span(labels, count) <= width), 1
    )
    drop = 2.9 * ax.xaxis.label.get_fontproperties().get_size_in_points()
    figure: Any = ax.figure
    legend = ax.legend(
        [key.handle for key in keys],
        # Matplotlib before 3.10 hides labels that start with an underscore, so they are set below.
        ["-"] * len(keys),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(ax.transAxes, figure, y=-drop, units="points"),
        ncols=columns,
        fontsize="small",
        frameon=False,
        borderpad=0,
        handlelength=2.4,
        handletextpad=0.5,
        labelspacing=0.3,
        columnspacing=1.2,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        _as_typed(text).set_text(label)


def make_room_for_legend(ax: Axes) -> None:
    """Lengthen a figure that holds only `ax`, so that its legend takes nothing from the plot."""
    if (legend := ax.get_legend()) is not None:
        figure: Any = ax.figure
        figure.set_figheight(
            figure.get_figheight() + legend.get_window_extent().height / figure.dpi
        )


def _span(labels: Sequence[str], columns: int) -> int:
    """The width in characters of a legend, which matplotlib fills a column at a time."""
    rows, longer = divmod(len(labels), columns)
    starts = [column * rows + min(column, longer) for column in range(columns + 1)]
    longest = [max(map(len, labels[start:stop])) for start, stop in pairwise(starts)]
    return sum(longest) + columns * _HANDLE_WIDTH


def _characters_across(ax: Axes, size: str) -> int:
    points = 72 * ax.bbox.width / ax.figure.dpi
    return max(24, round(1.1 * points / (_CHARACTER * FontProperties(size=size).get_size())))


def _printable(text: str) -> str:
    """Control characters have no glyph, and would make an SVG file invalid."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _as_typed(text: Text) -> Text:
    text.set_parse_math(False)
    text.set_usetex(False)
    return text
