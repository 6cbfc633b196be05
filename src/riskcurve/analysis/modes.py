"""`decompose`: where one fit's error comes from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._types import Floats
from riskcurve.analysis.decomposition import Decomposition
from riskcurve.analysis.truth import Truth, reference_fit
from riskcurve.learners.filters import MinNorm
from riskcurve.learners.linear import Filter
from riskcurve.linalg.design import Design
from riskcurve.linalg.svd import Svd, thin_svd
from riskcurve.problems.laws import checked_array, checked_level
from riskcurve.problems.models import Latent
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.encoding import Columns
from riskcurve.tables.targets import Target

CUTOFF = 0.5
"""By default a mode is weak if the training rows spread under half as far as the test points."""


def decompose(
    X: pd.DataFrame | ArrayLike,
    y: pd.Series | ArrayLike | None = None,
    learner: Filter | None = None,
    *,
    test: Any = None,
    test_covariance: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    noise: float | None = None,
    intercept: bool | None = None,
    standardize: bool = False,
    cutoff: float = CUTOFF,
) -> Decomposition:
    """Split the error of one fit over the singular modes of its design.

    Parameters
    ----------
    X : array or DataFrame of shape (n, d)
        The training rows. A DataFrame is encoded as in `measure`.
    y : array of shape (n,), optional
        Their targets. With `beta` they may be left out, and the result then has only means.
    learner : MinNorm, Ridge, GradientDescent, GradientFlow or PCR, default MinNorm()
        With one number for its parameter.
    test : X_test or a tuple (X_test, y_test), optional
        The test points.
    test_covariance : array of shape (d,) or (d, d), optional
        In place of `test`: the second moments ``E[x x']`` of a test point, by default the
        identity. Its d principal axes then serve as the test points.
    beta, noise : array of shape (d,) and float, optional
        The truth, ``y = X @ beta + e``, and the standard deviation of e. Without them a fit to all
        the rows that have targets stands in, and the result says so.
    intercept : bool, optional
        Whether to fit one. By default, only if the truth is unknown.
    standardize : bool, default False
        Whether to give the training columns zero mean and unit variance. Not with `beta`.
    cutoff : float, default 0.5
        A mode is weak if the training rows spread along it by less than this share of what the
        test points do: ``s < cutoff * sqrt(n v'Tv)``.

    Returns
    -------
    Decomposition

    Examples
    --------
    >>> X = [[1, 2, 0, -1], [0, 1, 1, 2], [1, 3, 1, 1]]
    >>> parts = decompose(X, beta=[1, -1, 2, 0.5], noise=0.5, test_covariance=[1, 2, 3, 4])
    >>> round(parts.bias, 4), round(parts.variance, 4)
    (11.9792, 0.1759)
    """
    learner = checked_filter(learner)
    intercept = beta is None if intercept is None else intercept
    _check_combination(y, test, test_covariance, beta, noise, intercept, standardize)
    X_test, y_test = test if isinstance(test, tuple) and len(test) == 2 else (test, None)
    columns = Columns.of(X)
    others = None if X_test is None else columns.like(X_test)
    encoder = columns.learn(
        standardize=standardize, expects_gaps=bool(others and others.has_missing)
    )
    rows = encoder.matrix(columns)
    points = None if others is None else encoder.matrix(others)
    targets = None if y is None else one_target(y, len(rows), "y")
    tested = None if y_test is None or points is None else one_target(y_test, len(points), "y_test")
    if beta is not None:
        truth = Truth(_checked_beta(beta, columns.width), checked_level("noise", noise) ** 2)
    elif tested is None or points is None:
        truth = _reference([rows], [targets], intercept)
    else:
        truth = _reference([rows, points], [targets, tested], intercept)
    moments = _checked_moments(test_covariance, columns.width) if points is None else None
    parts = split_error(
        (rows, targets), (points, tested), truth, learner, intercept, cutoff, moments
    )
    return replace(parts, notes=(*columns.notes, *parts.notes))


def split_error(
    train: tuple[Floats, Floats | None],
    test: tuple[Floats | None, Floats | None],
    truth: Truth,
    learner: Filter,
    intercept: bool,
    cutoff: float,
    moments: Floats | None = None,
) -> Decomposition:
    """`decompose` for checked arrays. With no test points, `moments` describe them."""
    (X, y), (X_test, y_test), n = train, test, train[0].shape[0]
    design = Design.of(X, intercept)
    svd = thin_svd(design)
    gains, shortfalls = learner.gains(svd.s**2, n)
    signal = svd.V.T @ truth.beta
    # At full rank the difference would be rounding error, and not zero.
    unseen = truth.beta - svd.V @ signal if len(signal) < X.shape[1] else np.zeros(X.shape[1])
    basis = np.column_stack([svd.V, unseen])
    along = _axes_along(moments, basis) if X_test is None else design.predict(X_test, basis)
    residuals = None if y is None else truth.residuals(X, y)
    tested = None if X_test is None or y_test is None else truth.residuals(X_test, y_test)
    level = float(residuals.mean()) if intercept and residuals is not None else 0.0
    spread = np.sqrt(n * np.mean(along[:, :-1] ** 2, axis=0))
    return Decomposition(
        n=n, intercept=intercept, singular_values=svd.s, directions=svd.V,
        gains=gains[0], shortfalls=shortfalls[0], signal=signal, unseen_signal=unseen,
        noise=truth.noise, mode_noise=np.full(len(signal), truth.noise),
        residuals=None if residuals is None else _along_modes(svd, residuals),
        mean_residual=level, test_along=along[:, :-1], test_unseen=along[:, -1],
        test_residuals=tested,
        weak=svd.s < checked_level("cutoff", cutoff) * spread,
        is_reference=truth.note is not None,
        notes=tuple(_notes(truth, isotropic=X_test is None and moments is None)),
    )  # fmt: skip


def _reference(rows: list[Floats], targets: list[Any], intercept: bool) -> Truth:
    return reference_fit(Dataset(np.vstack(rows), np.concatenate(targets)[:, None]), intercept)


def _along_modes(svd: Svd, vector: Floats) -> Floats:
    return svd.project(svd.design.centering.reduce(vector[:, None])[0])[:, 0]


def checked_filter(learner: object) -> Filter:
    """The learner, if it is a spectral filter with one number for its parameter."""
    learner = MinNorm() if learner is None else learner
    if not isinstance(learner, Filter) or learner.is_swept or isinstance(learner.setting, str):
        raise ValueError(
            "learner must be MinNorm(), or Ridge, GradientDescent, GradientFlow or PCR with one "
            f"number, as in Ridge(1.0), not {learner!r}."
        )
    return learner


def one_target(y: pd.Series | ArrayLike, rows: int, name: str) -> Floats:
    """`y` as a vector with a number for each of the `rows`."""
    target = Target.of(y, name)
    if (values := target.encode(y, name)).shape != (rows, 1):
        found = f"shape {values.shape}" if target.classes is None else "class labels"
        raise ValueError(f"{name} must hold one number for each of {rows} rows, but has {found}.")
    return values[:, 0]


def _check_combination(
    y: object,
    test: object,
    test_covariance: object,
    beta: object,
    noise: object,
    intercept: bool,
    standardize: bool,
) -> None:
    if (beta is None) != (noise is None):
        raise ValueError("Give both beta and noise, or neither to have a reference fit stand in.")
    if beta is None and y is None:
        raise ValueError("Give the targets y, or the truth as beta and noise.")
    if beta is not None and standardize:
        raise ValueError("beta is in the units of X as given: leave out standardize.")
    if test is not None and test_covariance is not None:
        raise ValueError("Give test or test_covariance, not both.")
    if intercept and test is None:
        raise ValueError(
            "With an intercept the error depends on where the test points lie: give them as "
            "test=(X_test, y_test), or pass intercept=False."
        )


def _checked_beta(beta: ArrayLike, d: int) -> Floats:
    coefficients = checked_array("beta", beta)
    if len(coefficients) != d:
        raise ValueError(
            f"beta has {len(coefficients)} entries and X {d} columns; they must agree."
        )
    return coefficients


def _checked_moments(given: ArrayLike | None, d: int) -> Floats | None:
    if given is None:
        return None
    moments = checked_array("test_covariance", given, (1, 2))
    if moments.shape not in ((d,), (d, d)):
        raise ValueError(f"test_covariance has shape {moments.shape}, not ({d},) or ({d}, {d}).")
    Latent(np.ones(d), noise=0.0, test_covariance=moments)  # refuses what is no covariance
    return moments


def _axes_along(moments: Floats | None, basis: Floats) -> Floats:
    """The principal axes of `moments`, scaled to have those moments, in the given basis."""
    d = len(basis)
    if moments is None:
        return np.sqrt(d) * basis
    if moments.ndim == 2:
        moments, axes = np.linalg.eigh(moments)
        basis = axes.T @ basis
    return np.sqrt(d * np.maximum(moments, 0))[:, None] * basis


def _notes(truth: Truth, *, isotropic: bool) -> Iterator[str]:
    if truth.note:
        yield truth.note
    if isotropic:
        yield "No test points were given, so they are taken to have the identity as covariance."
