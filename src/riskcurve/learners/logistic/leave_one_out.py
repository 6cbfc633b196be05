"""Approximate leave-one-out: each row's logits from a fit without it, with no refit.

One Newton step leads from the fit to all rows towards the fit without row i. With H the Hessian,
``h = a' H^-1 a`` for that row a, and g and W the derivatives of its loss, its logits move by
``h (I - W h)^-1 g`` [1]_.

That step takes the other rows' losses to be quadratic, which holds while their logits move little.
It fails where a few rows share a direction, as those of a rare level do: without its only positive
row, a level's logit falls much further than one step takes it. So for the rows that move most, the
step is stretched until it minimises the true objective along its line. It is never shortened: where
another row blocks the line, a refit goes round that row.

References
----------
.. [1] K. Rahnama Rad and A. Maleki (2020). A scalable estimate of the out-of-sample prediction
   error via approximate leave-one-out cross-validation. J. R. Stat. Soc. B 82(4).
"""

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.learners.logistic.hessian import ExactHessian
from riskcurve.learners.logistic.likelihood import LogLossAt, log_loss_at
from riskcurve.learners.logistic.regressors import Regressors

# A row's loss counts as quadratic while its logits move by less than this.
_SMALL_MOVE = 0.3
# A row's step is stretched only if leaving it out raises its loss by this much,
_LEAST_RISE = 0.05
# and only for this many rows, those with the largest rise.
_MOST_ROWS_SEARCHED = 100
# Newton's method takes this many rounds along each line.
_ROUNDS = 5


def held_out_logits(
    regressors: Regressors, loss: LogLossAt, hessian: ExactHessian, penalties: Floats
) -> Floats:
    """The logits, by row, from the `loss` and the `hessian` at the fit to all rows."""
    pulls, moves = hessian.steps_without_each_row(loss.slopes, penalties)
    # To first order, this is how much a row's loss rises when it is left out.
    rises = np.einsum("ij,ij->i", loss.slopes, moves)
    moves_far = np.abs(moves).max(axis=1) > _SMALL_MOVE
    rows = np.flatnonzero(moves_far & (rises > _LEAST_RISE * loss.weights[:, 0]))
    rows = rows[np.argsort(-rises[rows], kind="stable")[:_MOST_ROWS_SEARCHED]]
    if len(rows):
        steps = hessian.solve_for_rows(rows, pulls[rows], penalties)
        least = np.einsum("j,jik,jik->i", penalties, steps, steps)
        changes = regressors.times(steps.reshape(len(steps), -1))
        moves[rows] *= _best_lengths(loss, rows, changes, rises[rows], least)[:, None]
    return loss.logits + moves


def _best_lengths(
    loss: LogLossAt, rows: Ints, changes: Floats, curvatures: Floats, least_curvatures: Floats
) -> Floats:
    """The multiple of its step that minimises the objective without each of these rows.

    `changes` holds what each step does to all the logits, side by side. If every loss were
    quadratic, the objective would have these `curvatures` and its minimum at one.
    """
    changes = changes.T.reshape(len(rows), -1, len(changes))
    is_moved = np.abs(changes).max(axis=1) > _SMALL_MOVE
    is_moved[np.arange(len(rows)), rows] = False
    owners, others = np.nonzero(is_moved)
    if not len(owners):
        return np.ones(len(rows))
    change = np.asfortranarray(changes[owners, :, others], float)
    logits, y, weights = (
        np.asfortranarray(part[others], float) for part in (loss.logits, loss.y, loss.weights)
    )

    def derivatives(lengths: Floats) -> tuple[Floats, Floats]:
        """The first two of the moved rows' losses, along each step."""
        at = log_loss_at(logits + lengths[owners, None] * change, y, weights)
        by_row = np.einsum("ij,ij->i", at.slopes, change), at.curvatures_along(change)
        first, second = (np.bincount(owners, part, len(rows)).astype(float) for part in by_row)
        return first, second

    first_slopes, first_curvatures = derivatives(np.zeros(len(rows)))
    of_the_rest = np.maximum(
        curvatures - first_curvatures, np.maximum(least_curvatures, 1e-6 * curvatures)
    )
    lengths = np.ones(len(rows))
    for _ in range(_ROUNDS):
        slopes, of_the_moved = derivatives(lengths)
        slopes += of_the_rest * lengths - first_slopes - curvatures
        lengths = np.clip(lengths - slopes / (of_the_rest + of_the_moved), lengths / 2, 2 * lengths)
    return np.maximum(lengths, 1)
