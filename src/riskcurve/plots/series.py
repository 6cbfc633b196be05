"""Cut curves into the lines of a picture: one field against one axis each."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats
from riskcurve.curves.result import RiskCurve
from riskcurve.plots import naming

MOST_LINES = 12


@dataclass(frozen=True)
class Series:
    """One field of a curve that has the single axis `axis`; `origin` numbers its result."""

    curve: RiskCurve
    axis: str
    field: str
    origin: int

    @property
    def x(self) -> Floats:
        """The values along the axis."""
        return self.column(self.axis)

    @property
    def y(self) -> Floats:
        """The field at each of them."""
        return self.column(self.field)

    @property
    def band(self) -> tuple[Floats, Floats] | None:
        """The 5% and 95% quantiles, if they belong to this field and are not one and the same."""
        prefix = "" if self.field in ("test", "median") else f"{self.field}_"
        if f"{prefix}low" not in self.curve:
            return None
        low, high = self.column(f"{prefix}low"), self.column(f"{prefix}high")
        return (low, high) if np.any(low < high) else None

    @property
    def source(self) -> str:
        """Theory, simulation, measurement or forecast."""
        return self.curve.attrs["source"]

    @property
    def threshold(self) -> int | None:
        """Where on the axis the fit begins or ceases to interpolate."""
        return self.curve.threshold

    @property
    def facts(self) -> naming.Facts:
        """What is known of this line."""
        name = naming.quantity(self.field, self.curve)
        return naming.facts_of(self.curve) | {"field": name[0].lower() + name[1:]}

    def column(self, name: str) -> Floats:
        """Any field or axis, with an entry a point."""
        return np.atleast_1d(self.curve[name].values).astype(float)


def default_field(curves: Sequence[RiskCurve]) -> str:
    """The mean or, if all curves are sampled, the median, which is steadier at a peak."""
    sampled = all(
        (curve.attrs.get("repeats") or 1) > 1
        and "median" in curve
        and not np.isnan(curve["median"].values).any()
        for curve in curves
    )
    return "median" if sampled else "test"


def default_axis(curves: Sequence[RiskCurve]) -> str:
    """The longest axis of the curve with the fewest, d winning a tie."""
    swept = [curve for curve in curves if curve.axes]
    if not swept:
        return "d" if "d" in curves[0] and np.isfinite(curves[0]["d"]) else "n"
    curve = min(swept, key=lambda curve: len(curve.axes))
    return max(curve.axes, key=lambda axis: (curve[axis].size, axis == "d"))


def check_field(curve: RiskCurve, field: str) -> None:
    """Refuse a field that the curve lacks."""
    if field not in curve.fields:
        raise ValueError(
            f"Cannot draw {field!r} for {curve.label}: its fields are {', '.join(curve.fields)}."
        )


def cut(curves: Sequence[RiskCurve], axis: str, fields: Sequence[str]) -> list[Series]:
    """A series for each curve, each value of its other axes, and each field."""
    series = []
    for origin, curve in enumerate(curves):
        for field in fields:
            check_field(curve, field)
        for line in _lines_of(curve, axis):
            series += [Series(line, axis, field, origin) for field in fields]
    return series


def _lines_of(curve: RiskCurve, axis: str) -> list[RiskCurve]:
    if axis not in (curve.axes or curve.dataset.coords):
        raise ValueError(
            f"Cannot draw {curve.label} against {axis!r}: it varies with "
            f"{' and '.join(curve.axes) or 'nothing'}. Choose an x that all the curves have."
        )
    others = [name for name in curve.axes if name != axis]
    count = math.prod(curve[name].size for name in others)
    if count > MOST_LINES:
        raise ValueError(
            f"{curve.label} makes {count} lines against {axis}, and at most {MOST_LINES} can be "
            f"told apart. Draw some of them, with .sel({others[0]}=...)."
        )
    return [
        curve.sel(**dict(zip(others, values, strict=True)))
        for values in itertools.product(*(curve[name].values for name in others))
    ]
