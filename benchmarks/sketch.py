"""Gradient methods on a Gaussian sketch: the equivalents' error, speed and exponents.

The error is the distance from a long simulation, plus that simulation's own standard error, as a
root mean square over the curve. At equal precision, simulation gets just the repeats that bring
its standard error down to that. Times are CPU times.
"""

import time

import numpy as np
from timing import report

import riskcurve as rc

SIZES, REPEATS = {"n": 200, "d": [25, 50, 100, 400]}, 1500
LEARNERS = [
    rc.GradientFlow([3, 30, 300]),
    rc.GradientDescent([10, 100, 1000], step_size=0.25),
    rc.SGD(step_size=0.1, schedule="geometric"),
]


def power_law(size, exponent=0.25, a=1.5, noise=0.5):
    theta = rc.PowerLaw(exponent, size=size)
    return rc.Latent(theta, noise=noise, eigenvalues=rc.PowerLaw(a), features=rc.GaussianSketch())


def cpu_seconds(call, tries=1):
    times = []
    for _ in range(tries):
        start = time.process_time()
        result = call()
        times.append(time.process_time() - start)
    return min(times), result


def rms(values):
    return float(np.sqrt(np.mean(np.square(values.values))))


def against_simulation(problem, learner):
    ours, formula = cpu_seconds(lambda: rc.theory(problem, learner, **SIZES), tries=10)
    theirs, drawn = cpu_seconds(
        lambda: rc.simulate(problem, learner, **SIZES, repeats=REPEATS, rng=0)
    )
    distance, stderr = formula.excess / drawn.excess - 1, drawn.stderr / drawn.excess
    name, worst = type(learner).__name__, float(abs(distance).max())
    within = bool((abs(distance) < 3 * stderr + 1 / formula.d).all())
    detail = f"standard errors up to {float(stderr.max()):.1%}; within 1/d and three of those"
    report(f"{name}, worst error in the excess", f"{worst:.1%}", within, detail)
    repeats = REPEATS * (rms(stderr) / rms(abs(distance) + stderr)) ** 2
    ratio = theirs * repeats / REPEATS / ours
    detail = f"{ours:.3g} s against {repeats:.0f} repeats; at least 100x"
    report(f"{name}, at equal precision", f"{ratio:,.0f}x", ratio >= 100, detail)


def slope(curve, axis):
    return -np.polyfit(np.log(curve[axis]), np.log(curve.excess), 1)[0]


def exponents(a):
    """Lin et al.'s setting. Their rate in rows is in n / log(n), the length of a constant step."""
    problem = power_law(None, exponent=0, a=a, noise=0.1)
    rates, sgd = rc.scaling_exponents(problem), rc.SGD(step_size=0.1, schedule="geometric")
    by_rows = rc.theory(problem, sgd, n=[2**k for k in range(13, 18)], d=10**6)
    by_rows = by_rows.dataset.assign(effective=by_rows.n / np.log2(by_rows.n))
    by_size = rc.theory(problem, sgd, n=2**18, d=[16, 24, 32] if a < 2 else [12, 16, 20])
    for name, found, expected in (
        ("rows", slope(by_rows, "effective"), rates.sgd_rows),
        ("features", slope(by_size, "d"), rates.sgd_features),
    ):
        met = abs(found / expected - 1) < 0.1
        report(f"SGD's exponent in {name}, a = {a}", f"{found:.3f}", met, f"{expected:.3f} +- 10%")


def main():
    for learner in LEARNERS:
        against_simulation(power_law(500), learner)
    for a in (1.5, 2):
        exponents(a)


if __name__ == "__main__":
    main()
