"""Read the formats whose columns have types: Parquet and npz."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from riskcurve.tables.names import first_few, positions
from riskcurve.tables.options import Options
from riskcurve.tables.sheet import Sheet, check_room, check_size, new_store, rows_at_once

_TEXT_OPTIONS = "header", "delimiter", "quote", "encoding", "sheet", "pad_rows"
_NO_ROWS = "the file has no rows of data"
# An npz file may name the columns of its matrix in an array called one of these.
_NAME_ARRAYS = "feature_names", "columns", "names"
# For some kinds of NumPy dtype, the one to convert to before Arrow is given the array.
_ARROW_READS = {"S": "U", "M": "datetime64[us]", "m": "timedelta64[us]"}
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def read_parquet(path: Path, options: Options) -> Sheet:
    """Read a Parquet file, or a folder of them as Dask, Spark and Arrow write it."""
    from pyarrow import dataset

    options.refuse("a Parquet file", *_TEXT_OPTIONS)
    try:
        files = dataset.dataset(path, format="parquet", partitioning="hive")
        if not files.files:
            raise ValueError("this folder holds no Parquet files; name a file")
        height = files.count_rows()
        if options.chunk_rows is None:
            check_room(height, len(files.schema))
        # The index that pandas stored comes first if it has a name.
        index = (files.schema.pandas_metadata or {}).get("index_columns", [])
        fields = files.schema.names
        order = sorted(range(len(fields)), key=lambda j: fields[j] not in index)
        order = [j for j in order if not _UNNAMED_INDEX.fullmatch(fields[j])]
        # pandas stores a RangeIndex as its bounds alone.
        ranges = {
            found["name"]: np.arange(found["start"], found["stop"], found["step"])
            for found in index
            if isinstance(found, dict) and found["name"] and len(files.files) == 1
        }
        ranges = {name: values for name, values in ranges.items() if len(values) == height}

        def batches() -> Iterator[list[Any]]:
            done = 0
            for columns in _parquet_batches(files, rows_at_once(len(fields), options.chunk_rows)):
                rows = slice(done, done + len(columns[0]))
                done = rows.stop
                yield [*(pa.array(r[rows]) for r in ranges.values()), *(columns[j] for j in order)]

        sheet = _sheet([*ranges, *(fields[j] for j in order)], batches(), options)
    except pa.ArrowException as error:
        what = "this folder holds more than Parquet" if path.is_dir() else "the file is damaged"
        raise ValueError(f"{what} ({error})") from error
    if len(order) < len(fields):
        sheet.notes.append("Left out the index, which has no name.")
    return sheet


def _parquet_batches(files: Any, n_rows: int) -> Iterator[list[Any]]:
    """Yield the columns of each batch of rows. Arrow's scanner would read far ahead of us."""
    from pyarrow import dataset, parquet

    def natural(part: Any) -> str:  # part.2 comes before part.10
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), part.path)

    for part in sorted(files.get_fragments(), key=natural):
        keys = dataset.get_partition_keys(part.partition_expression)
        with parquet.ParquetFile(part.path, buffer_size=1 << 16, pre_buffer=False) as file:
            for batch in file.iter_batches(n_rows):
                if batch.schema.equals(files.schema):
                    yield batch.columns
                    continue
                found = dict(zip(batch.schema.names, batch.columns, strict=True))
                yield [
                    found[f.name].cast(f.type)
                    if f.name in found
                    else pa.repeat(pa.scalar(keys.get(f.name), f.type), len(batch))
                    for f in files.schema
                ]


def read_npz(path: Path, options: Options) -> Sheet:
    """Read the arrays that have as many rows as the largest."""
    options.refuse("an npz file", *_TEXT_OPTIONS)
    with np.load(path, allow_pickle=False) as file:
        try:
            arrays: dict[str, NDArray[Any]] = dict(file)
        except ValueError as error:
            raise ValueError(
                f"an array cannot be read ({error}); pickled objects never are, so save text "
                "with dtype=str"
            ) from error
    if options.transpose:
        arrays = {name: array.T for name, array in arrays.items()}
    largest = max(arrays, key=lambda name: (arrays[name].ndim == 2, arrays[name].size))
    shape = arrays[largest].shape
    labels = next((k for k in _NAME_ARRAYS if k in arrays and arrays[k].shape == shape[1:]), None)
    given = {largest: arrays.pop(labels).astype(str).tolist()} if labels and shape[1:] else {}
    fitting = {k: a for k, a in arrays.items() if a.ndim in (1, 2) and a.shape[:1] == shape[:1]}
    if largest not in fitting:
        raise ValueError(f"the array {largest!r} has shape {shape}; reshape it to rows by columns")
    check_size(shape[0], sum(array[:1].size for array in fitting.values()))
    names, columns = list[str](), []
    for name, array in fitting.items():
        parts = [array[k] for k in array.dtype.names or ()] or list(np.atleast_2d(array.T))
        numbered = [f"{name}[{j}]" for j in range(len(parts))] if len(parts) > 1 else [name]
        names += given.get(name) or array.dtype.names or numbered
        columns += parts
    sheet = _sheet(names, [columns], replace(options, transpose=False))
    if unfit := [name for name in arrays if name not in fitting]:
        sheet.notes.append(
            f"Left out arrays that are not {shape[0]:,} rows of cells: {first_few(unfit)}."
        )
    return sheet


def _sheet(names: list[str], batches: Iterable[list[Any]], options: Options) -> Sheet:
    """Gather batches of columns, each an array of Arrow or NumPy."""
    names = [" ".join(str(name).split()) for name in names]
    if options.transpose:
        from riskcurve.tables.workbook import read_grid

        columns = (zip(*(column.to_pylist() for column in batch), strict=True) for batch in batches)
        return read_grid([names, *(list(row) for rows in columns for row in rows)], options)
    store, height = new_store(len(names), options.chunk_rows), 0
    as_text, others = positions(options.as_text, names), dict[int, list[Any]]()
    for batch in batches:
        block = np.full((len(batch[0]), len(names)), np.nan, order="F")
        for j, column in enumerate(batch):
            if isinstance(column, np.ndarray):
                if column.dtype.kind in "biuf" and j not in as_text:
                    block[:, j] = column
                    continue
                kind = _ARROW_READS.get(column.dtype.kind, column.dtype.newbyteorder("="))
                column = pa.array(column.astype(kind))
            if pa.types.is_decimal(column.type) and j not in as_text:
                # By way of text, since a direct cast does not give the nearest float.
                column = column.cast(pa.string()).cast(pa.float64())
            if j not in as_text and _is_number(column.type):
                block[:, j] = column.to_numpy(zero_copy_only=False)
            else:
                others.setdefault(j, []).append(_as_text(column))
        store.append(block)
        height += len(block)
        check_size(height, len(others) + 1)
    lines = np.arange(1, height + 1)
    if (skipped := np.isin(lines, options.skip)).all():
        raise ValueError(_NO_ROWS)
    cells = {j: pa.chunked_array(parts) for j, parts in others.items()}
    sheet = Sheet(names, store, cells, lines, "row")
    if options.skip:
        sheet.leave_out(skipped)
    return sheet


def _is_number(kind: Any) -> bool:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null
    return any(test(kind) for test in tests)


def _as_text(column: Any) -> Any:
    """Spell a column as a text file would, unless it holds dates, levels, lists or bytes."""
    kind = column.type
    is_dated = pa.types.is_temporal(kind) and not pa.types.is_time(kind)
    is_special = pa.types.is_dictionary(kind) or isinstance(kind, pa.BaseExtensionType)
    is_special |= pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind)
    if pa.types.is_nested(kind) or is_special or is_dated:
        return column
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
