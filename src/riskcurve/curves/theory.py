"""Risk curves from formulas."""

from __future__ import annotations

import numpy as np

from riskcurve._memory import require_memory
from riskcurve.curves.labels import label_curve
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import SizeLike, parse_sizes, problem_sizes
from riskcurve.formulas.conditions import cautions
from riskcurve.formulas.risks import LEVELS, Points
from riskcurve.formulas.table import predict
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import MinNorm
from riskcurve.problems.models import Problem, checked_problem
from riskcurve.problems.ranks import rank_range


def theory(
    problem: Problem, learner: Learner | None = None, *, n: SizeLike, d: SizeLike | None = None
) -> RiskCurve:
    """The errors of `learner` on `problem`: exact where known, else a deterministic equivalent.

    Parameters
    ----------
    problem
        An `Isotropic` or `Latent` problem.
    learner
        `MinNorm()` by default. A parameter of ``"best"`` is optimised at each size.
    n, d
        Rows and features; a sequence makes an axis. Left out, d is the number of latent features,
        which may be infinite.

    Returns
    -------
    RiskCurve
        ``test = noise + excess`` and ``excess = bias + variance``, split over the noise given the
        design; ``sampling_bias + sampling_variance`` splits the excess over whole training sets.
        ``train`` and the quantiles ``low``, ``median`` and ``high`` are there where known.
        ``attrs["method"]`` is "exact" if every point is, and ``exact`` says which points are.

    Raises
    ------
    ValueError
        If no formula covers the combination, or its conditions fail. `simulate` covers them all.

    Examples
    --------
    >>> round(float(theory(Isotropic(signal=2.0, noise=1.0), n=100, d=50).test), 6)
    2.020408
    """
    latent, learner = checked_problem(problem), MinNorm() if learner is None else learner
    if not isinstance(learner, Learner):
        raise ValueError(
            f"learner must be one of riskcurve's, such as MinNorm() or Ridge(1.0), not "
            f"{learner!r}. No formula covers another: use simulate."
        )
    rows, widths = parse_sizes(n, "n"), problem_sizes(latent, d)
    shape = (len(rows), len(widths), len(learner.values))
    require_memory({"the number of sizes and parameter values": 40.0 * np.prod(shape, dtype=float)})
    grid = np.meshgrid(rows.values, widths.values, learner.values, indexing="ij")
    at = Points(*(axis.ravel().astype(float) for axis in grid))
    found, values = predict(latent, learner, at)
    notes = list(cautions(latent, learner, at, found))
    found, noise = found.reshape(shape), latent.noise**2
    excess = found["bias"] + found["variance"]
    fields = {
        "chosen": values.reshape(shape) if learner.is_oracle else None,
        "test": noise + excess,
        "excess": excess,
        "noise": noise,
        **{name: found[name] for name in ("train", "bias", "variance", "sampling_bias", *LEVELS)},
        "sampling_variance": np.maximum(excess - found["sampling_bias"], 0),
        "rank": np.minimum(rows.values[:, None], rank_range(latent, widths.values)[1]).astype(int),
        "exact": found["exact"],
        "at_edge": found["at_edge"].astype(int) if learner.is_oracle else None,
    }
    exact = found["exact"].sum()
    if 0 < exact < found.size:
        notes.append(f"{exact} of the {found.size} points are exact; the field 'exact' marks them.")
    return label_curve(
        {name: x for name, x in fields.items() if x is not None and not np.isnan(x).all()},
        source="theory",
        method="exact" if exact == found.size else "equivalent",
        learner=learner,
        n=rows,
        d=widths,
        notes=notes,
        problem=problem,
    )
