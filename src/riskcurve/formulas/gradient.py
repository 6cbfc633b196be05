"""Gradient flow and descent on any spectrum, with or without a sketch: deterministic equivalents.

Both start from b = 0 on ``|y - Xb|^2 / (2n)``. Of a mode of X'X/n with eigenvalue x, the flow
leaves the share ``exp(-t x)`` unfitted, descent ``(1 - eta x)^t``, and ridge ``lam / (x + lam)``.
Cauchy's integral formula writes each of the first two as a weighted sum of the third, over complex
penalties lam on a contour round the spectrum. Only the penalties in the upper half-plane are
listed here, in the order in which kappa is continued. The others are their conjugates.
"""

from dataclasses import replace

import numpy as np

from riskcurve._types import Floats
from riskcurve.formulas.conditions import require_stable
from riskcurve.formulas.kappa import Complexes, continue_kappa
from riskcurve.formulas.mixture import ridge_mixture
from riskcurve.formulas.risks import Points, Risks, risks
from riskcurve.formulas.spectrum import Spectrum, latent_spectrum, spectrum_of
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import GradientDescent
from riskcurve.problems.features import GaussianSketch
from riskcurve.problems.models import Latent
from riskcurve.problems.steps import SKETCH_MARGIN, step_rule, top_eigenvalue

# Nodes and weights for Laplace inversion on the parabolic contour of Trefethen, Weideman and
# Schmelzer (2006): the upper 12 of 24.
_ANGLES = np.pi * np.arange(1, 24, 2) / 24
_PARABOLA = 24 * (0.1309 - 0.1194 * _ANGLES**2 + 0.25j * _ANGLES)
_WEIGHTS = np.exp(_PARABOLA) * (0.25j - 0.2388 * _ANGLES) / (1j * _PARABOLA)
# With fewer steps the parabola would wrap round the origin, so a circle of this radius serves.
# Its 24 nodes err by radius^-24, and rounding by radius^(2 steps) times the machine's precision.
_FEWEST_STEPS, _RADIUS = 8, 2.5
_NEGLIGIBLE = 1e-10
_CELLS_AT_ONCE = 200_000


def flow(problem: Latent, learner: Learner, at: Points) -> Risks:
    """Gradient flow at the times `at.value`."""
    spectrum = _spectrum(problem, at)
    time = np.maximum(at.value, 1e-30 / spectrum.eigenvalues[-1])
    penalties = _PARABOLA / time[:, None]
    return _risks(problem, spectrum, at, penalties, np.broadcast_to(_WEIGHTS, penalties.shape))


def descent(problem: Latent, learner: GradientDescent, at: Points) -> Risks:
    """Gradient descent after `at.value` steps."""
    spectrum, overshoots = _spectrum(problem, at), False
    step = at.each(step_rule(problem, replace(learner, step_size=None), at.d.max()))
    if learner.step_size is not None:
        top = _top_sample_eigenvalue(problem, spectrum, at)
        require_stable(learner.step_size, 2 / top, at.n, at.d)
        step = np.full_like(step, learner.step_size)
        # A mode that a step overshoots converges from alternate sides, and soon leaves nothing.
        left = np.maximum(step * top - 1, 0) ** np.maximum(at.value, _FEWEST_STEPS)
        overshoots = bool(np.any(left > _NEGLIGIBLE))
    offsets, weights = _descent_rule(at.value[:, None], overshoots)
    return _risks(problem, spectrum, at, offsets / step[:, None], weights)


def _descent_rule(steps: Floats, overshoots: bool) -> tuple[Complexes, Complexes]:
    """The penalties times the step size, and their weights.

    With ``w = 1 + eta lam``, the weight of a piece of contour is ``w^t dw / (2 pi i (w - 1))``.
    The contour must circle the values of ``1 - eta x``. The parabola, laid out in ``t log w``,
    circles those from 0 to 1. If the step `overshoots`, its mirror image circles those below 0.
    """
    logs = _PARABOLA / np.maximum(steps, _FEWEST_STEPS)
    offsets, pieces = np.expm1(logs), _WEIGHTS * logs * np.exp(logs)
    if overshoots:
        offsets = np.hstack([offsets, -2 - offsets[:, ::-1].conj()])
        pieces = np.hstack([pieces, (2 * (steps % 2) - 1) * pieces[:, ::-1].conj()])
    count = offsets.shape[1]
    circle = _RADIUS * np.exp(1j * np.pi * (np.arange(count) + 0.5) / count)
    is_short = steps < _FEWEST_STEPS
    offsets = np.where(is_short, circle - 1, offsets)
    pieces = np.where(is_short, circle ** (steps * is_short + 1) / (2 * count), pieces)
    return offsets, pieces / offsets


def _spectrum(problem: Latent, at: Points) -> Spectrum:
    is_sketch = isinstance(problem.features, GaussianSketch)
    return latent_spectrum(problem) if is_sketch else spectrum_of(problem, at.d, panel=1.0)


def _top_sample_eigenvalue(problem: Latent, spectrum: Spectrum, at: Points) -> Floats:
    """A bound on the eigenvalues of X'X/n that holds for nearly all rows and sketches."""
    sizes = [at.n, at.d] if isinstance(problem.features, GaussianSketch) else [at.n]
    inverse_sizes, trace = 1 / np.array(sizes), spectrum.counts @ spectrum.eigenvalues
    luck = SKETCH_MARGIN * np.sqrt(inverse_sizes.sum(axis=0))
    spread = np.sqrt(trace * inverse_sizes).sum(axis=0)
    return (np.sqrt(top_eigenvalue(problem)) * (1 + luck) + spread) ** 2


def _risks(
    problem: Latent, spectrum: Spectrum, at: Points, penalties: Complexes, weights: Complexes
) -> Risks:
    is_sketch = isinstance(problem.features, GaussianSketch)
    other = at.d if is_sketch else np.inf
    kappa, slack = continue_kappa(
        spectrum, np.minimum(at.n, other), penalties, np.maximum(at.n, other)
    )
    fits = [np.hstack([upper, upper.conj()]) for upper in (kappa, slack, weights)]
    result = risks(len(at.n))
    length = max(1, _CELLS_AT_ONCE // (fits[0].shape[1] * len(spectrum.eigenvalues)))
    for block in (slice(first, first + length) for first in range(0, len(at.n), length)):
        kappa, slack, weights = (columns[block] for columns in fits)
        d = at.d[block] if is_sketch else None
        result[block] = ridge_mixture(
            problem, spectrum[block], at.n[block], kappa, slack, weights, d
        )
    return result
