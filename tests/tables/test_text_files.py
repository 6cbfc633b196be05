import bz2
import csv
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from riskcurve.tables import sheet
from riskcurve.tables.reader import read_frame, read_table

CLEAN = "a,größe,y\n0.5,1200,3.25\n-1.5,7,4.5\n2.25,35,-1\n4,2500,0.125\n1.75,9,8\n"
HEAD, *ROWS = CLEAN.splitlines()
BODY = "\n".join(ROWS) + "\n"
VALUES = np.array([row.split(",") for row in ROWS], float)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(template, text=CLEAN):
    return "".join(template.format(line, i=i) + "\n" for i, line in enumerate(text.splitlines()))


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": each_line("  {} ", CLEAN.replace(",", "   ")),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "spaces before quotes": each_line('"{}"', CLEAN.replace(",", '", "')),
    "single quotes": each_line("'{}'", CLEAN.replace(",", "','")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "quoted": each_line('"{}"', EUROPEAN.replace(";", '","')),
    "grouped": CLEAN.replace("1200", '"1,200.0"').replace("2500", '"2,500"'),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Trial of doses\nSite: north, 2020\n\n" + CLEAN,
    "padded title": "Trial,,\nRows:,5,\n,,\n" + CLEAN,
    "comments": "# one, two, three\n" + CLEAN + "# end, at last\n",
    "numpy header": "# " + CLEAN.replace(",", " "),
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows and columns": each_line(",{},\n,,,,"),
    "trailing delimiters": HEAD + "\n" + each_line("{},", BODY),
    "pandas index": "," + HEAD + "\n" + each_line("{i},{}", BODY),
    "R row names": '"a" "größe" "y"\n' + each_line('"r{i}" {}', BODY.replace(",", " ")),
    "ids": "SampleID," + HEAD + "\n" + each_line("90{i},{}", BODY),
    "names of rows": "town," + HEAD + "\n" + each_line('"Town, no {i}",{}', BODY),
    "units": f"{HEAD}\n(mg),(cm),(kg)\n{BODY}",
    "totals": CLEAN + "Total,3751,14.875\n",
    "bare totals": CLEAN + "7,3751,14.875\n",
    "statistics": CLEAN + "Mean,750,3\nSD,1100,3.5\n",
    "footer": CLEAN + "\nSource: a survey\n",
    "joined files": "\n".join([HEAD, *ROWS[:2], HEAD, *ROWS[2:]]),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_table(write, form):
    table = read_table(write(SAME[form]), target=" Y")
    assert list(table.X) == ["a", "größe"]
    assert_array_equal(np.c_[table.X, table.y], VALUES)


GERMAN_THOUSANDS = EUROPEAN.replace("1200", "1.200").replace("2500", "2.500")
AMBIGUOUS = [
    (CLEAN.replace("1200", '"1,200"'), "line 2, column 'größe' has '1,200'", {"decimal": "."}),
    (GERMAN_THOUSANDS, "line 2, column 'größe' has '1.200'", {"decimal": ","}),
    (CLEAN + "1,#DIV/0!,2\n", "line 7, column 'größe' has '#DIV/0!'", {"skip": 7}),
    (CLEAN + "1,2,lost\n", "line 7, column 'y' has 'lost'", {"missing": "lost"}),
    (CLEAN + "1,2,inf\n", "line 7, column 'y' is infinite", {"missing": "inf"}),
    (CLEAN + "1,2\n", "line 7 has 2 cells", {"skip": [7]}),
    (CLEAN + "1,2,3,4\n", "line 7 has 4 cells", {"skip": [7]}),
    ("Doses, north, spring\n" + CLEAN, "no column is called that", {"header": 2}),
    (CLEAN.encode("utf-16-be"), "encoding=", {"encoding": "utf-16-be"}),
]


@pytest.mark.parametrize(("content", "message", "option"), AMBIGUOUS)
def test_an_option_settles_what_is_refused(write, content, message, option):
    with pytest.raises(ValueError, match=message):
        read_table(write(content), target="y")
    table = read_table(write(content), target="y", **option)
    assert_array_equal(np.c_[table.X, table.y], VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n,,\n", "empty"),
        ("a,y\n", "no rows"),
        (bytes(range(256)), "not delimited text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged"),
        ("a,a,y\n1,2,3\n4,5,6\n", "columns 1 and 2 are both named 'a'"),
        ("a,yy\n1,2\n3,4\n", "closest are 'yy'"),
        ("a,y\n1 kg,2\n3 kg,4\n5 lb,1\n", "line 4, column 'a' has '5 lb'"),
        ("a,y\n1,2\n2,1\n3 kg,4\n", "line 4, column 'a' has '3 kg'"),
        ("a,y\n$1,2\n$3,4\n£2,1\n", "'£2'"),
        ("a,y\n1 m,2\n3 m,4\n5 mm,1\n", "'5 mm'"),
        ("a,y\n1,2\n2,4\n<5,1\n", "'<5'"),
        ("a,y\nlow,1\nlow,1\nlow,1\nlow,1\n0.1,2\n0.2,3\n0.3,3\n", "'low'"),
        ("a;y\n1.215;2\n950;4\n", "1215 or 1.215"),
        ("a;y\n1.5;2\n2,5;4\n3.5;1\n", "line 3, column 'a' has '2,5'"),
        ("a,y\n01/02/2024,2\n03/02/2024,4\n", "day and month"),
        ("5.5,oops,3\n1,2,3\n4,5,7\n", "names or data"),
        ('y,s\n1,"a\n2,b\n3,c\n', "line 2 opens a quote"),
        ("s,y\na,1\nSubtotal,1\nb,2\nb,5\n", "line 3, column 's'"),
    ],
)
def test_bad_files_are_refused(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(write(content), target="y")


def test_paths_and_options_are_checked(write, tmp_path):
    for path, option, message in [
        (tmp_path, {}, "folder"),
        (tmp_path / "none.csv", {}, "no such file"),
        (write(CLEAN), {"sheet": 1}, "no meaning"),
        (write(CLEAN), {"header": 0}, "from 1"),
        (write(CLEAN), {"encoding": "klingon"}, "not the name"),
        (write(CLEAN), {"drop": "y"}, "both target and drop"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_table(path, target="y", **option)
    with pytest.raises(TypeError, match="decimals"):
        read_table(write(CLEAN), target="y", decimals=",")


def test_a_table_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_CELLS", 10)
    with pytest.raises(ValueError, match="limits are 10 cells"):
        read_frame(write(CLEAN))


@pytest.mark.parametrize("title", ["", "A title\n"])
def test_with_no_header_the_first_row_stays_data(write, title):
    table = read_table(write(title + BODY), target=3)
    assert list(table.X) == ["1", "2"]
    assert_array_equal(np.c_[table.X, table.y], VALUES)


@pytest.mark.parametrize("names", [["0", "1", "2"], ["y", "900", "902.5"], ["1 nm", "2 nm", "y"]])
def test_names_may_be_numbers(write, names):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=names)
    pd.testing.assert_frame_equal(read_frame(write(frame.to_csv(index=False))).data, frame)


def test_missing_cells_are_counted_and_rows_keep_their_lines(write):
    text = 'a,s,y\nNA,"two\nlines",1\n\n?,u,n/a\n3,,2\n-999,u,3\n'
    table = read_table(write(text), target="y", missing=-999)
    assert_array_equal(table.X["a"], [np.nan, 3, np.nan])
    assert_array_equal(table.lines, [2, 6, 7])
    assert "Left out 1 row with no target: line 5." in table.notes
    assert table.notes[-1].startswith("3 missing cells")


def test_cells_of_spaces_are_missing(write):
    frame = read_frame(write("a,b,c\n1,2,3\n ,5,  \n7, ,\n"))
    assert_array_equal(frame.data, [[1, 2, 3], [np.nan, 5, np.nan], [7, np.nan, np.nan]])


def test_sorted_integers_are_features_unless_named_as_ids(write):
    path = write("dose,row_id,year,y\n" + "".join(f"{i},{i},{2000 + i},1\n" for i in range(9)))
    assert list(read_table(path, target="y").X) == ["dose", "year"]
    assert list(read_table(path, target="y", keep="row_id").X) == ["dose", "row_id", "year"]


def test_labels_groups_flags_dates_and_odd_names(write):
    text = "<script>,=1+1,$[red],farm,junk,y\n"
    text += "TRUE,13/01/2024,1,7,1,cat\nFALSE,02/02/2024,2+,7,x,dog\nTRUE,,1,8,2,cat\n"
    table = read_table(write(text), target="y", groups="farm", drop="junk", categorical="$[red]")
    assert table.X["<script>"].tolist() == [1, 0, 1]
    assert table.X["=1+1"].dt.day_of_year.tolist()[:2] == [13, 33]
    assert table.X["$[red]"].tolist() == ["1", "2+", "1"]
    assert table.groups.tolist() == ["7", "7", "8"]
    assert table.y.cat.categories.tolist() == ["cat", "dog"]


def test_words_and_accents_that_come_late_are_found(write):
    text = "x,s,y\n" + f"0.{'1' * 100},,2\n" * 11_000 + "1,é,3\n"
    table = read_table(write(text.encode("cp1252")), target=["y", "x"])
    assert table.X["s"].dropna().to_dict() == {11_000: "é"}
    assert table.y.shape == (11_001, 2)


@settings(max_examples=40)
@given(
    arrays(float, (4, 3), elements=st.floats(allow_nan=False, allow_infinity=False), unique=True),
    st.sampled_from([",.", "\t.", " .", "\t,", "|."]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_floats_come_back_exactly(tmp_path_factory, values, marks, quoting):
    path = tmp_path_factory.mktemp("floats") / "table.txt"
    frame = pd.DataFrame(values, columns=list("abc"))
    frame.to_csv(path, sep=marks[0], decimal=marks[1], index=False, quoting=quoting)
    assert_array_equal(read_frame(path, decimal=marks[1]).data, values)


@pytest.mark.parametrize("shape", [(30, 3000), (3000, 30)])
def test_large_files_with_row_names_and_gaps(write, shape):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(shape) < 0.1, np.nan, rng.normal(size=shape))
    frame = pd.DataFrame(values).add_prefix("g").add_prefix("s", axis=0)
    read = read_frame(write(frame.to_csv(na_rep="NA").replace("\ns", '\n"s"')))
    assert_array_equal(read.data, values)


@pytest.mark.parametrize(
    ("file", "target", "shape", "ids"),
    [
        ("wheat/wheat.csv", "yield_env1", (599, 1282), []),
        ("gasoline/gasoline.csv", "octane", (60, 401), []),
        ("riboflavin/riboflavin.csv.gz", "y", (71, 4088), []),
        ("ames/AmesHousing.csv", "SalePrice", (2930, 79), ["Order", "PID"]),
        ("ames/AmesHousing.txt", "SalePrice", (2930, 79), ["Order", "PID"]),
        ("who_life_expectancy/Life Expectancy Data.csv", "Life expectancy", (2928, 21), []),
        ("communities_crime/communities.data", "128", (1994, 126), ["4"]),
    ],
)
def test_public_tables_agree_with_pandas(shared_data, file, target, shape, ids):
    table = read_table(shared_data / file, target=target)
    assert table.X.shape == shape
    assert all(repr(name) in " ".join(table.notes) for name in ids)
    peer = pd.read_csv(
        shared_data / file,
        sep="\t" if file.endswith(".txt") else ",",
        names=[str(j + 1) for j in range(128)] if target == "128" else None,
        na_values=["?", " "],
    ).rename(columns=str.strip)
    peer = peer.dropna(subset=target).drop(columns=[target, *ids])
    # pandas 2.2 may miss the nearest float.
    assert_allclose(table.X.select_dtypes("number"), peer.select_dtypes("number"), rtol=1e-13)


@pytest.mark.parametrize("cell", ["word " * 200 + "end", "a, b; c " * 25_000 + "end"], ids=len)
def test_a_long_quoted_cell(write, cell):
    table = read_table(write(f"s,{HEAD}\n" + each_line(f'"{cell}",{{}}', BODY)), target="y")
    assert table.X.pop("s").tolist() == [cell] * 5
    assert_array_equal(np.c_[table.X, table.y], VALUES)


def test_samples_in_columns(write):
    path = write("gene,s1,s2,s3,s4,s5\n" + pd.read_csv(write(CLEAN)).T.to_csv(header=False))
    with pytest.raises(ValueError, match=r"it is a row, on line 4.*transpose=True"):
        read_table(path, target="y")
    table = read_table(path, target="y", transpose=True)
    assert_array_equal(np.c_[table.X, table.y], VALUES)


def test_options_for_repeated_names_short_rows_and_stray_quotes(write):
    frame = read_frame(write("a,a,a.1,a\n1,2,3,4\n5,6,7,8\n"), rename_repeats=True).data
    assert list(frame) == ["a", "a.2", "a.1", "a.3"]
    frame = read_frame(write("a,b,c\n1,2,3\n4,5\n6,7,8\n"), pad_rows=True).data
    assert_array_equal(frame, [[1, 2, 3], [4, 5, np.nan], [6, 7, 8]])
    path = write('y,s\n1,"a\n2,b\n3,"b"\n4,b\n')
    with pytest.raises(ValueError, match=r"line 2 opens a quote.*quote=False"):
        read_frame(path)
    assert read_frame(path, quote=False).data["y"].tolist() == [1, 2, 3, 4]


def test_an_archive_of_several_files_needs_a_choice(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
        archive.writestr("README", "Read me")
        archive.writestr("table.csv", CLEAN)
    with pytest.raises(ValueError, match="choose one with sheet="):
        read_frame(path)
    assert_array_equal(read_frame(path, sheet="table.csv").data, VALUES)
