"""The simulated isotropic curve, against a loop of pseudo-inverses."""

import numpy as np
from timing import compare, report

import riskcurve as rc

N, SIZES, REPEATS, PEER_REPEATS = 100, np.arange(1, 301), 200, 20


def pinv_loop():
    rng, errors = np.random.default_rng(0), np.empty((PEER_REPEATS, len(SIZES)))
    for row in errors:
        X, noise = rng.normal(size=(N, SIZES[-1])), rng.normal(size=N)
        for d in SIZES:
            beta = np.full(d, 2 / np.sqrt(d))
            estimate = np.linalg.pinv(X[:, :d]) @ (X[:, :d] @ beta + noise)
            row[d - 1] = 1 + np.sum((estimate - beta) ** 2)
    return errors


def agree(curve, errors):
    """Both sides match the formula, and ours has the smaller error at equal repeats."""
    away = np.abs(SIZES - N) > 10
    exact = rc.theory(rc.Isotropic(2, 1), n=N, d=SIZES).test.values[away]
    ours, spread = curve.stderr.values[away], errors.std(0, ddof=1)[away]
    share = np.exp(np.mean(np.log(ours / (spread / np.sqrt(REPEATS)))))
    report("Monte Carlo error at equal repeats", f"{share:.2f} of the loop's", share <= 1)
    return np.all(np.abs(curve.test.values[away] - exact) < 5 * ours) and np.all(
        np.abs(errors.mean(0)[away] - exact) < 6 * spread / np.sqrt(PEER_REPEATS)
    )


def main():
    compare(
        f"n = 100, d = 1 to 300, 200 repeats, against a pinv loop (timed on {PEER_REPEATS})",
        lambda: rc.simulate(rc.Isotropic(2, 1), n=N, d=SIZES, repeats=REPEATS, rng=0),
        pinv_loop,
        agree=agree,
        target=100,
        peer_share=PEER_REPEATS / REPEATS,
    )
