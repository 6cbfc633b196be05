"""What cells mean: codes for missing, units, dates, levels and totals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from riskcurve.tables.reader import read_frame, read_table
from riskcurve.tables.tall import read_tall

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=100).round(3)
AGES = RNG.integers(18, 90, 100)


@pytest.fixture
def save(tmp_path):
    def save(name="table.csv", **columns):
        pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.fixture
def column(save):
    def column(cells, **options):
        path = save(a=cells, y=np.resize(NORMAL, len(cells)))
        return read_table(path, target="y", **options).X["a"]

    return column


def planted(values, code, count):
    return np.r_[values[:3], [code] * count, values[3:]]


@pytest.mark.parametrize(
    ("values", "code", "count"),
    [
        (5 + NORMAL, -9, 10), (5 + 3 * NORMAL, -9, 10), (np.arange(1, 100), -999, 1),
        (np.exp(10 + NORMAL), -999, 1), (AGES, 999, 4), (AGES, -1, 6), (AGES % 5, 99, 3),
        (AGES % 2, -9, 5), (np.ones(20), -999, 5), (10 * NORMAL, -99.9, 2),
    ],
)  # fmt: skip
def test_a_code_for_missing_is_never_taken_as_data_unasked(save, column, values, code, count):
    cells = planted(values, code, count)
    with pytest.raises(ValueError, match=f"line 5, column 'a' has {code}, .*not_missing={code}"):
        read_table(save(a=cells, b=np.resize(NORMAL, len(cells))), target="a")
    assert_array_equal(column(cells, missing=code), planted(values, np.nan, count))
    assert_array_equal(column(cells, not_missing=code), cells)


@pytest.mark.parametrize(
    "cells",
    [
        np.r_[-9, -9, -9, np.arange(-8, 25)], np.resize([-1, 0, 1], 30), np.resize([-9, 0, 9], 30),
        np.r_[AGES, 99, 99], np.resize([19, 29, 99], 30), np.r_[-1, -1, -1, np.arange(40)],
        np.r_[AGES % 7, 12, 20, 99], np.r_[-9, 3 * NORMAL], np.resize([-9, -6, -3], 30),
        np.r_[-99, 50 * NORMAL.clip(-1.9)], np.r_[999, 999, 10 * AGES],
    ],
)  # fmt: skip
def test_real_values_that_look_like_codes_stay(column, cells):
    assert_array_equal(column(cells), cells)


def test_markers_can_be_for_one_column(save):
    cold, ages = np.arange(-9, 94), planted(AGES, -9, 3)
    path = save(cold=cold, age=ages, region=np.resize(["NA", "EU"], 103))
    for options in ({"missing": {"age": -9}}, {"missing": -9, "not_missing": {"cold": -9}}):
        assert read_frame(path, **options).data.isna().sum().tolist() == [0, 3, 52]
    kept = read_frame(path, not_missing=["NA", -9]).data
    assert kept["region"].cat.categories.tolist() == ["EU", "NA"]


def test_markers_match_however_a_number_is_spelt(column):
    cells = ["1.5", "-999.0", "lost", "-99.90", "2"]
    assert_array_equal(column(cells, missing=[-99.9, -999, "lost"]), [1.5, *[np.nan] * 3, 2])


@pytest.mark.parametrize(
    "form",
    ["{} sq ft", "{}km/h", "US${}", "${}0", "{}%", "{} m²", "{} m2", "{}°C", "EUR {}", "{}g"],
)
def test_a_unit_throughout_gives_numbers(column, form):
    values = (AGES + NORMAL).round(1)
    assert_array_equal(column([form.format(value) for value in values]), values)


def test_money(column):
    cells = ["$1,215", "-$3.50", "($40.00)", "$-2", "7", "$1,000,000.25", "0.75-"]
    assert_array_equal(column(cells), [1215, -3.5, -40, -2, 7, 1_000_000.25, -0.75])
    assert_array_equal(column(["1.215,50 €", "3,25 €", "12 €"]), [1215.5, 3.25, 12])


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["14:06", "9:30", "0:00"], [14.1, 9.5, 0]),
        (["2:06 PM", "12:30 am", "12:00 PM"], [14.1, 0.5, 12]),
        (["58:30", "1:03:00", "45:00"], [0.975, 1.05, 0.75]),
        (["1 days 06:00:00", "0 days 00:00:36", "NA"], [30, 0.01, np.nan]),
    ],
)
def test_times_of_day_and_durations_are_hours(column, cells, hours):
    assert_allclose(column(cells), hours)


DAYS = pd.to_datetime(["1970-08-24", "1999-01-05", "2022-12-31", "2005-02-01"])


@pytest.mark.parametrize(
    "form",
    ["%m/%d/%y", "%d%b%Y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y/%m/%d", "%a, %d %b %Y", "%F"],
)
@pytest.mark.parametrize(("clock", "hours"), [("", 0), (" 2:30 PM", 14.5), ("T04:00+02:00", 2)])
def test_dates(column, form, clock, hours):
    found = column([day.strftime(form) + clock for day in DAYS] + ["n/a"])
    assert found.tolist() == [*(DAYS + pd.Timedelta(hours=hours)), pd.NaT]


@pytest.mark.parametrize(
    ("cells", "option", "first"),
    [
        (["22-01-05", "22-03-17"], {"date_order": "ymd"}, "2022-01-05"),
        (["01/02/2024", "03/02/2024"], {"date_order": "dmy"}, "2024-02-01"),
        (["08/24/55", "08/25/91"], {"first_year": 1925}, "1955-08-24"),
    ],
)
def test_an_option_settles_unclear_dates(column, cells, option, first):
    with pytest.raises(ValueError, match=f"line 2, column 'a' has '{cells[0]}'.*{min(option)}="):
        column(cells)
    assert column(cells, **option)[0] == pd.Timestamp(first)


SEATS = [f"{row}{seat}" for row in range(1, 11) for seat in "ABD"]


@pytest.mark.parametrize(
    "levels",
    [
        [*SEATS, "Unk"], [*SEATS, "4", "21"], ["AA", "Aa", "aa"], ["AaBb", "aabb", "AABB"],
        ["A", "a", "B", "b"], ["AB", "Ab", "aB", "ab"], ["01", "02", "2A"], ["1Story", "2Story"],
        ["18-24", "25-34", "65+"], ["1:10", "1:20", "1:40"], ["5 High St", "7 Mill Lane"],
        ["1st", "2nd", "3rd", *(f"{k}th" for k in range(4, 13))], ["Good", "Poor", "Average"],
        ["All", "Some", "Few"], ["3G", "4G", "5G"], ["Total Recall", "Alien"],
    ],
)  # fmt: skip
def test_levels_that_stay_as_they_are(column, levels):
    assert column(levels * 4).tolist() == levels * 4


def test_letter_case_and_spaces_make_no_level(column):
    cells = ["Yes", "yes", "YES ", "No", "no", "Yes", "No"]
    assert column(cells).tolist() == ["Yes"] * 3 + ["No", "No", "Yes", "No"]
    assert column(["M", "m", "F", "f", "M", "F"]).nunique() == 2
    assert column(cells, categorical="a").nunique() == 5


def test_groups_and_named_levels_keep_every_digit(save, tmp_path):
    ids = 10**17 + np.arange(30) % 10
    path = save(user=ids, version=["3.1", "3.10", "3.9"] * 10, y=NORMAL[:30])
    pd.read_csv(path, dtype={"version": str}).to_parquet(tmp_path / "table.parquet")
    for file in (path, tmp_path / "table.parquet"):
        table = read_table(file, target="y", groups="user", categorical="version")
        assert table.groups.tolist() == list(map(str, ids))
        assert table.X["version"].cat.categories.tolist() == ["3.1", "3.10", "3.9"]


def sales():
    towns = np.repeat(["York", "Hull", "Bath"], 8)
    return pd.DataFrame({"town": towns, "x": AGES[:24] / 8, "y": 20 + 3 * NORMAL[:24]})


def with_row(frame, place, row):
    return pd.concat([frame[:place], pd.DataFrame([row], columns=frame.columns), frame[place:]])


X_SUM, Y_SUM = sales()[["x", "y"]].sum()


@pytest.mark.parametrize(
    ("place", "row"),
    [
        (24, ["", np.nan, Y_SUM]), (24, ["", round(X_SUM), round(Y_SUM)]),
        (0, ["All", X_SUM / 24, Y_SUM / 24]), (24, ["Insgesamt", X_SUM, Y_SUM]),
        (24, ["", np.nan, round(Y_SUM, -1)]),
        (0, ["Total", np.nan, Y_SUM]), (0, ["All", X_SUM, Y_SUM]),
    ],
)  # fmt: skip
def test_a_first_or_last_total_is_left_out(save, place, row):
    path = save(**with_row(sales(), place, row))
    assert_array_equal(read_table(path, target="y").y, sales().y)
    assert_array_equal(read_tall(path, target="y", chunk_rows=5).y, sales().y)
    assert len(read_table(path, target="y", keep_totals=True).y) == 25


@pytest.mark.parametrize(
    ("place", "row"),
    [
        (8, ["York Total", np.nan, sales().y[:8].sum()]),
        (24, ["Bath", 5, Y_SUM]),
        (0, ["All", 1, 2]),
    ],
)
def test_a_doubtful_total_is_refused_by_line(save, place, row):
    path = save(**with_row(sales(), place, row))
    with pytest.raises(ValueError, match=rf"skip=\[{place + 2}\].*keep_totals=True"):
        read_table(path, target="y")
    assert_array_equal(read_table(path, target="y", skip=place + 2).y, sales().y)


@pytest.mark.parametrize(
    "y", [[1, 2, 3, 6], 2.0 ** np.arange(12), [*NORMAL[:20], NORMAL[:20].sum()], [0, 1, 0, 0, 1]]
)
def test_a_last_row_that_happens_to_equal_a_sum_stays(save, y):
    assert_array_equal(read_table(save(x=AGES[: len(y)], y=y), target="y").y, y)


def test_a_total_alone_in_its_row_need_not_be_large(save):
    path = save(x=[*AGES[:20], None], y=[*NORMAL[:20], NORMAL[:20].sum()])
    assert_array_equal(read_table(path, target="y").y, NORMAL[:20])


@pytest.mark.parametrize("label", ["", "All", "Total for the town"])
def test_subtotals_are_known_by_their_sums(save, label):
    parts = [with_row(part, 8, [label, 1, part.y.sum()]) for _, part in sales().groupby("town")]
    with pytest.raises(ValueError, match=r"skip=\[10, 19, 28\]"):
        read_table(save(**pd.concat(parts)), target="y")


def test_a_second_file_is_read_with_the_types_of_the_first(save):
    days = ["13/01/2024", "01/02/2024", "02/02/2024"] * 3
    path = save(
        code=["01", "02", "2A"] * 3, day=days, size=["1 kg", "lost", "3 kg"] * 3, y=AGES[:9]
    )
    train = read_table(path, target="y", missing="lost")
    columns = {"Day ": days[1:3] * 2, "code": ["02", "1", "7", "7"], "size": [2, "lost", 1, 1]}
    path = save("test.csv", **columns, extra="x", y=[1, 2, 3, 5])
    test = read_table(path, like=train)
    assert list(test.X) == list(train.X)
    assert test.X["code"].tolist() == ["02", "01", "7", "7"]
    assert test.X["day"].tolist() == train.X["day"][1:3].tolist() * 2
    assert_array_equal(test.X["size"], [2, np.nan, 1, 1])
    assert "'code' has 2 cells of levels that the training table lacks: '7'." in test.notes
    pd.testing.assert_frame_equal(read_frame(save(**columns), like=train).data, test.X)
    pd.testing.assert_frame_equal(pd.concat(read_tall(path, like=train).X), test.X)
    for change, message in [
        ({"Day ": 45_000}, "line 2, column 'day' has '45000', in a column of dates"),
        ({"size": "2 lb"}, "among numbers in 'kg'"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_frame(save(**columns | change), like=train)
    with pytest.raises(ValueError, match="the training table has 'day'"):
        read_frame(save(code=["01", "02"], size=1), like=train)
