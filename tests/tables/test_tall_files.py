"""Reading in chunks gives the results, notes and refusals of reading whole."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal

from riskcurve.tables import sheet
from riskcurve.tables.reader import read_table
from riskcurve.tables.tall import read_or_sample, read_tall


def outcome(reader, path, **options):
    try:
        return reader(path, **options)
    except ValueError as error:
        return str(error)


def assert_same_reading(path, chunk_rows, **options):
    whole = outcome(read_table, path, **options)
    tall = outcome(read_tall, path, chunk_rows=chunk_rows, **options)
    if isinstance(whole, str):
        assert tall == whole
        return
    assert max(map(len, tall.X)) <= chunk_rows
    assert_frame_equal(pd.concat(list(tall.X)), whole.X, check_exact=True)
    assert_series_equal(tall.y, whole.y, check_exact=True)
    assert (tall.notes, tall.lines.tolist()) == (whole.notes, whole.lines.tolist())


def mixed(rows=23):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)).round(3), columns=list("abcy"))
    frame.insert(0, "id", np.arange(rows))
    frame.insert(2, "soil", rng.choice(["clay", "sand"], rows))
    frame.insert(3, "nothing", np.nan)
    frame["flag"], frame["day"] = frame.a > 0, pd.date_range("2024-01-01", periods=rows)
    frame.loc[[1, 11], "b"] = frame.loc[[4, 5, 6, 7], "y"] = np.nan
    frame.loc[[9, 20], "c"], frame.loc[21, "soil"] = -999, "peat"
    return frame


@settings(max_examples=60)
@given(
    st.integers(1, 30),
    st.dictionaries(
        st.tuples(st.integers(1, 23), st.integers(0, 8)),
        st.sampled_from(
            [
                "",
                "NA",
                "inf",
                "lost",
                "7",
                "1,5",
                "None",
                " NA ",
                "TRUE",
                '"a\nb"',
                "soil",
                '"1,215"',
                "Total",
            ]
        ),
        max_size=2,
    ),
    st.sampled_from(
        ["", "Total,1,,,1,1,1,,", "Source: us", "Source: us,,,,,,,,", ",,,,,,,,", "1,2,clay", "\n"]
    ),
)
def test_text_files(tmp_path_factory, chunk_rows, changes, ending):
    rows = [line.split(",") for line in mixed().to_csv(index=False).splitlines()]
    for (row, column), cell in changes.items():
        rows[row][column] = cell
    path = tmp_path_factory.mktemp("tall") / "table.csv"
    path.write_text("\n".join([*map(",".join, rows), ending]))
    assert_same_reading(path, chunk_rows, target="y", missing=-999)


@pytest.mark.parametrize("label", ["", "Mean"])
def test_a_last_row_that_sums_up_many_chunks_is_found(tmp_path, label):
    frame = mixed()[["soil", "a", "b", "y"]]
    numbers = frame[["a", "b", "y"]]
    frame.loc[23] = [label, *(numbers.mean() if label else numbers.sum())]
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    assert "summary" in read_tall(path, target="y", chunk_rows=4).notes[0]
    assert_same_reading(path, 4, target="y")


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f, lambda f: f.set_index("id"), lambda f: f.set_index(["a", "soil"]),
        lambda f: f.sample(frac=1, random_state=0), lambda f: f.convert_dtypes(),
        lambda f: f[["a", "y"]], lambda f: f.astype({"soil": "category"}), lambda f: f[:0],
    ],
)  # fmt: skip
def test_parquet_files(tmp_path, change):
    change(mixed()).to_parquet(path := tmp_path / "table.parquet", row_group_size=7)
    assert_same_reading(path, 5, target="y", missing=-999)


def test_a_public_table(shared_data):
    assert_same_reading(shared_data / "ames" / "AmesHousing.csv", 1000, target="SalePrice")


def test_a_sample_is_bounded_and_keeps_rows_together(tmp_path, monkeypatch):
    mixed(200).to_csv(path := tmp_path / "table.csv", index=False)
    options = {"target": "y", "groups": "soil", "missing": -999}
    whole = read_or_sample(path, **options)
    sample = read_tall(path, chunk_rows=9, **options).sample(30, rng=1)
    rows = np.searchsorted(whole.lines, sample.lines)
    assert (len(set(rows)), sample.notes[-1]) == (30, "Took 30 rows at random, of 196.")
    assert_frame_equal(sample.X, whole.X.take(rows).reset_index(drop=True))
    assert (sample.y.tolist(), list(sample.groups)) == (
        list(whole.y[rows]),
        list(whole.groups[rows]),
    )
    monkeypatch.setattr(sheet, "MAX_CELLS", 1500)
    monkeypatch.setattr("riskcurve.tables.tall.SAMPLE_CELLS", 100)
    assert read_or_sample(path, **options).X.shape == (20, 5)


def test_what_cannot_come_in_chunks_is_refused(tmp_path):
    np.savez(path := tmp_path / "table.npz", y=np.ones(3))
    with pytest.raises(ValueError, match="only delimited text and Parquet"):
        read_tall(path, target="y")
    with pytest.raises(ValueError, match="chunk_rows must be"):
        read_tall(path, target="y", chunk_rows=0)
    mixed().to_csv(path := tmp_path / "table.csv")
    with pytest.raises(ValueError, match="is too large; pass chunk_rows="):
        read_tall(path, target="y", missing=-999, chunk_rows=10**12)


UNDER_A_CAP = """
import zipfile
import gzip, resource, numpy as np, psutil, pytest, riskcurve as rc
from pyarrow import parquet, table
from riskcurve.tables import body, sheet
from riskcurve.curves import measure, simulate

def packed(name, head, piece, times):
    with open(name, "wb") as file:
        file.write(gzip.compress(head) + gzip.compress(piece) * times)

def sparse(name, head, size):
    with open(name, "wb") as file:
        file.write(head)
        file.truncate(size)

names = b",".join(b"x%d" % j for j in range(100)) + b"\\n"
packed("tall.gz", names, (b"1," * 99 + b"1\\n") * 10**4, 260)
packed("wide.gz", b"", b"1," * sheet.MAX_COLUMNS + b"1\\n", 2)
packed("long.gz", b"x0\\n", b"1" * 2**20, 65)
sparse("heavy.csv", names, sheet.MAX_BYTES + 1)
parquet.write_table(table({"x0": np.zeros(2 * 10**7, bool)}), "tall.parquet")
for name, member in [("big.npz", "X.npy"), ("big.xlsx", "xl/workbook.xml")]:
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr(member, b"0")
        archive.filelist[0].file_size = sheet.MAX_BYTES + 1  # as the directory will tell it
model, *_ = rc.MinNormRegressor(), rc.read_table, rc.theory, rc.fit_scaling_law
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 3 * 10**8,) * 2)
body._gather = None  # a refusal that comes only after parsing is not quick
for name, message in [
    ("tall.gz", "GB of memory"), ("wide.gz", "2,000,000 columns"), ("long.gz", "64 MB"),
    ("heavy.csv", "over 6 GB"), ("tall.parquet", "GB of memory"),
    ("big.npz", "6 GB"), ("big.xlsx", "1 GB"),
]:
    with pytest.raises(ValueError, match=message):
        rc.read_table(name, target="x0")
sheet.available_bytes = lambda: 10**12
with pytest.raises(ValueError, match="limits are 250,000,000 cells"):
    rc.read_table("tall.gz", target="x0")
X, y, problem = np.eye(20), np.arange(20.0), rc.Isotropic(1, 1)
latent, runs = rc.Latent(rc.PowerLaw(1), noise=1), np.arange(1.0, 100_002)
for call, message in [
    (lambda: rc.measure(X, y, d=10**7 + 1, features=rc.GaussianSketch()), "10,000,000 features"),
    (lambda: rc.measure(X, y, repeats=10**9), "GB of memory"),
    (lambda: rc.simulate(problem, n=10**5, d=10**5), "GB of memory"),
    (lambda: rc.simulate(problem, n=9, d=range(1, 10**7 + 2)), "10,000,000 sizes"),
    (lambda: model.partial_fit(np.ones((2, 20_001)), [1, 2]), "20,000 columns"),
    (lambda: rc.SGD(10**8 + 1), "100,000,000 rows"),
    (lambda: rc.theory(latent, n=9, d=10**7 + 1), "10,000,000"),
    (lambda: rc.theory(problem, rc.SGD(10**6 + 1), n=10**7, d=9), "1,000,000"),
    (lambda: rc.fit_scaling_law(data=runs, size=runs**2, loss=1 / runs), "100,000"),
    (lambda: rc.fit_scaling_law(data=runs[:2000], loss=1 / runs[:2000], bootstrap=10**5), "50,000"),
]:
    with pytest.raises(ValueError, match=message):
        call()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is read on Linux only")
def test_limits_are_refused_early_under_a_memory_cap(tmp_path):
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
