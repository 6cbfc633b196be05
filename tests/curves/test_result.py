import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from riskcurve.curves import storage
from riskcurve.curves.labels import label_curve
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import parse_sizes
from riskcurve.learners.filters import GradientDescent, MinNorm, Ridge
from riskcurve.selection.metrics import METRICS


def labelled(fields, n, d, learner=None, **inputs):
    sizes = {"n": parse_sizes(n, "n"), "d": parse_sizes(d, "d")}
    return label_curve(fields, source="theory", learner=learner or MinNorm(), **sizes, **inputs)


def along_d(test, repeats=None, **others):
    fields = {name: np.array(values)[None] for name, values in (others | {"test": test}).items()}
    return labelled(fields, 3, range(1, len(test) + 1), repeats=repeats)


@pytest.fixture
def curve():
    fields = {"test": [[2, np.inf, np.inf, np.inf, 1.5]], "train": 0.0, "rank": [[1, 2, 3, 3, 3]]}
    return labelled(fields, 3, range(1, 6), method="exact", seed=7, notes=["<b>a note</b>"])


@pytest.fixture
def cube():
    test = np.arange(1.0, 25).reshape(2, 3, 4)
    return labelled({"test": test}, [10, 20], [1, 2, 3], Ridge(np.logspace(-5, -2, 4)))


def test_a_scalar_makes_a_column_but_no_axis():
    curve = labelled({"test": [[1.0], [2.0]]}, [5, 6], 4, Ridge(0.5))
    assert curve.axes == ("n",)
    assert curve.to_frame().to_dict("list") == {
        "n": [5, 6], "d": [4, 4], "alpha": [0.5, 0.5], "test": [1.0, 2.0]
    }  # fmt: skip


def test_the_frame_matches_xarrays(cube):
    pd.testing.assert_frame_equal(cube.to_frame(), cube.dataset.to_dataframe().reset_index())


def test_selection(cube):
    assert cube.sel(n=20, d=1, alpha=1e-4).test == 14
    assert cube.sel(n=[10], d=slice(2, 9)).test.shape == (1, 2, 4)
    assert cube.sel(n=20).sel(n=20).axes == ("d", "alpha")
    for labels, message in [({"n": 15}, "n = 10, 20"), ({"steps": 1}, "n, d, alpha")]:
        with pytest.raises(ValueError, match=message):
            cube.sel(**labels)


def test_nothing_changes_a_curve(curve):
    before = pickle.loads(pickle.dumps(curve))
    curve.dataset["test"][0] = 0
    curve.attrs["notes"].clear()
    field = curve.test
    field.values = np.zeros(5)
    with pytest.raises(ValueError, match="read-only"):
        curve.test.values[0] = 0
    with pytest.raises(AttributeError):
        curve.test = 0
    assert curve == before


def test_a_missing_field_names_those_present(curve):
    assert "bias" not in curve
    with pytest.raises(AttributeError, match="test, train, rank"):
        _ = curve.bias


def test_landmarks_with_infinite_means(curve):
    assert (curve.peak.d, curve.peak.test, curve.threshold) == (3, np.inf, 3)
    assert dict(curve.best) == {"n": 3, "d": 5, "test": 1.5, "train": 0, "rank": 3}
    assert "Peak: d = 3, test error infinite" in repr(curve)


@pytest.mark.parametrize(
    "test", [[1, 2, 3], [3, 2, 1], [3, 1, 3], [1, 1, 1], [1, 2, np.inf], [1e-31, 1e-29, 1e-31], [1]]
)
def test_no_peak_is_invented(test):
    assert along_d(test).peak is None
    assert "Peak: none" in along_d(test).summary()


def test_a_peak_may_be_lower_than_an_end():
    assert along_d([9, 2, 3, 5, 1]).peak.d == 4


def test_the_median_places_the_peak():
    median = np.array([1, 2, 9, 3, 1.0])
    assert along_d([1, 99, 20, 3, 1], 50, median=median, low=median / 2).peak.d == 3


def test_a_bump_within_the_noise_is_no_peak():
    median = np.array([1, 1.3, 1])
    assert along_d(median, 10, median=median, low=median / 2).peak is None
    assert along_d(median, 1000, median=median, low=median / 2).peak.d == 2


@pytest.mark.parametrize(
    ("repeats", "best_at_dip", "is_found"), [(5, -1.1, True), (5, -0.2, False), (3, -1.1, False)]
)
def test_a_dip_that_all_of_five_repeats_show_is_found(repeats, best_at_dip, is_found):
    median, high = np.array([[-0.2, -9.9, -0.2]]), np.array([[0.1, best_at_dip, 0.1]])
    fields = {"test": median, "median": median, "low": median - 1, "high": high}
    curve = labelled(fields, 11, [6, 10, 20], metric=METRICS["r2"], repeats=repeats)
    assert ("Dip: d = 10" in curve.summary()) == is_found


@given(st.integers(2, 30), st.integers(1, 7), st.booleans())
def test_the_threshold_is_found_between_listed_sizes(size, step, intercept):
    sizes = np.arange(1, 60, step)
    fields = {"test": 1.0, "rank": np.minimum(sizes, size)[None]}
    assert labelled(fields, size + intercept, sizes, intercept=intercept).threshold == size
    fields = {"test": 1.0, "rank": np.minimum(sizes - intercept, size)[:, None]}
    assert labelled(fields, sizes, size, intercept=intercept).threshold == size + intercept


def test_an_oracle_is_labelled():
    curve = labelled({"test": 1.0, "chosen": 0.25}, 3, 4, Ridge("best"))
    assert curve.attrs["oracle"]
    assert "oracle" in curve.label
    assert curve.alpha == 0.25


def test_a_label_leaves_out_defaults_and_swept_values():
    assert (
        labelled({"test": 1.0}, 3, 4, GradientDescent(5)).label
        == "GradientDescent(steps=5), theory"
    )
    swept = labelled({"test": 1.0}, 3, 4, GradientDescent([5, 6], step_size=0.1))
    assert swept.attrs["learner"] == "GradientDescent(steps=..., step_size=0.1)"


def test_text_stays_text(curve):
    assert "&lt;b&gt;a note" in curve._repr_html_()
    text = storage.csv_text(pd.DataFrame({"=1+1": ["@x", "a=b"], "error": [-1.0, 2.0]}))
    assert text == "'=1+1,error\n'@x,-1.0\na=b,2.0\n"


def test_exports(curve, tmp_path):
    curve.to_csv(tmp_path / "a.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv"), curve.to_frame())
    document = json.loads(curve.to_json(), parse_constant=pytest.fail)
    assert_array_equal([float(point["test"]) for point in document["points"]], curve.test)
    assert (document["peak"]["d"], document["seed"]) == (3, 7)


def test_save_and_load(curve, cube, tmp_path):
    for original in (curve, cube, cube.sel(n=10, d=1, alpha=0.01)):
        original.save(tmp_path / "a")
        loaded = RiskCurve.load(tmp_path / "a")
        assert loaded == original
        pd.testing.assert_frame_equal(loaded.to_frame(), original.to_frame())


def test_version_1_stays_readable():
    curve = RiskCurve.load(Path(__file__).with_name("version1.riskcurve"))
    assert_allclose(curve.test, [2, np.inf, np.inf, np.inf, 1.5])
    assert (curve.peak.d, curve.threshold, curve.attrs["seed"]) == (3, 3, 7)


def test_a_failed_save_leaves_the_old_file(curve, cube, tmp_path, monkeypatch):
    def full_disk(*args, **kwargs):
        raise OSError("No space left on device")

    curve.save(tmp_path / "a")
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        cube.save(tmp_path / "a")
    assert [RiskCurve.load(path) for path in tmp_path.iterdir()] == [curve]


def test_a_damaged_file_is_refused_or_unharmed(curve, tmp_path):
    path = tmp_path / "a"
    curve.save(path)
    whole, refused = path.read_bytes(), 0
    for at in range(0, len(whole), 11):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert RiskCurve.load(path) == curve
            except ValueError as error:
                refused += "damaged" in str(error)
    assert refused > len(whole) // 11


def pickled():
    buffer = io.BytesIO()
    np.save(buffer, np.array([None] * 5))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("change", "members", "message"),
    [
        ({"version": 2}, {}, "Upgrade"),
        ({"kind": "Other"}, {}, "not a RiskCurve"),
        ({"format": "other"}, {}, "did not write"),
        ({}, {"test.npy": pickled()}, "damaged"),
    ],
)
def test_foreign_and_newer_files_are_refused(curve, tmp_path, change, members, message):
    curve.save(tmp_path / "a")
    with zipfile.ZipFile(tmp_path / "a") as old, zipfile.ZipFile(tmp_path / "b", "w") as new:
        header = {"header.json": json.dumps(json.loads(old.read("header.json")) | change)}
        for name in old.namelist():
            new.writestr(name, (header | members).get(name, old.read(name)))
    with pytest.raises(ValueError, match=message):
        RiskCurve.load(tmp_path / "b")
