import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from riskcurve.tables.encoding import Columns
from riskcurve.tables.targets import Target


def design(X, pool=slice(None), standardize=False):
    columns = Columns.of(X)
    return columns.learn(pool, standardize=standardize).matrix(columns)


def test_every_kind_of_column_is_expanded_in_place():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3]),
            "site": ["b", None, "a"],
            "flag": [True, None, False],
            "size": pd.Categorical([9, 2, 9], categories=[9, 5, 2]),
            "day": pd.to_datetime(["1970-01-02", None, "1970-01-04"]),
            "date": [datetime.date(1970, 1, 11)] * 3,
            "wait": pd.to_timedelta([12, 24, 36], unit="h"),
            "typed": ["1.5", "?", "2.5"],
        }
    )
    before, columns = frame.copy(), Columns.of(frame)
    assert columns.names[:6] == ("count", "site=a", "site=b", "flag", "size=9", "size=2")
    assert_array_equal(columns.sources, [0, 1, 1, 2, 3, 3, 4, 5, 6, 7])
    expected = [
        [1, 0, 1, 1, 1, 0, 1, 10, 0.5, 1.5],
        [2, 0, 0, 0.5, 0, 1, 2, 10, 1, 2],
        [3, 1, 0, 0, 1, 0, 3, 10, 1.5, 2.5],
    ]
    assert_array_equal(design(frame), expected)
    pd.testing.assert_frame_equal(frame, before)


@given(st.integers(0, 10**6), st.booleans())
def test_a_split_agrees_with_scikit_learn(seed, standardize):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=25), "b": rng.choice(list("uvwxyzst"), 25)})
    frame.loc[rng.choice(25, 4), "a"] = np.nan
    pool = rng.permutation(25)[:9]  # too few rows to learn more than a mean from
    full = pd.get_dummies(frame).to_numpy(float)
    full = SimpleImputer().fit(full[pool]).transform(full)
    full *= full[pool].any(axis=0)
    if standardize:
        full = StandardScaler().fit(full[pool]).transform(full)
    assert_allclose(design(frame, pool, standardize), full, atol=1e-12)


def test_standardising_zeroes_constants_and_keeps_any_unit():
    z = np.random.default_rng(0).normal(size=31)
    X = design(np.c_[np.full(31, 0.1), 1e-12 * z, 1e200 * z, 1e-200 * z], standardize=True)
    assert not X[:, 0].any()
    assert_allclose(X[:, 1:].T, [(z - z.mean()) / z.std()] * 3)


def test_a_column_that_the_pool_lacks_is_zero_everywhere():
    assert not design(pd.DataFrame({"a": [np.nan, np.nan, 5.0]}), slice(2)).any()


def test_an_array_is_neither_copied_nor_changed():
    X = np.arange(6.0).reshape(3, 2)
    X.flags.writeable = False
    assert np.shares_memory(design(X), X)
    assert_allclose(design(X, standardize=True).std(axis=0), 1)


def test_other_rows_follow_the_layout():
    columns = Columns.of(pd.DataFrame({"s": ["c", "a", None], "x": [1, 2, 3]}))
    assert_array_equal(columns.expand(), [[0, 1, 1], [1, 0, 2], [0, 0, 3]])
    other = columns.like(pd.DataFrame({"x": [np.nan, 7, 8], "s": ["c", "b", "new"]}))
    assert_array_equal(columns.learn(slice(2)).matrix(other), [[0, 1, 1.5], [0, 0, 7], [0, 0, 8]])
    with pytest.raises(ValueError, match=r"lacks \['s'\]"):
        columns.like(pd.DataFrame({"x": [1]}))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 2], [np.nan, 4]], "NaN at row 1, column 0"),
        (np.ma.array([[1, 2]], mask=[[0, 1]]), "row 0, column 1"),
        (pd.DataFrame({"s": ["a", "b"], "x": [1, np.inf]}), "inf at row 1 .* 'x'"),
        (pd.DataFrame({"x": [1, 2, "oops", 4]}), "'oops' at row 2 .* 'x'"),
        (pd.DataFrame({"x": ["1 kg", "2 kg"]}), "'1 kg' at row 0"),
        (pd.DataFrame({"x": [[1], [2]]}), "lists"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "several columns named 'a'"),
        ([1.0, 2.0], "one dimension"),
        ([[1j]], "complex"),
    ],
)
def test_bad_features_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        Columns.of(X)


def test_labels_are_one_hot_and_integers_are_numbers():
    labels = Target.of(["dog", "cat", "dog"])
    assert labels.names == tuple(labels.classes) == ("cat", "dog")
    assert_array_equal(labels.encode(pd.Series(["dog", "eel"])), [[0, 1], [0, 0]])
    assert Target.of(pd.Series([3, 1], dtype="category")).classes.tolist() == [1, 3]
    assert_array_equal(Target.of([3, 1]).encode([3, 1]), [[3], [1]])


def test_other_targets_match_by_name():
    y = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
    assert_array_equal(Target.of(y).encode(y[["b", "a"]]), y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, np.nan], "row 1"),
        (["a", None, "b"], "no label at row 1"),
        (["a", "a"], "two or more"),
        (pd.DataFrame({"a": [1, 2], "b": ["u", "v"]}), "only target"),
        (pd.Series([1.5, 2, "oops"]), "'oops' at row 2"),
    ],
)
def test_bad_targets_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        Target.of(y).encode(y)
