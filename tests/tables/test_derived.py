"""The cycles of dates, and the pooling of rare levels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import riskcurve as rc
from riskcurve.tables.encoding import Columns


def cycles(times):
    names = Columns.of(pd.DataFrame({"t": times})).names[1:]
    return {name.removeprefix("t:").split("=")[0].split("_")[0] for name in names}


@pytest.mark.parametrize(
    ("periods", "step", "expected"),
    [
        (8, "D", set()),
        (60, "D", {"weekend"}),
        (100, "D", {"weekday"}),
        (800, "D", {"weekday", "season", "month"}),
        (60, "W", {"season"}),
        (30, "YS", set()),
        (130, "ME", {"season"}),
        (300, "BME", {"season", "month"}),
        (200, "h", {"hour"}),
        (500, "h", {"hour", "weekday"}),
        (500, "s", set()),
    ],
)
def test_a_cycle_is_given_where_the_rows_span_it(periods, step, expected):
    assert cycles(pd.date_range("1969-03-02", periods=periods, freq=step)) == expected


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_cycles_follow_the_local_clock(kind):
    times = pd.date_range("2021-03-01", periods=1000, freq="h", tz="America/New_York")
    columns = Columns.of(kind(pd.DataFrame({"t": times})))
    design = pd.DataFrame(columns.expand(), columns=columns.names)
    assert_array_equal(design["t:hour=9"], times.hour == 9)
    assert_array_equal(design["t:weekday=Sun"], times.day_name() == "Sunday")


def test_a_linear_model_learns_the_trend_the_week_and_the_year():
    days, rng = pd.date_range("2018-01-01", periods=1500), np.random.default_rng(0)
    y = np.arange(1500) / 300 + 2 * (days.day_of_week > 4) + np.cos(days.day_of_year / 58.1)
    frame, noisy = pd.DataFrame({"day": days}), y + 0.1 * rng.normal(size=1500)
    curve = rc.measure(frame, noisy, rc.Ridge("auto"), shuffle=False, standardize=True)
    assert float(curve.test) == pytest.approx(0.01, rel=0.3)


def test_a_missing_time_is_a_gap_in_an_array_too():
    times = np.array([["2020-01-01"], ["NaT"]], dtype="datetime64[D]")
    with pytest.raises(ValueError, match="row 1"):
        Columns.of(times)


def test_thousands_of_levels_are_pooled_with_a_note():
    rng = np.random.default_rng(0)
    codes = rng.zipf(1.2, 20_000) % 3000
    frame = pd.DataFrame({"shop": pd.Series(codes).map("shop {}".format)})
    counts, columns = frame["shop"].value_counts(), Columns.of(frame)
    design = pd.DataFrame(columns.expand(), columns=columns.names)
    kept = [name.removeprefix("shop=") for name in columns.names[:-1]]
    assert len(kept) == 1000
    assert counts[kept].min() >= counts.drop(kept).max()
    assert_array_equal(design["shop=(other)"], ~frame["shop"].isin(kept))
    assert_array_equal(columns.like(pd.DataFrame({"shop": ["new", None]})).expand()[:, -1], [1, 0])
    curve = rc.measure(frame, codes % 2, n=100, repeats=1)
    assert f"{len(counts) - len(kept):,} rarest, in" in curve.summary()


def test_an_encoder_keeps_a_real_category_in_a_small_training_set():
    rng = np.random.default_rng(0)
    stores = rng.integers(40, size=600)
    frame = pd.DataFrame({"store": [f"s{k}" for k in stores], "x": rng.normal(size=600)})
    y, job = rng.normal(size=40)[stores], {"n": [20, 40, 50, 60, 70], "repeats": 3, "rng": 0}
    pipeline = make_pipeline(rc.TableEncoder(standardize=False), Ridge(0.1))
    assert_allclose(*(rc.measure(frame, y, model, **job).test for model in (pipeline, Ridge(0.1))))


def test_an_encoder_leaves_out_the_columns_that_it_is_told_to():
    frame = pd.DataFrame({"name": list("aabc"), "x": [1.0, 2, 3, 4]})
    encoder = rc.TableEncoder(standardize=False, drop=["name"]).fit(frame)
    for table in frame, frame[["x"]]:
        assert_array_equal(encoder.transform(table), frame[["x"]])
    with pytest.raises(ValueError, match="no such columns"):
        rc.TableEncoder(drop="nam").fit(frame)


@pytest.mark.parametrize(("n_shops", "rows", "width"), [(1001, 4, 1001), (1500, 10, 1500)])
def test_levels_that_tie_or_are_common_are_not_all_pooled(n_shops, rows, width):
    frame = pd.DataFrame({"shop": [f"s{k}" for k in range(n_shops)] * rows})
    assert Columns.of(frame).width == width


def test_timestamps_cannot_swamp_a_small_table():
    seconds = np.random.default_rng(0).integers(0, 10**8, (120, 3)).astype("datetime64[s]")
    assert 3 < Columns.of(pd.DataFrame(seconds)).width <= 3 + 10


def test_a_text_column_that_is_blank_in_training_may_be_filled_later():
    frame = pd.DataFrame({"pool": pd.array([None] * 3 + ["good"], "string"), "x": [1.0, 2, 3, 4]})
    assert_array_equal(
        rc.TableEncoder(standardize=False).fit(frame[:3]).transform(frame[3:]), [[4]]
    )
