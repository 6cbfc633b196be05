"""Find a curve's peak, best point and interpolation threshold."""

import numpy as np
import xarray as xr

from riskcurve._types import Floats

# The least rise above both sides that counts as a peak, as the log of a ratio.
_RISE_IN_THEORY = 1e-6
_RISE_OVER_REPEATS = np.log(1.1)
_RISE_IN_ONE_PASS = np.log(1.5)
# At a tall peak the repeats themselves differ by orders of magnitude. That spread is a sign of the
# peak, and must not hide it, so a rise of this much always counts.
_SURE_RISE = np.log(10)

# From this many repeats on, it is also enough that nearly every repeat rises above both sides. By
# chance, five repeats all lie above a median once in 32 times.
_FEWEST_REPEATS_TO_AGREE = 5

# From the 5% to 95% range of normal draws, which is 3.29 standard deviations, to three standard
# errors of a difference of medians. A median's standard error is 1.2533 times a mean's.
_RANGE_TO_NOISE = 3 * np.sqrt(2) * 1.2533 / 3.29

# Errors below this share of the target's variance are rounding.
_ROUNDING = 1e-20


def best(dataset: xr.Dataset) -> tuple[int, ...]:
    """The index of the best mean test score."""
    test = dataset["test"].values
    error = -test if dataset.attrs.get("higher_is_better") else test
    return _index(int(np.where(np.isnan(error), np.inf, error).argmin()), error.shape)


def peak(dataset: xr.Dataset) -> tuple[int, ...] | None:
    """The index of the point whose error rises most above both its sides, if by more than noise.

    The error of a score such as AUC is its distance from a perfect one.
    """
    dims = dataset["test"].dims
    if not dims:
        return None
    axis = dims.index("d") if "d" in dims else 0
    has_median = "median" in dataset and not np.isnan(dataset["median"].values).any()
    height = _log_error(dataset, "median" if has_median else "test")
    left = np.fmin.accumulate(height, axis)
    right = np.flip(np.fmin.accumulate(np.flip(height, axis), axis), axis)
    rise = np.nan_to_num(height - np.maximum(left, right))
    # Only the highest point of each line counts. If it is too noisy to be called a peak, a lower
    # point beside it must not be named in its place.
    tops = (rise == rise.max(axis, keepdims=True)) & (rise > _least_rise(dataset))
    if not tops.any():
        return None
    tallest = np.flatnonzero(tops & (height == height[tops].max()))
    # A mean is infinite on a run of sizes, of which the middle one is the peak.
    line = np.delete(np.array(np.unravel_index(tallest, height.shape)), axis, axis=0)
    tallest = tallest[(line == line[:, :1]).all(axis=0)]
    return _index(int(tallest[len(tallest) // 2]), height.shape)


def threshold(dataset: xr.Dataset) -> int | None:
    """The first d, or the last n, at which the rank and the intercept make up the rows."""
    if "width" in dataset:  # networks: d counts parameters, and each output of a row takes one
        d, equations = dataset["d"].values, int(dataset["n"]) * dataset.attrs["targets"]
        return equations if d.min() < equations <= d.max() else None
    swept = [name for name in ("n", "d") if name in dataset.dims]
    if len(swept) != 1 or "rank" not in dataset:
        return None
    sizes = dataset[swept[0]].values
    rank = dataset["rank"].values.reshape(len(sizes), -1)[:, 0]
    fitted = rank + bool(dataset.attrs.get("intercept"))
    interpolates = fitted >= dataset["n"].values
    if not interpolates.any():
        return None
    if swept == ["n"]:
        last = int(np.flatnonzero(interpolates)[-1])
        if last == len(sizes) - 1:
            return None
        return int(np.clip(fitted[last + 1], sizes[last], sizes[last + 1] - 1))
    first = int(interpolates.argmax())
    if first == 0:
        return None
    # The threshold may lie between two listed sizes. If every column so far was independent, it is
    # taken to be where d equals the final rank. Otherwise only the listed size is known.
    independent_so_far = rank[first - 1] == sizes[first - 1]
    return int(rank[first] if independent_so_far else sizes[first])


def _log_error(dataset: xr.Dataset, name: str) -> Floats:
    """The log of a field's distance from a perfect score, kept above the level of rounding."""
    attrs = dataset.attrs
    error = np.abs(dataset[name].values - attrs.get("perfect_score", 0.0))
    floor = _ROUNDING * (attrs.get("target_variance") or 1.0)
    if (baseline := attrs.get("baseline")) is not None:
        # A count of mistakes can be zero, and then one more mistake is no peak.
        share = 1 / attrs["test_rows"] if attrs.get("classes") else np.sqrt(_ROUNDING)
        floor = share * (abs(baseline - attrs["perfect_score"]) or 1.0)
    return np.log(np.clip(error, floor, np.finfo(float).max))


def _least_rise(dataset: xr.Dataset) -> Floats | float:
    """The rise in the log of the error that each point needs to count as a peak."""
    repeats = dataset.attrs.get("repeats")
    if not repeats:
        return _RISE_IN_THEORY
    if repeats == 1 or "low" not in dataset:
        return _RISE_IN_ONE_PASS
    # The better half of the range, since the other is heavy-tailed at a true peak.
    better = "high" if dataset.attrs.get("higher_is_better") else "low"
    half_range = _log_error(dataset, "median") - _log_error(dataset, better)
    noise = _RANGE_TO_NOISE * 2 * half_range / np.sqrt(repeats)
    if repeats >= _FEWEST_REPEATS_TO_AGREE:
        # The better quantile itself rises: the repeats differ only on how tall the peak is.
        noise = np.minimum(noise, half_range + _RISE_OVER_REPEATS)
    return np.minimum(np.fmax(_RISE_OVER_REPEATS, noise), _SURE_RISE)


def _index(flat: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(flat, shape)))
