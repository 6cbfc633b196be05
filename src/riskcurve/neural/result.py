"""The `RiskCurve` of a width sweep, whose size d counts parameters."""

from typing import Any, Self

import numpy as np

from riskcurve.curves.result import RiskCurve


class NetworkCurve(RiskCurve):
    """Error against the number of parameters d of a network. The field ``width`` goes with it."""

    __slots__ = ()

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
