import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from riskcurve.tables.reader import read_frame, read_table

ROWS = [["x", "site", "y"], [1.215, "a", 1], [None, "b", 2.5], [-3, "a", 4]]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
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
