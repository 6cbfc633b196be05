"""Simulation over theory, for the excess error of fits near the equivalents' limits."""

import numpy as np
from timing import report

import riskcurve as rc

INDEX = np.arange(1.0, 121)


def nonlinear(kind, m, noise):
    return rc.Latent(np.full(m, m**-0.5), noise=noise, features=rc.RandomFeatures(kind))


def steep(eigenvalues):
    return rc.Latent(np.ones(len(INDEX)), noise=0.3, eigenvalues=eigenvalues)


def cases():
    for kind in ("relu", "tanh"):
        for m, n in ((5, 100), (24, 14), (24, 50), (48, 56), (48, 195)):
            for noise in (0.0, 0.3):
                yield f"{kind}, m = {m}, noise {noise}", nonlinear(kind, m, noise), n, 4 * n
    spectra = {"j^-1.5": INDEX**-1.5, "j^-8": INDEX**-8, "0.8^j": 0.8**INDEX, "0.5^j": 0.5**INDEX}
    for name, eigenvalues in spectra.items():
        for n in (8, 24):
            yield f"eigenvalues {name}", steep(eigenvalues), n, len(INDEX)
    for rows in ("rademacher", "student", "laplace"):
        for n in (20, 60):
            yield f"{rows} rows", rc.Isotropic(rows=rows), n, n // 2


def penalised_cases():
    """Without noise, ridge's error is all the bias of its penalty."""
    for m, n, d in ((6, 24, 30), (10, 40, 25), (30, 200, 150)):
        problem = rc.Latent(np.ones(m), noise=0.0, features=rc.GaussianSketch())
        yield f"ridge on a sketch of {m}", problem, n, d, rc.Ridge(0.1)


def main():
    ridgeless = ((*case, rc.MinNorm()) for case in cases())
    for name, problem, n, d, learner in (*ridgeless, *penalised_cases()):
        title = f"{name}, n = {n}, d = {d}"
        try:
            formula = rc.theory(problem, learner, n=n, d=d)
        except ValueError:
            print(f"     {title}: refused")
            continue
        drawn = rc.simulate(problem, learner, n=n, d=d, repeats=max(6000 // n, 30), rng=0)
        ratio, stderr = (float(x / formula.excess) for x in (drawn.excess, drawn.stderr))
        is_noted = bool(formula.attrs["notes"])
        met = abs(ratio - 1) < 2 * stderr + (1.0 if is_noted else 0.15)
        promise = "noted, so within a factor of 2" if is_noted else "no note, so within 15%"
        report(title, f"{ratio:.2f} +- {stderr:.2f}", met, promise)


if __name__ == "__main__":
    main()
