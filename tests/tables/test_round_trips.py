"""Random tables, written in every supported form, come back as they were."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskcurve.tables import delimited
from riskcurve.tables.reader import read_table
from riskcurve.tables.tall import read_tall

WORDS = ["clay", "fine sand", "a,b", "a;b", 'say "so"', "two\nlines", "größe", "it's", "x|y", "#3b"]
CELLS = {
    # Numbers near zero, with no whole ones, are never codes for missing.
    "number": st.integers(-(10**9), 10**9).map(lambda k: (2 * k + 1) / 2**28),
    "count": st.integers(0, 60).map(float),
    "word": st.sampled_from(WORDS),
    "time": st.integers(0, 10**6).map(lambda k: datetime(2001, 1, 1) + pd.Timedelta(minutes=7 * k)),
}


@st.composite
def tables(draw):
    height, columns = draw(st.integers(3, 12)), {}
    for k, kind in enumerate(draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4))):
        cells = draw(st.lists(CELLS[kind], min_size=height, max_size=height))
        if (gap := draw(st.integers(0, 2 * height))) < height:
            cells[gap] = None
        columns[f"{kind} {k}"] = cells
    target = draw(st.lists(CELLS["number"], min_size=height, max_size=height, unique=True))
    return pd.DataFrame(columns | {"y": target})


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("folder/table.csv", data)
        archive.writestr("__MACOSX/._table.csv", b"\0")
    return buffer.getvalue()


def check(path, frame, chunk_rows=None, **options):
    # Random cells may differ in every row, or sum to the last.
    options |= {"target": "y", "keep": list(frame), "keep_totals": True}
    table = read_table(path, **options)
    parts = [(table.X, table.y)]
    if chunk_rows:
        tall = read_tall(path, chunk_rows=chunk_rows, **options)
        assert (tall.notes, tall.lines.tolist()) == (table.notes, table.lines.tolist())
        parts.append((pd.concat(tall.X), tall.y))
    for X, y in parts:
        assert [*X, y.name] == list(frame)
        for name, column in X.assign(y=y).items():
            assert column.isna().tolist() == frame[name].isna().tolist()
            assert column.dropna().tolist() == frame[name].dropna().tolist()
    return table


@settings(max_examples=40)
@given(
    tables(),
    st.sampled_from([",.", ";,", "\t.", "\t,", "|.", ",,", ";."]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
    st.sampled_from([bytes, gzip.compress, bz2.compress, lzma.compress, zipped]),
    st.sampled_from(["", "NA", "?"]),
    st.sampled_from(["", "A title\n\n", "# a, comment\n"]),
    st.integers(1, 13),
)
def test_text(tmp_path_factory, frame, marks, quoting, end, encoding, pack, gap, title, chunk_rows):
    spelt = frame.map(lambda c: repr(c).replace(".", marks[1]) if isinstance(c, float) else c)
    text = (spelt if marks[1] == "," else frame).mask(frame.isna())
    text = title + text.to_csv(sep=marks[0], quoting=quoting, na_rep=gap, index=False)
    path = tmp_path_factory.mktemp("text") / "table"
    path.write_bytes(pack(text.replace("\r", "").replace("\n", end).encode(encoding)))
    check(path, frame, chunk_rows)


@settings(max_examples=40)
@given(tables(), st.sampled_from(["parquet", "folder", "xlsx", "transposed"]), st.integers(1, 13))
def test_other_forms(tmp_path_factory, frame, form, chunk_rows):
    path = tmp_path_factory.mktemp("typed") / "table"
    if form == "parquet":
        frame.to_parquet(path, row_group_size=4)
    elif form == "folder":
        path.mkdir()
        for k, part in ((2, frame[:2]), (10, frame[2:])):
            part.to_parquet(path / f"part.{k}.parquet", index=False)
    elif form == "xlsx":
        frame = frame.round(
            dict.fromkeys(frame.select_dtypes("number"), 9)
        )  # Excel keeps 15 digits
        frame.to_excel(path := path.with_suffix(".xlsx"), index=False)
    else:
        frame.T.to_csv(path)
    is_whole = form in ("xlsx", "transposed")
    check(path, frame, None if is_whole else chunk_rows, transpose=form == "transposed")


@pytest.mark.parametrize("block", [1, 50])
def test_a_block_may_end_anywhere(tmp_path, monkeypatch, block):
    monkeypatch.setattr(delimited, "_BLOCK", block)
    words = np.resize(WORDS, 150)
    late = [None] * 140 + list(words[:10])
    frame = pd.DataFrame({"s": words, "late": late, "y": np.arange(150) / 7})
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    heights = 1 + frame[["s", "late"]].eq("two\nlines").sum(axis=1)
    assert check(path, frame, 64).lines.tolist() == (2 + heights.cumsum() - heights).tolist()
