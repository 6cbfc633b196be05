"""The `RiskCurve` of a width sweep, whose size d counts parameters."""

from typing import Any, Self

import numpy as np

from riskcurve.curves import wording
from riskcurve.curves.result import RiskCurve


class NetworkCurve(RiskCurve):
    """Error against the number of parameters d of a network. The field ``width`` goes with it."""

    __slots__ = ()

    @property
    def threshold(self) -> int | None:
        """The rows times the outputs, if the parameter counts lie on both sides of it."""
        d, threshold = self["d"].values, int(self["n"]) * self.attrs["targets"]
        return threshold if d.min() < threshold <= d.max() else None

    def sel(self, **labels: Any) -> Self:
        """Select by value, as in ``sel(width=50)`` or ``sel(d=slice(40_000, None))``."""
        if "width" not in labels:
            return super().sel(**labels)
        wanted, widths = labels.pop("width"), np.atleast_1d(self["width"].values)
        if isinstance(wanted, slice) or not np.isin(wanted, widths).all():
            raise ValueError(
                f"width must be one or a list of {widths.tolist()} for this curve, not {wanted!r}."
            )
        d = np.atleast_1d(self["d"].values)[np.searchsorted(widths, wanted)]
        return super().sel(d=d).sel(**labels)

    def summary(self) -> str:
        """A few lines of plain text: what was run, the peak, the best point, the threshold."""
        lines = wording.summary(self._dataset, self.peak, self.best, None)
        widths = wording.extent("width", np.atleast_1d(self["width"].values))
        lines.insert(2, f"d counts the parameters of networks of {widths}")
        if self.threshold is not None:
            lines.insert(3, f"Interpolation threshold: d = {self.threshold}, rows times outputs")
        return "\n".join(lines)
