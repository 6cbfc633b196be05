import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskcurve.cli.sizes import parse_numbers, parse_sizes


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (None, None),
        ("all", "all"),
        ("100", 100),
        ("1e3", 1000),
        ("200, 50,100", [50, 100, 200]),
        ("7:7", [7]),
        ("1:4", [1, 2, 3, 4]),
        ("10:35:10", [10, 20, 30]),
        ("1:1000:log4", [1, 10, 100, 1000]),
        ("1:3:log9", [1, 2, 3]),
        ("1:3,10,2", [1, 2, 3, 10]),
    ],
)
def test_sizes(text, expected):
    assert parse_sizes(text, "--n") == expected


def test_real_numbers_keep_their_ends_and_are_tidy():
    assert parse_numbers("0:0.3:0.1", "--alpha") == [0, 0.1, 0.2, 0.3]
    assert parse_numbers("0,1e-2:1e2:log5", "--alpha") == [0, 0.01, 0.1, 1, 10, 100]


@given(st.integers(1, 500), st.integers(0, 500), st.integers(2, 40))
def test_ranges_equal_pythons_and_numpys(first, length, step):
    last = first + length
    assert parse_sizes(f"{first}:{last}:{step}", "--n") == list(range(first, last + 1, step))
    spaced = np.unique(np.geomspace(first, last, step).round())
    assert parse_sizes(f"{first}:{last}:log{step}", "--n") == spaced.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ten",
        "1.5",
        "1,,2",
        "9:1",
        "1:",
        "1:9:0",
        "1:9:1:1",
        "0:9:log3",
        "1:9:log",
        "nan",
        "1:1e12",
    ],
)
def test_bad_sizes_are_quoted_with_the_forms(text):
    with pytest.raises(ValueError, match=f"Cannot read --d '{text}'.*1:300"):
        parse_sizes(text, "--d")
