"""A test file means what the training file meant; and cells that only context can settle."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import riskcurve as rc

RNG = np.random.default_rng(0)


@pytest.fixture
def read(tmp_path):
    def read(cells, sep=",", rows=30, **options):
        y = np.random.default_rng(0).permutation(rows) + 100
        frame = pd.DataFrame({"c": np.resize(cells, rows), "y": y})
        frame.to_csv(tmp_path / "table.csv", index=False, sep=sep)
        return rc.read_table(tmp_path / "table.csv", target="y", **options)

    return read


@pytest.mark.parametrize("cells", [["Co", "CO", "Ni"], ["a", "A"], ["Partial"] * 29 + ["Total"]])
def test_levels_that_were_kept_as_written_stay_so(read, cells):
    train = read(["Co", "CO", "Ni", "A", "Total", "Partial"], categorical="c")
    assert_array_equal(read(cells, like=train).X["c"], np.resize(cells, 30))


def test_the_categories_of_parquet_files_stay_as_they_are(tmp_path):
    frame = pd.DataFrame({"c": pd.Categorical(["NA", "Co", "CO"] * 5), "y": RNG.random(15)})
    frame.to_parquet(path := tmp_path / "table.parquet")
    test = rc.read_table(path, like=rc.read_table(path, target="y"))
    assert test.X["c"].tolist() == frame["c"].tolist()


@pytest.mark.parametrize("sep", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        (["1.215,50", "900,25"], ["1.215", "900"], [1215, 900]),
        (["1.215,50 €", "900,25 €"], ["1.215 €", "900 €"], [1215, 900]),
        (["1.215,50", "900,25"], ["1215.5", "900"], [1215.5, 900]),
        (["3:45", "24:10", "1:02:10"], ["3:45", "30:00"], [0.0625, 0.5]),
        (["45:10", "54:10"], ["45:30", "1:02:30"], [45.5, 62.5]),
    ],
)
def test_numbers_keep_the_training_files_meaning(read, sep, train, test, expected):
    assert_allclose(read(test, sep, like=read(train, sep)).X["c"][:2], expected)


def test_fractions_are_not_taken_for_percentages(read):
    with pytest.raises(ValueError, match="may be a fraction"):
        read([0.05, 0.1], like=read(["5%", "10%"]))


def test_a_marker_leaves_numbers_with_separators_alone(read):
    values = read(["999,000", "1,250,000", "999"], missing=999).X["c"][:3]
    assert_array_equal(values, [999_000, 1_250_000, np.nan])


def test_the_slowest_runner_stays_the_slowest(read):
    assert read(["19:30", "22:15", "1:01:10"]).X["c"][:3].is_monotonic_increasing


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.215 €", "900 €", "2.100 €"], "could be 1215"),
        ([f"{k} mWh" for k in range(1, 9)] + ["10 MWh"], "among numbers in"),
        ([999] * 5 + list(range(100, 350, 10)), "missing=999"),
        ([99, *[1, 2, 3, 4, 5] * 6], "missing=99"),
        ([-1, 1, 2, 3, 4, 5], "missing=-1"),
        ([-999.25, 3.5, 8.25], "missing=-999.25"),
        (["Partial", "None"] * 14 + ["Partial", "Total"], "keep_totals=True"),
    ],
)
def test_what_could_be_read_in_two_ways_is_refused(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(cells)


@pytest.mark.parametrize("prices", [[0, 9, 29, 99], [4.99, 14.99, 24.5, 99.99]])
def test_price_tiers_are_no_codes(read, prices):
    assert read(prices).X["c"].max() == prices[-1]


@pytest.mark.parametrize("statistics", [["sum", "mean"], ["mean", "sum"], ["min", "sum", "std"]])
def test_an_unlabelled_block_of_statistics_is_refused_by_line(tmp_path, statistics):
    frame = pd.DataFrame(RNG.uniform(40, 60, (30, 2)).round(2), columns=["a", "y"])
    pd.concat([frame, frame.agg(statistics)]).to_csv(path := tmp_path / "table.csv", index=False)
    with pytest.raises(ValueError, match=r"skip=\[32, 33"):
        rc.read_table(path, target="y")


def test_a_total_among_the_rows_is_refused_and_a_named_mean_left_out(tmp_path):
    frame = pd.DataFrame(RNG.uniform(40, 60, (30, 2)).round(2), columns=["a", "y"])
    frame.index, path = pd.Index(["north", "south"] * 15, name="region"), tmp_path / "table.csv"
    pd.concat([frame[:9], frame.agg(["sum"]).rename({"sum": "World"}), frame[9:]]).to_csv(path)
    with pytest.raises(ValueError, match=r"skip=\[11\]"):
        rc.read_table(path, target="y")
    pd.concat([frame, frame.agg(["mean"]).rename({"mean": "Average (n=30)"})]).to_csv(path)
    assert len(rc.read_table(path, target="y").y) == 30
