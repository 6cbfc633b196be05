import re
import zipfile
from datetime import time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from riskcurve.tables.reader import read_frame, read_table

ROWS = [["x", "site", "y"], [1.215, "a", 1], [None, "b", 2.5], [-3, "a", 4]]


def workbook(path, change=lambda sheet: None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(sheet)
    book.save(path / "book.xlsx")
    return path / "book.xlsx"


def check(table):
    assert list(table.X) == ["x", "site"]
    assert_array_equal(table.X["x"], [1.215, np.nan, -3])
    assert table.X["site"].cat.codes.tolist() == [0, 1, 0]
    assert table.y.tolist() == [1, 2.5, 4]


def test_the_one_sheet_with_a_table_is_read(tmp_path):
    data = [["A title"], [], *([None, *row] for row in ROWS)]
    table = read_table(workbook(tmp_path, about=[["Read me"]], data=data), target="y")
    check(table)
    assert table.lines.tolist() == [4, 5, 6]


def test_several_tables_need_a_choice(tmp_path):
    path = workbook(tmp_path, one=[["u", "y"], [1, 2], [3, 4]], two=ROWS)
    with pytest.raises(ValueError, match="'one', 'two' with sheet="):
        read_table(path, target="y")
    check(read_table(path, target="y", sheet="two"))
    check(read_table(path, target="y", sheet=3))


def test_a_spreadsheet_error_is_not_a_missing_cell(tmp_path):
    with pytest.raises(ValueError, match="row 5, column 'x' has '#DIV/0!'"):
        read_table(workbook(tmp_path, data=[*ROWS, ["#DIV/0!", "a", 1]]), target="y")


def test_numbers_typed_as_text_join_real_ones(tmp_path):
    rows = [["x", "n"], ["0,5", "1.880"], [1.215, "12"], [2.5, "7"]]
    with pytest.raises(ValueError, match=r"1880 or 1\.880"):
        read_frame(workbook(tmp_path, data=rows))
    frame = read_frame(workbook(tmp_path, data=rows), decimal=",")
    assert_array_equal(frame.data, [[0.5, 1880], [1.215, 12], [2.5, 7]])


def test_parquet(tmp_path):
    path = tmp_path / "table.parquet"
    pd.DataFrame(ROWS[1:], columns=ROWS[0], index=[5, 2, 9]).convert_dtypes().to_parquet(path)
    check(read_table(path, target="y"))


def test_npz(tmp_path):
    path, X = tmp_path / "table.npz", np.random.default_rng(0).normal(size=(5, 3))
    np.savez(path, X=X, Y=X[:, :2] + 1, seed=3)
    table = read_table(path, target="Y")
    assert_array_equal(np.c_[table.X, table.y], np.c_[X, X[:, :2] + 1])
    assert "'seed'" in table.notes[0]
    np.savez_compressed(path, X=X, y=np.array(list("ababa")), feature_names=list("uvw"))
    table = read_table(path, target="y")
    assert (list(table.X), table.y.tolist()) == (list("uvw"), list("ababa"))


def test_pickles_and_damaged_archives_are_refused(tmp_path):
    path = tmp_path / "table.npz"
    np.savez(path, y=np.array([{}, {}], object))
    with pytest.raises(ValueError, match="pickled"):
        read_frame(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(ValueError, match="damaged"):
        read_frame(path)


def merging(*ranges):
    return lambda sheet: [sheet.merge_cells(cells) for cells in ranges]


def test_merged_cells_are_read_as_they_look(tmp_path):
    rows = [
        ["Trial"],
        ["site", "Before", None, "After", None, "Outcome"],
        [None, "low", "high", "low", "high", "y"],
        *([{0: "north", 10: "south"}.get(i), i / 2, 2, 3, 4, i % 3] for i in range(20)),
    ]
    merge = merging("A1:F1", "A2:A3", "B2:C2", "D2:E2", "A4:A13", "A14:A23")
    table = read_table(workbook(tmp_path, merge, data=rows), target="y")
    assert list(table.X) == ["site", "Before low", "Before high", "After low", "After high"]
    assert table.X["site"].tolist() == ["north"] * 10 + ["south"] * 10
    assert table.lines.tolist() == list(range(4, 24))


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    def hide(sheet):
        sheet.sheet_state = "hidden"

    path = workbook(tmp_path, hide, data=ROWS, old=[["u", "y"], [1, 2], [3, 4]])
    check(read_table(path, target="y"))
    assert list(read_table(path, target="y", sheet="old").X) == ["u"]


def test_a_formatted_cell_far_away_is_no_part_of_the_table(tmp_path):
    def format_far(sheet):
        sheet["Z1048576"].number_format = "0.00"

    check(read_table(workbook(tmp_path, format_far, data=ROWS), target="y"))


def test_an_error_in_xml_with_a_prefix(tmp_path):
    path = workbook(tmp_path, data=[*ROWS, ["#DIV/0!", "a", 1]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new:
        for name in old.namelist():
            xml = old.read(name)
            if "worksheets/" in name:
                xml = re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x=")
            new.writestr(name, xml)
    with pytest.raises(ValueError, match="row 5, column 'x' has '#DIV/0!'"):
        read_table(tmp_path / "new.xlsx", target="y")


def test_times_and_durations_in_a_workbook_are_hours(tmp_path):
    rows = [["at", "for", "y"], *([time(k, 30), timedelta(hours=9 * k), k] for k in range(5))]
    table = read_table(workbook(tmp_path, data=rows), target="y")
    assert_array_equal(table.X, [[k + 0.5, 9 * k] for k in range(5)])


def test_markers_in_single_precision_and_decimals(tmp_path):
    cells = ["0.1", "-99.9", "-999", "2.5"]
    columns = {"single": np.array(cells, np.float32), "decimal": list(map(Decimal, cells))}
    pd.DataFrame(columns).to_parquet(path := tmp_path / "table.parquet")
    frame = read_frame(path, missing=[-99.9, -999, "lost"]).data
    assert_array_equal(frame.T, [[first, np.nan, np.nan, 2.5] for first in (np.float32(0.1), 0.1)])


def test_a_parquet_folder_with_partitions_an_index_and_lists(tmp_path):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0], index=[5, 2, 9]).assign(tags=[[1], [], [2, 3]])
    path = tmp_path / "table"
    frame.rename_axis("__null_dask_index__").to_parquet(path, partition_cols=["site"])
    (path / "_SUCCESS").touch()
    with pytest.raises(ValueError, match="'tags' holds lists or records; name it in drop="):
        read_table(path, target="y")
    table = read_table(path, target="y", drop="tags")
    assert list(table.X) == ["x", "site"]
    assert (table.X["site"].tolist(), table.y.tolist()) == (["a", "a", "b"], [1, 4, 2.5])


def test_parquet_types(tmp_path):
    frame = pd.DataFrame({
        "level": pd.Categorical(["low", "high", None], ["low", "high"]),
        "zoned": pd.date_range("2024-01-01 01:00", periods=3, tz="Etc/GMT-1"),
        "month": pd.period_range("2024-01", periods=3, freq="M"),
        "lasting": pd.to_timedelta([12, None, 48], unit="h"),
        "flag": pd.array([True, None, False]),
    })  # fmt: skip
    frame.to_parquet(path := tmp_path / "table.parquet")
    read = read_frame(path).data
    assert read["level"].cat.codes.tolist() == [0, 1, -1]
    assert read["zoned"][0] == read["month"][0] == pd.Timestamp("2024-01-01")
    assert_array_equal(read[["lasting", "flag"]], [[0.5, 1], [np.nan, np.nan], [2, 0]])
