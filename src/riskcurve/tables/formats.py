"""Tell a file's format by its content, and hand it to the reader of that format."""

import bz2
import gzip
import lzma
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from riskcurve._memory import TooLarge
from riskcurve.tables import sheet as limits
from riskcurve.tables.delimited import read_delimited
from riskcurve.tables.names import first_few
from riskcurve.tables.options import Options
from riskcurve.tables.sheet import Sheet, check_bytes
from riskcurve.tables.typed import read_npz, read_parquet

_UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
# The first bytes of each kind of file.
_PARQUET = b"PAR1"
_ZIP = b"PK\x03\x04"
_XLS = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
# A compressed file is taken to unpack to at most this many times its size.
_MAX_COMPRESSION = 200
_WHOLE_ONLY = "only delimited text and Parquet can be read in chunks; leave out chunk_rows="


def read_sheet(path: Path, options: Options) -> Sheet:
    """Read a file of any known format, a folder of Parquet files, a pipe, or "-"."""
    try:
        if str(path) == "-":
            copy = _standard_input(sys.stdin.buffer)
        elif not path.exists():
            raise ValueError("there is no such file")
        elif path.is_dir() or path.is_file():
            return _read(path, options)
        else:
            with path.open("rb") as pipe:
                copy = _copy(pipe)
        return _read(Path(copy.name, "table"), options)
    except (
        OSError,
        EOFError,
        BadZipFile,
        zlib.error,
        lzma.LZMAError,
        NotImplementedError,
    ) as error:
        raise ValueError(f"the file is damaged or cannot be read ({error})") from error


def _copy(stream: IO[bytes]) -> "tempfile.TemporaryDirectory[str]":
    """Save a stream in a folder that vanishes with the result, since readers go back in a file."""
    folder = tempfile.TemporaryDirectory()
    with Path(folder.name, "table").open("wb") as file:
        shutil.copyfileobj(stream, file)
    return folder


# A table that proves too large is read again in chunks, and standard input comes only once.
_standard_input = lru_cache(maxsize=1)(_copy)


def _read(path: Path, options: Options) -> Sheet:
    if path.is_dir():
        return _advising_chunks(partial(read_parquet, path), options)
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(_PARQUET):
        return _advising_chunks(partial(read_parquet, path), options)
    opener: Callable[[], IO[bytes]] = partial(_open, path)
    if unpack := next((f for magic, f in _UNPACKERS.items() if start.startswith(magic)), None):
        opener = partial(unpack, path)
    elif start.startswith((_ZIP, _XLS)):
        members = _members(path) if start.startswith(_ZIP) else {"xl/workbook.bin": size}
        size, is_workbook = sum(members.values()), bool(_WORKBOOK_PARTS & members.keys())
        if is_workbook or all(name.endswith(".npy") for name in members):
            if options.chunk_rows is not None:
                raise ValueError(_WHOLE_ONLY)
            check_bytes(size, limits.MAX_WORKBOOK_BYTES if is_workbook else None)
            if not is_workbook:
                return read_npz(path, options)
            from riskcurve.tables.workbook import read_workbook

            return read_workbook(path, options, has_merges="content.xml" not in members)
        tables = [name for name in members if options.sheet in (None, name)]
        if len(tables) != 1:
            raise ValueError(
                f"the archive holds {first_few(list(members))}; choose one with sheet="
            )
        opener, options = partial(_open_member, path, tables[0]), replace(options, sheet=None)

    def read_text(options: Options) -> Sheet:
        if options.chunk_rows is None:
            check_bytes(size)
        return read_delimited(opener, size * (_MAX_COMPRESSION if unpack else 1), options)

    return _advising_chunks(read_text, options)


def _members(path: Path) -> dict[str, int]:
    """Return the unpacked size of each file in a zip archive, less those that macOS adds."""
    with ZipFile(path) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
    if any(entry.flag_bits & 1 for entry in files):
        raise ValueError("the archive has a password")
    hidden = "__MACOSX/", ".DS_Store"
    return {e.filename: e.file_size for e in files if not any(h in e.filename for h in hidden)}


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _open_member(path: Path, name: str) -> IO[bytes]:
    with ZipFile(path) as archive:  # the file stays open until the member is closed too
        return archive.open(name)


def _advising_chunks(read: Callable[[Options], Sheet], options: Options) -> Sheet:
    """Read a format that can come in chunks, and say so if the file is too large to read whole."""
    try:
        return read(options)
    except TooLarge as error:
        if options.chunk_rows is not None or options.transpose:
            raise
        raise TooLarge(f"{error}; read it in chunks with read_tall", in_chunks=True) from None
