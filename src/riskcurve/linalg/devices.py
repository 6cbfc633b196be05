"""Matrices that live on a device, such as PyTorch tensors, reached through the array API.

The products that involve all of X are made on its device. Their results are small, or are needed
by a factorisation, and come to the host as NumPy arrays.
"""

from functools import cached_property
from typing import Any, Self

import array_api_compat as compat
import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.linalg.design import Centering, Design


def is_on_device(array: object) -> bool:
    """Whether this is an array of a library other than NumPy that follows the array API."""
    is_foreign = hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray)
    # JAX makes no doubles unless it is configured to, and converts itself to NumPy.
    return is_foreign and compat.is_array_api_obj(array) and not compat.is_jax_array(array)


def as_floats(array: Any) -> Any:
    """A device's array in single or double precision, detached from any gradients."""
    array = array.detach() if compat.is_torch_array(array) else array
    xp = namespace(array)
    if xp.isdtype(array.dtype, "complex floating"):
        raise ValueError("Complex data not supported.")
    if compat.is_torch_array(array) and array.layout != xp.strided:
        raise ValueError("A sparse tensor cannot be fitted: give a SciPy sparse matrix.")
    is_narrow = xp.isdtype(array.dtype, "real floating") and xp.finfo(array.dtype).bits <= 32
    return xp.astype(
        array, xp.float32 if is_narrow or not has_doubles(array) else xp.float64, copy=False
    )


def has_doubles(array: Any) -> bool:
    """Whether the array's device has double precision."""
    return "float64" in namespace(array).__array_namespace_info__().dtypes(device=array.device)


def namespace(array: Any) -> Any:
    """The array API's functions for this array."""
    return np if isinstance(array, np.ndarray) else compat.array_namespace(array)


def unwrapped(matrix: Any) -> Any:
    """The array within a `DeviceMatrix`. Anything else is returned as it is."""
    return matrix.array if isinstance(matrix, DeviceMatrix) else matrix


def to_host(array: Any) -> Any:
    """A device's array as a NumPy array. Anything else is returned as it is."""
    array = unwrapped(array)
    if not is_on_device(array):
        return array
    if namespace(array).isdtype(array.dtype, "real floating"):
        array = as_floats(array)
    can_move = compat.is_torch_array(array) or compat.is_cupy_array(array)
    return np.from_dlpack(compat.to_device(array, "cpu") if can_move else array)


def placed_like(values: Any, model: Any) -> Any:
    """Numbers in the library, on the device and in the precision of `model`."""
    xp, values = namespace(model), unwrapped(values)
    if not (is_on_device(values) and namespace(values) is xp):
        values = np.asarray(to_host(values))
        if xp is np:
            return values.astype(model.dtype, copy=False)
        # Some libraries refuse an array that is read-only, or that runs backwards.
        values = np.array(
            values, np.float32 if model.dtype == xp.float32 else np.float64, order="C"
        )
    return xp.asarray(values, dtype=model.dtype, device=model.device)


def take(array: Any, places: Ints, axis: int = 0) -> Any:
    """Some rows, or columns, of an array of any library."""
    xp = namespace(array)
    if xp is not np:
        places = xp.asarray(places.tolist(), device=array.device)
    return xp.take(array, places, axis=axis)


class DeviceMatrix:
    """A matrix on a device, with the few operations by which a `Dataset` holds it."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape = array, tuple(array.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(take(self.array, rows))

    def design(self, intercept: bool, weights: Floats | None) -> Design:
        """The reduced rows, as `Design.of` gives them for a matrix on the host."""
        return DeviceDesign(self, Centering(len(self), intercept, weights))


class DeviceDesign(Design):
    """A design whose products are made on a device, in double precision.

    `X` and `matrix` are copies on the host. They are made only if the Gram matrix leaves the rank
    or a leverage in doubt, since only LAPACK can settle that.
    """

    def __init__(self, given: DeviceMatrix, centering: Centering) -> None:
        self._given, self._xp, self.centering = given, namespace(given.array), centering
        self.shape = (centering.n_reduced, given.shape[1])
        rows = self._in_double(given)
        self.mean = np.zeros(self.shape[1])
        # The same steps as `Centering.reduce`, in the operations that every library has.
        if centering.intercept:
            first, rows = rows[:1, :], rows[1:, :] - rows[:1, :]
            offset = placed_like(centering.roots[None, 1:] ** 2 / centering.total, rows) @ rows
            rows -= offset / float(1 + centering.direction[0])
            self.mean = to_host(first + offset)[0]
        if centering.weights is not None:
            rows = rows * placed_like(centering.roots[centering.intercept :, None], rows)
        self._rows = rows

    @property
    def has_rows(self) -> bool:
        return True

    @cached_property
    def X(self) -> Floats:
        return to_host(self._given).astype(np.float64)

    @cached_property
    def matrix(self) -> Floats:  # type: ignore[override]
        return to_host(self._rows)

    @cached_property
    def squares(self) -> Floats:
        return to_host(self._xp.sum(self._rows**2, axis=0))

    def _gram(self) -> Floats:
        rows = self._rows
        return to_host(rows @ rows.T if self.is_wide else rows.T @ rows)

    def times(self, coefficients: Floats) -> Floats:
        return to_host(self._rows @ placed_like(coefficients, self._rows))

    def transposed_times(self, vectors: Floats) -> Floats:
        return to_host(self._rows.T @ placed_like(vectors, self._rows))

    def predict(self, X: Any, coefficients: Floats) -> Floats:
        centred = self._in_double(X) - placed_like(self.mean, self._rows)
        return to_host(centred @ placed_like(coefficients, centred))

    def _in_double(self, X: DeviceMatrix) -> Any:
        return self._xp.astype(X.array, self._xp.float64, copy=False)
