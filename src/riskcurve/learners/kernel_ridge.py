"""`KernelRidge`: ridge on the features of a kernel, exactly or through a few landmark rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from scipy.linalg import lapack

from riskcurve._checks import checked_count
from riskcurve._memory import require_memory
from riskcurve._random import stream
from riskcurve._types import Floats, Ints
from riskcurve.learners.base import (
    FitOptions,
    Learner,
    Predictor,
    Response,
    Setting,
    log_grid,
)
from riskcurve.learners.filters import Ridge, RidgePath
from riskcurve.learners.linear import by_fit
from riskcurve.linalg.blas import dense, matmul, require_order, solve_upper
from riskcurve.linalg.design import Centering, Design, chunks
from riskcurve.linalg.kernels import (
    Kernel,
    KernelName,
    kernel_svd,
    kernel_times,
    squared_distances,
    whitening,
)
from riskcurve.linalg.svd import thin_svd
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.equal_rows import MANY_COPIES, copies, will_recur

# An exact fit to this many rows takes about a gigabyte.
MAX_EXACT_ROWS = 6000
# A fit to more rows is approximated through this many landmarks.
DEFAULT_LANDMARKS = 2000
# The weakest penalty of a search, in units of the errors in the kernel's eigenvalues.
_LEAST_PENALTY = 30
# One decomposition costs about as much as this many Cholesky factorisations with their solves.
_FACTORS_PER_DECOMPOSITION = 6
# The usual distance between neighbours is judged on about this many rows,
_ROWS_FOR_DISTANCES = 50
# whose neighbours are sought among about this many.
_MOST_NEIGHBOURS = 20_000
# Copies are recognised by their kernel with this many rows, if the kernel is the user's own.
_ROWS_FOR_COPIES = 50


@dataclass(frozen=True)
class KernelRidge(Learner):
    """Minimise ``|y - f(X) - intercept|^2 + alpha |f|^2``, with the norm that the kernel defines.

    Parameters
    ----------
    alpha
        The penalty, a sequence of penalties, ``"best"`` (the oracle) or by default ``"auto"``.
    kernel
        For rows x and z at the bandwidth h: "gaussian" is ``exp(-|x - z|^2 / (2 h^2))``, "laplace"
        is ``exp(-|x - z| / h)``, and "polynomial" is ``(1 + x'z / h^2)^degree``. It may also be a
        function of two matrices, which has no bandwidth.
    bandwidth
        A number in the units of X, or by default ``"auto"``: tuned on the training rows.
    degree
        That of the polynomial kernel.
    n_landmarks
        With more rows than this, f is a combination of the kernels of so many rows. By default,
        fits to 6,000 rows are exact, and larger ones take 2,000 landmarks.
    """

    alpha: Setting = "auto"
    _: KW_ONLY
    kernel: KernelName | Callable[[Floats, Floats], Floats] = "gaussian"
    bandwidth: float | Literal["auto"] = "auto"
    degree: int = 3
    n_landmarks: int | None = None
    parameter: ClassVar[str] = "alpha"
    is_penalty: ClassVar[bool] = True
    has_leave_one_out: ClassVar[bool] = True
    depends_on_scale: ClassVar[bool] = True
    can_be_calibrated: ClassVar[bool] = True
    keeps_training_rows: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        kernel, bandwidth = self.kernel, self.bandwidth
        is_named = isinstance(kernel, str) and kernel in get_args(KernelName)
        if not (is_named or callable(kernel)):
            raise ValueError(
                f"kernel must be 'gaussian', 'laplace' or 'polynomial' (or for TunedKernelRidge, "
                f"'precomputed'), not {kernel!r}."
            )
        is_number = isinstance(bandwidth, Real) and 0 < float(bandwidth) < np.inf
        if not (is_number or (isinstance(bandwidth, str) and bandwidth == "auto")):
            raise ValueError(f"bandwidth must be a positive number or 'auto', not {bandwidth!r}.")
        if is_number and callable(kernel):
            raise ValueError("This kernel has no bandwidth: leave it out.")
        if checked_count(self.degree, "degree") != 3 and kernel != "polynomial":
            raise ValueError("degree applies only to kernel='polynomial': leave it out.")
        if self.n_landmarks is not None:
            checked_count(self.n_landmarks, "n_landmarks")

    def fit(self, data: Dataset[Any], options: FitOptions) -> KernelPath:
        return KernelPath(self, data, options)

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        return n * log_grid(1e-11, 1e2, per_decade=4)[1:]  # a kernel's eigenvalues add up to n

    def bandwidths(self, data: Dataset[Any]) -> Floats | None:
        if not self._tunes_bandwidth:
            return None
        typical = self._typical_bandwidth(data)
        least = typical / 4
        if self.kernel != "polynomial":  # from well below the distance between neighbours
            among = dense(data.X[:: max(len(data) // _MOST_NEIGHBOURS, 1)])
            probes = among[:: max(len(among) // _ROWS_FOR_DISTANCES, 1)]
            squares = squared_distances(probes, among, typical)  # in units of `typical`
            nearest = np.where(squares > 0, squares, 1.0).min(axis=1)
            least = typical * max(np.sqrt(np.median(nearest)), 1e-6) / 4
        # The range reaches from a quarter of the typical bandwidth, or less, to 16 times it.
        first_power = min(np.floor(np.log2(least / typical)), -2)
        return typical * 2.0 ** np.arange(first_power, 5)

    def with_bandwidth(self, bandwidth: float) -> Self:
        return replace(self, bandwidth=bandwidth)

    def landmark_count(self, n_rows: int) -> int | None:
        """How many landmarks a fit to so many rows takes; None if it is exact."""
        if self.n_landmarks is None:
            return DEFAULT_LANDMARKS if n_rows > MAX_EXACT_ROWS else None
        return self.n_landmarks if n_rows > self.n_landmarks else None

    def require_memory(self, n_rows: int) -> None:
        """Refuse a fit to so many rows if it would not fit in memory."""
        rank = self.landmark_count(n_rows) or n_rows
        require_order(rank)
        require_memory(
            {f"the rows, or give n_landmarks below {rank:,}": (4 * n_rows + 2 * rank) * rank}
        )

    def check_size(self, n_rows: int) -> None:
        if not self._can_nest_rows(n_rows):  # the nested route needs less, and checks for itself
            self.require_memory(n_rows)

    def notes(self, n_rows: int) -> list[str]:
        if (count := self.landmark_count(n_rows)) is None:
            return []
        return [
            f"Beyond {self.n_landmarks or MAX_EXACT_ROWS:,} rows, kernel ridge is a low-rank "
            f"approximation through {count:,} landmark rows. n_landmarks sets their number."
        ]

    def kernel_for(self, data: Dataset[Any]) -> Callable[[Floats, Floats], Floats]:
        """The kernel as a function. A bandwidth that has not been tuned takes a typical value."""
        if callable(self.kernel):
            return self.kernel
        bandwidth = self._typical_bandwidth(data) if self._tunes_bandwidth else self.bandwidth
        return Kernel(self.kernel, float(bandwidth), self.degree)

    def predictions_over_rows(
        self, train: Dataset[Any], X: Any, n: Ints, value: float, intercept: bool
    ) -> Iterator[tuple[Floats, Floats]]:
        """With ``L L' = K + alpha I``, the factor for the first n rows is the corner of L."""
        cost_apart = _FACTORS_PER_DECOMPOSITION * np.sum((n / n[-1]) ** 3)
        if not self._can_nest_rows(len(train)) or len(self.values) > cost_apart:
            return
        sizes = f"the largest n ({len(train):,}) or the {len(X):,} test rows"
        require_memory({sizes: 4 * len(train) * (len(train) + len(X))})
        kernel = self.kernel_for(train)
        matrix = np.array(kernel(train.X, train.X), float, order="F")
        penalties = np.full(len(train), value) if train.weights is None else value / train.weights
        diagonal = matrix.diagonal() + penalties
        np.fill_diagonal(matrix, diagonal)
        R, failed = lapack.dpotrf(matrix, overwrite_a=True)
        if failed or (np.square(R.diagonal()) < 1e-9 * diagonal).any():
            return
        between = kernel(X, train.X)
        # A row's target is taken out first, so that a large mean costs no digits.
        offset = train.y[0] if intercept else np.zeros(train.y.shape[1])
        ones_and_targets = np.hstack([np.ones((len(train), 1)), train.y - offset])
        ones, whitened = np.hsplit(solve_upper(R, ones_and_targets, transposed=True), [1])
        intercepts = np.zeros((len(n), train.y.shape[1]))
        if intercept:  # by generalised least squares on the first n rows
            intercepts = (np.cumsum(ones * whitened, axis=0) / np.cumsum(ones**2, axis=0))[n - 1]
        for part in chunks(len(n), (len(train) + len(X)) * train.y.shape[1], cells=2**21):
            is_used = np.arange(len(train)) < n[part, None]
            right_sides = (whitened - ones * intercepts[part, None]) * is_used[..., None]
            duals = solve_upper(R, right_sides.swapaxes(0, 1).reshape(len(train), -1))
            residuals, on_test = (
                values.reshape(len(values), len(is_used), -1).swapaxes(0, 1)
                for values in (duals * penalties[:, None], matmul(between, duals))
            )
            yield train.y - residuals, on_test + (intercepts[part, None] + offset)

    @property
    def _tunes_bandwidth(self) -> bool:
        return self.bandwidth == "auto" and not callable(self.kernel)

    def _can_nest_rows(self, n_rows: int) -> bool:
        """Whether the fits to all smaller numbers of rows share one kernel matrix and penalty."""
        return not (self._tunes_bandwidth or self.is_tuned or self.landmark_count(n_rows))

    def _typical_bandwidth(self, data: Dataset[Any]) -> float:
        """The root mean square length of a row: from the mean or, for polynomials, from zero."""
        X = dense(data.X)
        if self.kernel != "polynomial":
            X = X - X[0]
            X -= np.average(X, axis=0, weights=data.weights)
        unit = np.abs(X).max(initial=0) or 1.0
        squares = np.square(X / unit).sum(axis=1)
        return float(unit * np.sqrt(np.average(squares, weights=data.weights))) or 1.0


class KernelPath(RidgePath):
    """Ridge on a kernel's features, at every penalty, from one decomposition.

    The coefficients of an exact fit are the weights of the training rows' kernels. Those of an
    approximate one belong to its features, until `duals` turns them into such weights.

    Attributes
    ----------
    centres
        The rows whose kernels make up the fit: all of them, or the landmarks.
    """

    def __init__(self, learner: KernelRidge, data: Dataset[Any], options: FitOptions) -> None:
        learner.require_memory(len(data))
        self.kernel, count = learner.kernel_for(data), learner.landmark_count(len(data))
        self._kernel_ridge, self._whitening = learner, None
        if count is None:
            self.centres: Any = dense(data.X)
            centering = Centering(len(data), options.intercept, data.weights)
            svd, self._noise = kernel_svd(self.kernel(self.centres, self.centres), centering)
        else:
            landmarks = np.sort(stream(options.seed).choice(len(data), count, replace=False))
            self.centres = dense(data.X[landmarks])
            self._whitening, self._noise = whitening(self.kernel(self.centres, self.centres)), 0.0
            features = kernel_times(self.kernel, data.X, self.centres, self._whitening)
            svd = thin_svd(Design.of(features, options.intercept, data.weights))
        super().__init__(Ridge(learner.alpha), data, options, svd=svd)

    @property
    def has_threshold(self) -> bool:
        return False

    @property
    def bends_to_single_rows(self) -> bool:
        return True

    def candidates(self) -> Floats:
        least, top = self.svd.min_eigenvalue, self.svd.max_eigenvalue
        weakest = max(1e-3 * least, min(_LEAST_PENALTY * self._noise, 1e-2 * top))
        grid = log_grid(weakest, 1e4 * top, per_decade=2)
        # The grid goes one step further down in place of zero, which would invert rounding errors.
        grid[0] = grid[1] ** 2 / grid[2]
        return grid

    def rows_to_keep_together(self) -> Ints | None:
        # A precomputed kernel's rows are equal where the rows that it stands for are.
        X = self.data.X
        if not isinstance(self.kernel, Kernel):
            X = self.kernel(X, self.centres[:_ROWS_FOR_COPIES])
        codes = copies(X, self.data.y)
        if codes is None or will_recur(codes) or codes.max() + 1 > (1 - MANY_COPIES) * len(codes):
            return None
        return codes

    def slopes_of_modes(self, weights: Floats) -> Floats:
        if self._whitening is not None:
            return self.svd.combine(weights)
        duals = matmul(self.svd.U, weights / self.svd.s[:, None])
        return duals * self.design.centering.roots[:, None]

    def duals(self, slopes: Floats) -> Floats:
        """The weight of each centre's kernel that these coefficients stand for."""
        return slopes if self._whitening is None else matmul(self._whitening, slopes)

    def centred_predictions(self, X: Any, slopes: Floats) -> Floats:
        predictions = kernel_times(self.kernel, X, self.centres, self.duals(slopes))
        return predictions - self.design.mean @ slopes

    def predictor(self, X: Any, n_fits: int = 1, response: Response = "values") -> Predictor:
        return self._predictor_by_slopes(X)

    def fold_predictor(self, data: Dataset[Any], train: Ints, test: Ints) -> Predictor:
        if not self.options.low_memory:
            return super().fold_predictor(data, train, test)
        # The test rows' scores along the modes stand in for the fold's rows and their features.
        fold = self.refitted(data.take(train))
        scores = fold.centred_predictions(data.X[test], fold.slopes_of_modes(np.eye(fold.rank)))
        weights, y_mean = fold.mode_weights(), fold.y_mean
        return lambda values: by_fit(matmul(scores, weights(values)), y_mean)

    def fixed_at(self, value: Floats) -> Callable[[Any, Response], Floats]:
        slopes, intercepts = self.coefficients(value)
        kernel, centres, duals = self.kernel, self.centres, self.duals(slopes)
        return lambda X, response: kernel_times(kernel, X, centres, duals) + intercepts

    def compact_data(self) -> Dataset[Any]:
        return self.data

    def refitted(self, data: Dataset[Any], options: FitOptions | None = None) -> KernelPath:
        return KernelPath(self._kernel_ridge, data, options or self.options)

    def _feature_sums(self) -> tuple[Floats, Floats]:
        svd, centering = self.svd, self.design.centering
        along_modes = svd.s * (centering.roots / np.sqrt(centering.total) @ svd.U)
        return np.atleast_1d(np.linalg.norm(along_modes)), np.square(svd.s).sum()[None]
