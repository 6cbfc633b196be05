"""``"best"``: sweep a learner's parameter in every repeat, and keep the best mean test score."""

import numpy as np

from riskcurve._types import Arrays
from riskcurve.learners.base import Learner
from riskcurve.learners.edges import range_edge


def oracle_sweep(learner: Learner, top: float, n: int, d: int) -> Learner:
    """The learner that every repeat runs in place of a ``"best"`` one: its candidates as an axis.

    `top` is about the largest eigenvalue of X'X, and `n` and `d` are the largest sizes.
    """
    return learner.with_setting(learner.candidates(top, n, d))


def oracle_choice(fields: Arrays, sweep: Learner, *, higher_is_better: bool = False) -> Arrays:
    """Keep at each (n, d) the value of `sweep` with the best mean ``test``, as ``chosen``.

    Fields with axes (n, d, parameter) keep a last axis of one. Those with axes (n, d) pass.
    ``at_edge`` says where an end of the sweep did as well as any value.
    """
    error = -fields["test"] if higher_is_better else fields["test"]
    error = np.where(np.isnan(error), np.inf, error)
    best = error.argmin(axis=2, keepdims=True)
    picked = {
        name: np.take_along_axis(np.broadcast_to(values, error.shape), best, axis=2)
        if np.ndim(values) == 3
        else values
        for name, values in fields.items()
    }
    return picked | {"chosen": sweep.values[best], "at_edge": range_edge(error)}
