"""Checks of a fit's settings, and of parameters that are pinned or given."""

from collections.abc import Mapping
from numbers import Integral

from riskcurve.scaling.inputs import check_scalar, parse_amount
from riskcurve.scaling.laws import EXPONENTS, AdditiveLaw, LawForm, RepeatedDataLaw, SingleLaw
from riskcurve.scaling.solver import EXPONENT_BOUNDS

# With fewer than 39 refits, even their extremes make less than a 95% interval.
_MIN_RESAMPLES = 39
# Limits on the time taken: the refits, and the refits times the runs.
_MAX_RESAMPLES = 100_000
_MAX_REFITTED_RUNS = 100_000_000
_MIN_DELTA = 1e-6


def check_bootstrap(count: object, runs: int) -> None:
    """Refuse a number of refits that is too small for an interval, or too large to do."""
    least, most = _MIN_RESAMPLES, min(_MAX_RESAMPLES, _MAX_REFITTED_RUNS // runs)
    if not isinstance(count, Integral) or not (count == 0 or least <= int(count) <= most):
        raise ValueError(
            f"bootstrap is {count!r}; it must be 0, or a whole number from {least} to {most:,}."
        )


def check_delta(delta: float) -> float:
    """Huber's delta as a finite float."""
    if not (value := parse_amount(delta)) >= _MIN_DELTA:
        raise ValueError(f"delta is {delta!r}; it must be at least {_MIN_DELTA:g}.")
    # No log residual reaches 1000, so the cap changes no fit. It keeps an infinite delta finite.
    return min(value, 1e3)


def check_pins(form: LawForm, pin: Mapping[str, float | str], tied: bool) -> dict[str, float]:
    """The pinned values as floats. If the exponents are tied, pinning one pins both."""
    pins = {}
    for name, given in pin.items():
        if name not in form.parameters:
            raise ValueError(f"Cannot pin {name!r}: choose from {', '.join(form.parameters)}.")
        pins[name] = check_parameter(name, given, f"The pinned {name}")
    if not tied:
        return pins
    if len(form.terms) == 1:
        raise ValueError(f"A law in {form.terms[0]} alone has one exponent, and nothing to tie.")
    values = {pins[name] for name in EXPONENTS if name in pins}
    if len(values) > 1:
        raise ValueError("The exponents are tied but pinned to different values. Pin only one.")
    return pins | {name: value for value in values for name in EXPONENTS}


def check_parameter(name: str, given: float | str, subject: str) -> float:
    """One parameter's value as a float. An error calls it `subject`."""
    value = 0.0 if name == "floor" and parse_amount(given) == 0 else check_scalar(given, subject)
    if name.endswith("_exponent") and value > EXPONENT_BOUNDS[1]:
        raise ValueError(f"{subject} is {given}; it must be at most {EXPONENT_BOUNDS[1]:g}.")
    return value


def form_with(names: set[str]) -> LawForm:
    """The form that has exactly these parameters."""
    singles = (SingleLaw((name,)) for name in ("size", "data", "compute"))
    forms = [AdditiveLaw(), RepeatedDataLaw(), *singles]
    nearest = min(forms, key=lambda form: len(names.symmetric_difference(form.parameters)))
    if names != set(nearest.parameters):
        raise ValueError(
            f"A law needs exactly {', '.join(nearest.parameters)}, but was given "
            f"{', '.join(sorted(names)) or 'nothing'}."
        )
    return nearest
