"""Tell a file's format by its content, and read the typed ones: Parquet and npz."""

import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from riskcurve._memory import TooLarge
from riskcurve.tables.delimited import read_delimited
from riskcurve.tables.names import Finder
from riskcurve.tables.parsing import plain_columns
from riskcurve.tables.sheet import Options, Sheet, check_bytes, check_room, check_size, some
from riskcurve.tables.stores import InMemory

_FOR_TEXT = "header", "skip", "delimiter", "encoding", "sheet"
_ARCHIVE = b"PK\x03\x04"
_NO_ROWS = "the file has no rows of data"
_NAME_ARRAYS = "feature_names", "columns", "names"


def read_sheet(path: Path, options: Options) -> Sheet:
    """Read a file of any known format."""
    magic = b""
    try:
        if path.is_dir():
            raise ValueError("this is a folder; name a file in it")
        if not path.is_file():
            pipe = "this is a pipe or device; save the table to a file"
            raise ValueError(pipe if path.exists() else "there is no such file")
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            return _read_parquet(path, options)
        if magic == _ARCHIVE:
            return _read_archive(path, options)
        if magic == b"\xd0\xcf\x11\xe0":
            raise ValueError("this is an xls or a password-protected workbook; save it as xlsx")
        return read_delimited(path, options)
    except (OSError, EOFError, BadZipFile, zlib.error) as error:
        raise ValueError(f"the file is damaged or cannot be read ({error})") from error
    except TooLarge as error:
        in_chunks = magic != _ARCHIVE and options.chunk_rows is None
        advice = "read it in chunks with read_tall" if in_chunks else "pass arrays"
        raise TooLarge(f"{error}; save a part of it, or {advice}", in_chunks) from None


def _read_archive(path: Path, options: Options) -> Sheet:
    if options.chunk_rows is not None:
        raise ValueError("only delimited text and Parquet can be read in chunks; save it as one")
    with ZipFile(path) as archive:
        if "xl/workbook.xml" in archive.namelist():
            from riskcurve.tables.workbook import read_workbook

            return read_workbook(path, archive, options)
        if not all(name.endswith(".npy") for name in archive.namelist()):
            raise ValueError("this archive is neither xlsx nor npz; unpack it, or save it as CSV")
        check_bytes(sum(entry.file_size for entry in archive.infolist()))
    return _read_npz(path, options)


def _read_parquet(path: Path, options: Options) -> Sheet:
    options.refuse("a Parquet file", *_FOR_TEXT)
    try:
        from pyarrow import ArrowException, parquet
    except ImportError as error:
        raise ValueError("reading Parquet needs pyarrow: pip install pyarrow") from error
    try:
        if options.chunk_rows is not None:
            with parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
                return _parquet_in_chunks(file, options)
        with parquet.ParquetFile(path) as file:
            check_room(file.metadata.num_rows, file.metadata.num_columns)
            return _from_frame(*_with_index(file.read().to_pandas()))
    except ArrowException as error:
        raise ValueError(f"the Parquet file is damaged ({error})") from error


def _with_index(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Make a named index the first columns; return the frame and any note."""
    if any(frame.index.names):
        return frame.reset_index(allow_duplicates=True), []
    is_stored = not isinstance(frame.index, pd.RangeIndex)
    return frame, ["Left out the index, which has no name."] * is_stored


def _parquet_in_chunks(file: Any, options: Options) -> Sheet:
    """Read the columns of numbers in batches, and the others whole."""
    schema, height = file.schema_arrow, file.metadata.num_rows
    if not height:
        raise ValueError(_NO_ROWS)
    head, index = (
        schema.empty_table().to_pandas(),
        (schema.pandas_metadata or {}).get("index_columns", []),
    )
    fields = np.array([name for name in schema.names if name not in index], object)
    Finder(_names(head))  # refuses a name that occurs twice, which could not select a column
    in_bulk = plain_columns(head) & (head.dtypes != np.bool_).to_numpy()
    check_size(height, (~in_bulk).sum() + 1)
    rest, notes = _with_index(
        file.read(list(fields[~in_bulk]), use_pandas_metadata=True).to_pandas()
    )
    lead = rest.shape[1] - (~in_bulk).sum()
    names = _names(rest)[:lead] + _names(head)
    numbers = options.store(len(names))
    for batch in file.iter_batches(options.rows_at_once(len(names)), columns=list(fields[in_bulk])):
        block = np.full((batch.num_rows, len(names)), np.nan, order="F")
        for j, column in zip(lead + np.flatnonzero(in_bulk), batch.columns, strict=True):
            block[:, j] = column.to_numpy(zero_copy_only=False)
        numbers.append(block)
    numbers.finish()
    others, places = {}, [*range(lead), *(lead + np.flatnonzero(~in_bulk)).tolist()]
    for j, (_, column), plain in zip(places, rest.items(), plain_columns(rest), strict=True):
        if plain:
            numbers.put(j, column.to_numpy(np.float64))
        else:
            others[j] = column.reset_index(drop=True)
    return Sheet(names, numbers, others, np.arange(1, height + 1), "row", notes=notes)


def _read_npz(path: Path, options: Options) -> Sheet:
    options.refuse("an npz file", *_FOR_TEXT)
    with np.load(path, allow_pickle=False) as file:
        try:
            arrays: dict[str, NDArray[Any]] = dict(file)
        except ValueError as error:
            raise ValueError(
                f"an array cannot be read ({error}); pickled objects never are, so save text "
                "with dtype=str"
            ) from error
    largest = max(arrays, key=lambda name: (arrays[name].ndim == 2, arrays[name].size))
    shape = arrays[largest].shape
    labels = next((k for k in _NAME_ARRAYS if k in arrays and arrays[k].shape == shape[1:]), None)
    names = {largest: arrays.pop(labels).astype(str).tolist()} if labels and shape[1:] else {}
    fitting = {k: a for k, a in arrays.items() if a.ndim in (1, 2) and a.shape[:1] == shape[:1]}
    if largest not in fitting:
        raise ValueError(f"the array {largest!r} has shape {shape}; reshape it to rows by columns")
    check_size(shape[0], sum(array[:1].size for array in fitting.values()))
    frames = [_array_frame(name, array, names.get(name)) for name, array in fitting.items()]
    unfit = [name for name in arrays if name not in fitting]
    notes = [f"Left out arrays that are not {shape[0]:,} rows of cells: {some(unfit)}."]
    return _from_frame(pd.concat(frames, axis=1), notes if unfit else [])


def _array_frame(name: str, array: NDArray[Any], names: list[str] | None) -> pd.DataFrame:
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim == 1 or array.shape[1] == 1:
        names = names or [name]
    array = array.astype(
        str if array.dtype.kind == "S" else array.dtype.newbyteorder("="), copy=False
    )
    names = names or [f"{name}[{j}]" for j in range(array.shape[1])]
    return pd.DataFrame(array, columns=names, copy=False)


def _from_frame(frame: pd.DataFrame, notes: list[str]) -> Sheet:
    if frame.empty:
        raise ValueError(_NO_ROWS)
    frame = frame.reset_index(drop=True)
    plain = plain_columns(frame)
    numbers = np.full(frame.shape, np.nan)
    numbers[:, plain] = frame.loc[:, plain].to_numpy(np.float64)
    others = {int(j): frame.iloc[:, j] for j in np.flatnonzero(~plain)}
    lines = np.arange(1, len(frame) + 1)
    return Sheet(_names(frame), InMemory(numbers), others, lines, "row", notes=notes)


def _names(frame: pd.DataFrame) -> list[str]:
    return [" ".join(str(name).split()) for name in frame.columns]
