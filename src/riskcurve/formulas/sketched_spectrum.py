"""The spectrum of a Gaussian sketch's covariance ``S Sigma S'``, without drawing a sketch.

Its nonzero eigenvalues x are those of a sample covariance of d latent rows. So ridge's equivalent,
with d in place of n, gives two sums over them at any penalty lam:

    sum x / (x + lam) = df1(kappa)        sum P lam / (x + lam) = A1(kappa)

where P is the signal in each mode, and the signal that the sketch omits lies at x = 0. A1 is the
same sum over the latent spectrum, with kappa for lam. By Cauchy's integral formula, these give the
sum of any analytic function of x. That is used here for Chebyshev polynomials, whose sums fix the
weights of a quadrature rule.
"""

import math

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from riskcurve._types import Floats
from riskcurve.formulas.kappa import Complexes, continue_kappa
from riskcurve.formulas.spectrum import Spectrum
from riskcurve.problems.models import Latent
from riskcurve.problems.steps import top_eigenvalue

# The number of atoms is the first of these, plus the second for each unit of log(1 + x time).
_MIN_NODES = 16
_NODES_PER_LOG = 6
# The highest polynomial grows by e to this power from the real line to the contour. The trapezoid
# rule's error is the inverse square of that growth.
_LOG_GROWTH = 11.0


def sketched_spectrum(
    problem: Latent, latent: Spectrum, d: Floats, time: Floats
) -> tuple[Spectrum, Floats]:
    """The spectrum of a sketch of `latent` at each d, and the unit of its eigenvalues there.

    The atoms suit functions like ``exp(-x t)`` with t up to `time`: they are Chebyshev nodes in
    ``log(1 + x time)``. Their weights may be negative.
    """
    sizes, which = np.unique(d, return_inverse=True)
    top = (math.sqrt(top_eigenvalue(problem)) + np.sqrt(problem.trace / sizes)) ** 2
    span = math.log1p(max(np.max(top[which] * time), 1.0))
    count = _MIN_NODES + math.ceil(_NODES_PER_LOG * span)
    unit = top / math.expm1(span)

    # The lower half of an ellipse round [-1, 1], from left to right. It maps to penalties -x in
    # the upper half-plane.
    angles = np.pi * (np.arange(count) + 0.5) / count
    circle = -np.exp(_LOG_GROWTH / count + 1j * angles)
    ellipse = (circle + 1 / circle) / 2
    contour: Complexes = np.expm1(span * (ellipse + 1) / 2)
    pieces = (contour + 1) * span * (circle - 1 / circle) / (4 * count)

    kappa, _ = continue_kappa(latent, sizes, -contour * unit[:, None])
    e = latent.eigenvalues
    masses = np.vstack([latent.counts * e, latent.power])
    df1, a1_over_kappa = np.stack([masses @ (1 / (e[:, None] + row)) for row in kappa], axis=1)
    nodes = chebpts1(count)
    atoms = np.expm1(span * (nodes + 1) / 2)
    # Row k holds the Lagrange polynomial of each node, evaluated at point k of the ellipse.
    rule = np.linalg.solve(chebvander(nodes, count - 1).T, chebvander(ellipse, count - 1).T).T
    counts = -((df1 * pieces) @ rule).real / atoms
    power = ((kappa * a1_over_kappa * pieces / contour) @ rule).real
    omitted = np.zeros(len(sizes))  # `power` already holds it, at x = 0
    spectrum = Spectrum(
        atoms,
        counts=counts,
        power=power,
        test_counts=counts,
        test_power=power,
        rank=np.minimum(sizes, latent.rank),
        omitted=omitted,
        test_omitted=omitted,
    )
    return spectrum[which], unit[which]
