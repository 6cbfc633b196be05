"""Place a minimum between the points of an even grid."""

import numpy as np

from riskcurve._types import Floats


def parabola_minimum(values: Floats, least_curvature: float = 0.0) -> Floats:
    """Where the parabola through three even points is least, in steps from the middle one.

    The points lie along the first axis. Their second difference is raised to `least_curvature`,
    and if it is still not positive there is no minimum, and the answer is zero.
    """
    before, middle, after = values
    curvature = np.maximum(before - 2 * middle + after, least_curvature)
    return (before - after) / np.where(curvature > 0, 2 * curvature, np.inf)
