"""Gradient flow and descent on any spectrum, with or without a sketch: deterministic equivalents.

Both start from b = 0 on ``|y - Xb|^2 / (2n)``. Of a mode of X'X/n with eigenvalue x, the flow
leaves the share ``exp(-t x)`` unfitted, descent ``(1 - eta x)^t``, and ridge ``lam / (x + lam)``.
Cauchy's integral formula writes each of the first two as a weighted sum of the third, over complex
penalties lam on a contour round the spectrum. Only the penalties in the upper half-plane are
listed here, in the order in which kappa is continued. The others are their conjugates.
"""

import numpy as np

from riskcurve._types import Floats
from riskcurve.formulas.kappa import Complexes, continue_kappa
from riskcurve.formulas.mixture import ridge_mixture
from riskcurve.formulas.risks import Points, Risks, risks
from riskcurve.formulas.spectrum import Spectrum, latent_spectrum, spectrum_of
from riskcurve.formulas.steps import default_step_sizes, require_stable
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import GradientDescent
from riskcurve.problems.features import GaussianSketch
from riskcurve.problems.models import Latent
from riskcurve.problems.steps import SKETCH_MARGIN, top_eigenvalue

# Nodes and weights for Laplace inversion on the parabolic contour of Trefethen, Weideman and
# Schmelzer (2006): the upper 12 of 24.
_ANGLES = np.pi * np.arange(1, 24, 2) / 24
_PARABOLA = 24 * (0.1309 - 0.1194 * _ANGLES**2 + 0.25j * _ANGLES)
_WEIGHTS = np.exp(_PARABOLA) * (0.25j - 0.2388 * _ANGLES) / (1j * _PARABOLA)
# With fewer steps than this, the parabola would wrap round the origin, so a circle is used.
_MIN_PARABOLA_STEPS = 8
# The circle's 24 nodes err by radius^-24, and rounding by radius^(2 steps) times the machine's
# precision. This radius balances the two.
_RADIUS = 2.5
# The share of an overshot mode that may be left unfitted without the contour having to circle it.
_NEGLIGIBLE = 1e-10
# A bound on the size of temporary arrays: points times penalties times atoms.
_MAX_ELEMENTS = 200_000


def flow(problem: Latent, learner: Learner, points: Points) -> Risks:
    """Gradient flow at the times `points.value`."""
    spectrum = _spectrum(problem, points)
    # The penalties are divided by the time, so a time of 0 becomes one too short to fit anything.
    time = np.maximum(points.value, 1e-30 / spectrum.eigenvalues[-1])
    penalties = _PARABOLA / time[:, None]
    return _risks(problem, spectrum, points, penalties, np.broadcast_to(_WEIGHTS, penalties.shape))


def descent(problem: Latent, learner: GradientDescent, points: Points) -> Risks:
    """Gradient descent after `points.value` steps."""
    spectrum = _spectrum(problem, points)
    step = default_step_sizes(problem, learner, points)
    overshoots = False
    if learner.step_size is not None:
        top = _top_sample_eigenvalue(problem, spectrum, points)
        require_stable(learner.step_size, 2 / top, points.n, points.d)
        step = np.full_like(step, learner.step_size)
        # A step overshoots a mode if eta x > 1. The share (1 - eta x)^t then alternates in sign,
        # but it is soon negligible.
        unfitted = np.maximum(step * top - 1, 0) ** np.maximum(points.value, _MIN_PARABOLA_STEPS)
        overshoots = bool(np.any(unfitted > _NEGLIGIBLE))
    offsets, weights = _descent_rule(points.value[:, None], overshoots)
    return _risks(problem, spectrum, points, offsets / step[:, None], weights)


def _descent_rule(steps: Floats, overshoots: bool) -> tuple[Complexes, Complexes]:
    """The penalties times the step size, and their weights.

    With ``w = 1 + eta lam``, the weight of a piece of contour is ``w^t dw / (2 pi i (w - 1))``.
    The contour must circle the values of ``1 - eta x``. The parabola, laid out in ``t log w``,
    circles those from 0 to 1. If the step `overshoots`, its mirror image circles those below 0.
    """
    logs = _PARABOLA / np.maximum(steps, _MIN_PARABOLA_STEPS)
    offsets = np.expm1(logs)  # w - 1
    pieces = _WEIGHTS * logs * np.exp(logs)  # w^t dw / (2 pi i)
    if overshoots:
        offsets = np.hstack([offsets, -2 - offsets[:, ::-1].conj()])
        sign = np.where(steps % 2, 1, -1)
        pieces = np.hstack([pieces, sign * pieces[:, ::-1].conj()])
    count = offsets.shape[1]
    circle = _RADIUS * np.exp(1j * np.pi * (np.arange(count) + 0.5) / count)
    is_short = steps < _MIN_PARABOLA_STEPS
    offsets = np.where(is_short, circle - 1, offsets)
    short_steps = np.where(is_short, steps, 0)  # the power would overflow for the others
    pieces = np.where(is_short, circle ** (short_steps + 1) / (2 * count), pieces)
    return offsets, pieces / offsets


def _spectrum(problem: Latent, points: Points) -> Spectrum:
    is_sketch = isinstance(problem.features, GaussianSketch)
    return latent_spectrum(problem) if is_sketch else spectrum_of(problem, points.d, panel=1.0)


def _top_sample_eigenvalue(problem: Latent, spectrum: Spectrum, points: Points) -> Floats:
    """A bound on the eigenvalues of X'X/n that holds for nearly all rows and sketches."""
    sizes = [points.n, points.d] if isinstance(problem.features, GaussianSketch) else [points.n]
    inverse_sizes = 1 / np.array(sizes)
    trace = spectrum.counts @ spectrum.eigenvalues
    margin = SKETCH_MARGIN * np.sqrt(inverse_sizes.sum(axis=0))
    spread = np.sqrt(trace * inverse_sizes).sum(axis=0)
    return (np.sqrt(top_eigenvalue(problem)) * (1 + margin) + spread) ** 2


def _risks(
    problem: Latent, spectrum: Spectrum, points: Points, penalties: Complexes, weights: Complexes
) -> Risks:
    """The risks of the sum of ridge fits with these `penalties` and their conjugates."""
    is_sketch = isinstance(problem.features, GaussianSketch)
    other = points.d if is_sketch else np.inf
    kappa, slack = continue_kappa(
        spectrum, np.minimum(points.n, other), penalties, np.maximum(points.n, other)
    )
    kappa, slack, weights = (np.hstack([upper, upper.conj()]) for upper in (kappa, slack, weights))
    result = risks(len(points.n))
    block_size = max(1, _MAX_ELEMENTS // (kappa.shape[1] * len(spectrum.eigenvalues)))
    for first in range(0, len(points.n), block_size):
        block = slice(first, first + block_size)
        d = points.d[block] if is_sketch else None
        result[block] = ridge_mixture(
            problem, spectrum[block], points.n[block], kappa[block], slack[block], weights[block], d
        )
    return result
