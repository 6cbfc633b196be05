"""Slow, plain routes to the answers, which share no code with the package."""

import mpmath
import numpy as np


def svd_fit(X, y, intercept=True, alpha=0.0, cutoff=1e-11):
    """Coefficients, intercepts and the kept singular values of one SVD fit."""
    x_mean, y_mean = X.mean(0) * intercept, y.mean(0) * intercept
    U, s, Vt = np.linalg.svd(X - x_mean, full_matrices=False)
    kept = s > cutoff * np.linalg.norm(X, axis=0).max()
    U, s, Vt = U[:, kept], s[kept], Vt[kept]
    coefficients = Vt.T @ ((s / (s**2 + alpha))[:, None] * (U.T @ (y - y_mean)))
    return coefficients, y_mean - x_mean @ coefficients, s


def exact_fit(X, y, alpha=0.0, intercept=True, weights=None):
    """Coefficients and intercept for one target in 120 digits; a tiny penalty stands for zero."""
    with mpmath.workdps(120):
        n, d = X.shape
        exact = np.vectorize(mpmath.mpf, otypes=[object])
        X, y = exact(X.astype(float)), exact(y.astype(float))
        weights = exact(np.ones(n) if weights is None else weights.astype(float))
        x_mean, y_mean = (weights @ a / weights.sum() * int(intercept) for a in (X, y))
        roots = np.array([mpmath.sqrt(w) for w in weights])
        X, y = (X - x_mean) * roots[:, None], (y - y_mean) * roots
        gram, right = (X @ X.T, y) if n < d else (X.T @ X, X.T @ y)
        system = mpmath.matrix(gram.tolist()) + (alpha or mpmath.mpf("1e-50")) * mpmath.eye(
            len(gram)
        )
        solution = np.array(list(mpmath.lu_solve(system, mpmath.matrix(right.tolist()))))
        coefficients = X.T @ solution if n < d else solution
        return coefficients.astype(float), float(y_mean - x_mean @ coefficients)


def exact_leave_one_out(X, y, alpha, rows=None, weights=None, intercept=True):
    """Residuals of high-precision refits, each without one row."""
    residuals = []
    for i in range(len(X)) if rows is None else rows:
        rest = np.arange(len(X)) != i
        slopes, offset = exact_fit(
            X[rest], y[rest], alpha, intercept, None if weights is None else weights[rest]
        )
        residuals.append(y[i] - X[i] @ slopes - offset)
    return np.array(residuals)


def awkward_table(rng, n, d, share=0.3):
    """Small integers with constant, repeated and summed columns, and repeated rows."""
    X = rng.integers(-3, 4, (n, d)).astype(float)
    for j in np.flatnonzero(rng.random(d) < share):
        a, b = rng.integers(max(j, 1), size=2)
        X[:, j] = [np.full(n, 0.1), X[:, a], X[:, a] - X[:, b], np.zeros(n)][rng.integers(4)]
    for i in np.flatnonzero(rng.random(n) < share / 2):
        X[i] = X[rng.integers(max(i, 1))]
    return X
