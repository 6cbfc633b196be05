"""`fit_scaling_law`: check the input, find the optimum, and resample."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING

from riskcurve._random import seed_of
from riskcurve._types import Seed
from riskcurve.scaling import report
from riskcurve.scaling.bootstrap import resample
from riskcurve.scaling.inference import Estimate
from riskcurve.scaling.inputs import Amounts, check_runs, check_scalar, columns_of, parse_amount
from riskcurve.scaling.laws import LawForm, form_for
from riskcurve.scaling.regression import LawRegression
from riskcurve.scaling.result import ScalingLaw
from riskcurve.scaling.solver import EXPONENT_BOUNDS

if TYPE_CHECKING:
    from riskcurve.curves.result import RiskCurve

# With fewer than 39 refits, even their extremes make less than a 95% interval.
_RESAMPLES = (39, 100_000)
_MOST_REFITTED_RUNS = 100_000_000
_LEAST_DELTA = 1e-6


def fit_scaling_law(
    curve: "RiskCurve | None" = None,
    /,
    *,
    data: Amounts | None = None,
    size: Amounts | None = None,
    loss: Amounts | None = None,
    compute: Amounts | None = None,
    unique_data: Amounts | None = None,
    pin: Mapping[str, float | str] | None = None,
    tie_exponents: bool = False,
    delta: float = 1e-3,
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
        text such as ``"70B"`` or ``"1.4T"`` (K, M, B or G, T).
    compute
        ``cost * size * data``, in place of either.
    unique_data
        How much of each run's data is not a repeat.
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
    given = {"loss": loss, "size": size, "data": data, "compute": compute}
    given["unique_data"] = unique_data
    if curve is not None:
        if any(column is not None for column in given.values()):
            raise ValueError("Give a curve or columns of runs, not both.")
        given = columns_of(curve)
    cost, seed = check_scalar(cost, "cost"), seed_of(rng)
    runs = check_runs(given, cost)
    _check_bootstrap(bootstrap, len(runs))
    pins = _check_pins(form_for(runs.inputs), pin or {}, tie_exponents)
    regression = LawRegression(runs, pins, bool(tie_exponents), _check_delta(delta))
    if runs.n_distinct < regression.min_runs:
        raise ValueError(
            f"Fitting {regression.n_free} parameters needs at least {regression.min_runs} runs "
            f"that differ in {' or '.join(runs.inputs)}, not {runs.n_distinct}. Add runs, or pin "
            "parameters."
        )
    theta = regression.fit()
    estimate = Estimate(regression, resample(regression, theta, bootstrap, seed), seed, cost)
    if estimate.identifiability.unidentified:
        warnings.warn(report.unidentified_note(estimate), stacklevel=2)
    return ScalingLaw(estimate)


def _check_bootstrap(count: object, runs: int) -> None:
    least, most = _RESAMPLES[0], min(_RESAMPLES[1], _MOST_REFITTED_RUNS // runs)
    if not isinstance(count, Integral) or not (count == 0 or least <= int(count) <= most):
        raise ValueError(
            f"bootstrap is {count!r}; it must be 0, or a whole number from {least} to {most:,}."
        )


def _check_delta(delta: float) -> float:
    if not (value := parse_amount(delta)) >= _LEAST_DELTA:
        raise ValueError(f"delta is {delta!r}; it must be at least {_LEAST_DELTA:g}.")
    # No log residual reaches 1000, so the cap changes no fit. It keeps an infinite delta finite.
    return min(value, 1e3)


def _check_pins(form: LawForm, pin: Mapping[str, float | str], tied: bool) -> dict[str, float]:
    pins = {}
    for name, given in pin.items():
        if name not in form.parameters:
            raise ValueError(f"Cannot pin {name!r}: choose from {', '.join(form.parameters)}.")
        zero_floor = name == "floor" and parse_amount(given) == 0
        pins[name] = 0.0 if zero_floor else check_scalar(given, f"The pinned {name}")
        if name.endswith("_exponent") and pins[name] > EXPONENT_BOUNDS[1]:
            raise ValueError(
                f"The pinned {name} is {given}; it must be at most {EXPONENT_BOUNDS[1]:g}."
            )
    if not tied:
        return pins
    if len(form.terms) == 1:
        raise ValueError(f"A law in {form.terms[0]} alone has one exponent, and nothing to tie.")
    exponents = ("size_exponent", "data_exponent")
    values = {pins[name] for name in exponents if name in pins}
    if len(values) > 1:
        raise ValueError("The exponents are tied but pinned to different values. Pin only one.")
    return pins | {name: value for value in values for name in exponents}
