"""`fit_scaling_law`: check the input, find the optimum, and resample."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from riskcurve._checks import require_flags
from riskcurve._random import seed_of
from riskcurve._types import Seed
from riskcurve.scaling import settings, sweeps, wording
from riskcurve.scaling.bootstrap import resample
from riskcurve.scaling.checkpoints import group_checkpoints
from riskcurve.scaling.inference import Estimate
from riskcurve.scaling.inputs import Amounts, check_runs, check_scalar, columns_of
from riskcurve.scaling.laws import form_for
from riskcurve.scaling.regression import DEFAULT_DELTA, LawRegression
from riskcurve.scaling.result import ScalingLaw

if TYPE_CHECKING:
    from riskcurve.curves.result import RiskCurve


def fit_scaling_law(
    curve: RiskCurve | None = None,
    /,
    *,
    data: Amounts | None = None,
    size: Amounts | None = None,
    loss: Amounts | None = None,
    compute: Amounts | None = None,
    unique_data: Amounts | None = None,
    run: ArrayLike | None = None,
    independent: bool = False,
    replicates: sweeps.Replicates = "auto",
    pin: Mapping[str, float | str] | None = None,
    tie_exponents: bool = False,
    delta: float = DEFAULT_DELTA,
    cost: float = 6.0,
    bootstrap: int = 1000,
    rng: Seed = 0,
) -> ScalingLaw:
    """Fit ``loss = floor + data_coef / data ** a + size_coef / size ** b`` to training runs.

    The columns given choose the law. One of `data`, `size` and `compute` alone gives a single
    power law with a floor, and `unique_data` gives the law for repeated data of Muennighoff et
    al. (2023). No starting values are needed, and units and row order do not matter.

    Parameters
    ----------
    curve
        In place of the columns, a `RiskCurve` with no peak: n is the data, d the size and the
        mean test error the loss.
    data, size, loss
        For each run: the tokens or rows seen, the parameters, and the final loss. Amounts may be
        text such as ``"70B"`` or ``"1.4T"`` (K, M, B or G, T). Rows with no loss, and rows at
        step 0, are left out with a note.
    compute
        ``cost * size * data``, in place of either.
    unique_data
        How much of each run's data is not a repeat.
    run
        If rows are checkpoints, a label for the run that each belongs to. The checkpoints of one
        run are resampled and held out together. By default the rows of each size are taken as one
        run if they look like checkpoints, and a note says so.
    independent
        Whether every row is a separate run, however the table looks.
    replicates
        Which to fit of several runs with the same size and data: the ``"best"``, as for a sweep of
        learning rates, or ``"all"``, as for seeds. By default the losses decide.
    pin
        Parameters to hold fixed, as in ``{"floor": 0}``.
    tie_exponents
        Whether size and data share one exponent.
    delta
        Where the Huber loss of a log residual turns from squared to absolute. 1 gives least
        squares in effect.
    cost
        The compute for each unit of size and of data: 6 FLOP for a transformer.
    bootstrap
        The number of refits behind the intervals; 0 skips them.
    rng
        A seed or generator for the refits.

    Returns
    -------
    ScalingLaw

    Warns
    -----
    UserWarning
        If the runs cannot identify some parameter.
    """
    given = {
        "loss": loss,
        "size": size,
        "data": data,
        "compute": compute,
        "unique_data": unique_data,
    }
    if curve is not None:
        if any(column is not None for column in given.values()):
            raise ValueError("Give a curve or columns of runs, not both.")
        given = columns_of(curve)
    cost, seed = check_scalar(cost, "cost"), seed_of(rng)
    require_flags(independent=independent)
    if independent and run is not None:
        raise ValueError("run groups the rows, and independent says that none belong together.")
    runs, notes = check_runs(given, cost, run)
    pins = settings.check_pins(form_for(runs.inputs), pin or {}, tie_exponents)
    regression = LawRegression(runs, pins, bool(tie_exponents), settings.check_delta(delta))
    may_be_checkpoints = curve is None and run is None and not independent
    regression, sweep_notes = sweeps.choose_runs(regression, replicates, may_be_checkpoints)
    notes += sweep_notes
    if (n_distinct := regression.runs.n_distinct) < regression.min_runs:
        raise ValueError(
            f"Fitting {regression.n_free} parameters needs at least {regression.min_runs} runs "
            f"that differ in {' or '.join(runs.inputs)}, not {n_distinct}. Add runs, or pin "
            "parameters."
        )
    settings.check_bootstrap(bootstrap, len(regression.runs))
    theta = regression.fit()
    if may_be_checkpoints:
        regression, checkpoint_notes = group_checkpoints(regression, theta)
        notes += checkpoint_notes
    sample = resample(regression, theta, bootstrap, seed)
    estimate = Estimate(regression, sample, seed, cost, tuple(notes))
    if estimate.identifiability.unidentified:
        warnings.warn(wording.unidentified_note(estimate), stacklevel=2)
    return ScalingLaw(estimate)
