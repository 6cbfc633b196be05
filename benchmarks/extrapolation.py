"""`extrapolate` against a three-parameter power law, on tables of LCDB that its prior never saw."""

import numpy as np
from fit_prior import METRICS, MULTIPLES, cases
from scipy.optimize import nnls
from timing import report

import riskcurve as rc


def power_law(sizes, errors, n):
    """``a + b n^-c`` by least squares, with weights in proportion to the sizes."""
    shares, decays = sizes / sizes[-1], np.linspace(0.05, 2, 40)
    fits = [nnls(np.c_[shares**0.5, shares ** (0.5 - c)], errors * shares**0.5) for c in decays]
    best = np.argmin([residual for _, residual in fits])
    floor, scale = fits[best][0]
    return np.maximum(floor + scale * (n / sizes[-1]) ** -decays[best], 1e-4)


def trial(metric, past, truth, given):
    """The absolute log errors of both methods at each multiple, and whether ours covered it."""
    past = past.iloc[-7::2] if given == "four scores alone" else past
    sizes, errors, n = (
        past.n.to_numpy(),
        past.validation.to_numpy(),
        past.n.iloc[-1] * np.array(MULTIPLES),
    )

    def flipped(values):  # between errors and scores
        return np.asarray(1 - values if metric == "auc" else values)

    known = {"stderr": past.stderr, "train": flipped(past.train)} if given == "whole curves" else {}
    curve = rc.extrapolate(sizes, flipped(errors), n=n, metric=metric, **known)
    guesses = flipped(curve.test.values), power_law(sizes, errors, n)
    is_covered = (curve.low.values <= flipped(truth)) & (flipped(truth) <= curve.high.values)
    return [*np.abs(np.log(guesses / truth)), np.where(np.isnan(truth), np.nan, is_covered)]


def main():
    for metric in METRICS:
        held_out = list(cases(metric, held_out=True))
        for given in ("whole curves", "their scores alone", "four scores alone"):
            ours, peer, covered = np.nanmean(
                [trial(metric, *case, given) for case in held_out], axis=0
            )
            others = ", ".join(
                f"{ours[k] / peer[k]:.2f} and {covered[k]:.0%} at {MULTIPLES[k]}" for k in (0, 2)
            )
            figure = f"{ours[1]:.3f} against {peer[1]:.3f}, covering {covered[1]:.0%}"
            is_met = ours[1] <= 0.9 * peer[1] and 0.85 <= covered[1] <= 0.95
            report(f"{metric}, {given}, at 4 times", figure, is_met, others)
