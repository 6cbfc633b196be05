"""DataFrames of any library that narwhals knows, such as pandas, Polars and Arrow."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from riskcurve._types import Rows

_NEED_NO_CONVERSION = (np.ndarray, pd.DataFrame, pd.Series, list, tuple)


def is_frame(data: Any) -> bool:
    """Whether `data` is a DataFrame that is held in memory."""
    if isinstance(data, _NEED_NO_CONVERSION):
        return isinstance(data, pd.DataFrame)
    import narwhals as nw

    return isinstance(nw.from_native(data, pass_through=True), nw.DataFrame)


def collected(data: Any) -> Any:
    """A lazy DataFrame in memory. Anything else is returned as is."""
    if data is None or isinstance(data, _NEED_NO_CONVERSION):
        return data
    import narwhals as nw

    found = nw.from_native(data, pass_through=True)
    return found.collect().to_native() if isinstance(found, nw.LazyFrame) else data


def as_pandas(data: Any) -> Any:
    """Another library's DataFrame or Series as that of pandas. Anything else is returned as is."""
    if isinstance(data, _NEED_NO_CONVERSION):
        return data
    import narwhals as nw

    found = nw.from_native(collected(data), allow_series=True, pass_through=True)
    if isinstance(found, nw.DataFrame):
        # Column by column, since a library's own to_pandas may need pyarrow.
        return pd.DataFrame({name: _series(found.get_column(name)) for name in found.columns})
    return _series(found) if isinstance(found, nw.Series) else data


def require_same_columns(
    ours: Iterable[Hashable],
    theirs: Iterable[Hashable],
    name: str,
    ignored: Iterable[Hashable] = (),
) -> None:
    """Refuse a frame called `name` whose columns are not `ours`, in some order."""
    wanted, found = pd.Index(list(ours)), pd.Index(list(theirs))
    lacking = wanted.difference(found, sort=False).tolist()
    extra = [label for label in found.difference(wanted, sort=False) if label not in ignored]
    if lacking or extra:
        fault = f"lacks {lacking[:5]}" if lacking else f"also has {extra[:5]}"
        raise ValueError(f"{name} must have the same columns as X, but it {fault}")


def _series(column: Any) -> pd.Series:
    import narwhals as nw

    if column.dtype not in (nw.Categorical, nw.Enum):
        cells = column.to_list() if column.dtype.is_nested() else column.to_numpy()
        series = pd.Series(cells, name=column.name or None)
        zone = getattr(column.dtype, "time_zone", None)  # NumPy's times are all in UTC
        return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series
    levels = column.dtype.categories if column.dtype == nw.Enum else None
    return pd.Series(pd.Categorical(column.to_list(), levels), name=column.name or None)


@dataclass(frozen=True, eq=False)
class UnencodedFrame:
    """A user's DataFrame, for a learner that takes it as it is. Indexing selects rows."""

    native: Any

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns."""
        return self.native.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return as_pandas(self.native).to_numpy(dtype)

    def __getitem__(self, rows: Rows) -> Self:
        if isinstance(self.native, pd.DataFrame):
            return type(self)(self.native.iloc[rows])
        import narwhals as nw

        return type(self)(nw.from_native(self.native, eager_only=True)[rows].to_native())

    def like(self, X: Any) -> Self:
        """Other rows, with their columns in this frame's order."""
        if isinstance(self.native, pd.DataFrame):
            other = as_pandas(X)
            require_same_columns(self.native.columns, other.columns, "X_test")
            return type(self)(other[self.native.columns])
        import narwhals as nw

        names, other = nw.from_native(self.native).columns, nw.from_native(collected(X))
        require_same_columns(names, other.columns, "X_test")
        return type(self)(other.select(names).to_native())
