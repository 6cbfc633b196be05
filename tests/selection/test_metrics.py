"""Each metric against scikit-learn's, and its standard error against fresh rows."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics

from riskcurve.selection.function_metric import as_metric
from riskcurve.selection.metrics import METRICS, standard_error_of_mean
from riskcurve.tables.dataset import Dataset


def correlation(y, guess, sample_weight):
    each = (np.cov(a, b, aweights=sample_weight) for a, b in zip(y.T, guess.T, strict=True))
    return np.mean([c[0, 1] / np.sqrt(c[0, 0] * c[1, 1]) for c in each])


OF_NUMBERS = {
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "correlation": correlation,
}
OF_CLASSES = {
    "log_loss": metrics.log_loss,
    "auc": partial(metrics.roc_auc_score, multi_class="ovr"),
    "average_precision": metrics.average_precision_score,
}


@pytest.mark.parametrize("name", OF_NUMBERS)
@given(st.integers(3, 30), st.integers(1, 3), st.booleans(), st.integers(0, 99))
def test_metrics_of_numbers_are_scikit_learns(name, rows, targets, weighted, seed):
    rng = np.random.default_rng(seed)
    y, guesses = rng.normal(size=(rows, targets)), rng.normal(size=(2, rows, targets))
    weights = rng.uniform(0.1, 3, rows) if weighted else None
    expected = [OF_NUMBERS[name](y, guess, sample_weight=weights) for guess in guesses]
    assert_allclose(METRICS[name].score(y, guesses, weights), expected, atol=1e-12)


@pytest.mark.parametrize("name", [*OF_CLASSES, "error_rate"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_of_classes_are_scikit_learns_with_ties(name, n_classes, weighted):
    rng = np.random.default_rng(0)
    labels, counts = np.arange(40) % n_classes, rng.integers(0, 4, (3, 40, n_classes)) + 1e-30
    guesses, weights = counts / counts.sum(2, keepdims=True), rng.uniform(0.1, 3, 40)
    weights = weights if weighted else None
    if name == "error_rate":
        expected = [
            metrics.zero_one_loss(labels, p.argmax(1), sample_weight=weights) for p in guesses
        ]
    else:
        given = guesses[..., 1] if n_classes == 2 and name != "log_loss" else guesses
        expected = [OF_CLASSES[name](labels, p, sample_weight=weights) for p in given]
    assert_allclose(METRICS[name].score(np.eye(n_classes)[labels], guesses, weights), expected)


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("size", [1, 5])
def test_the_standard_error_is_the_spread_over_fresh_groups(name, size):
    rng, metric, scores, errors = np.random.default_rng(0), METRICS[name], [], []
    groups = np.repeat(np.arange(150), size)
    for _ in range(60):
        signal, noise = rng.normal(size=(2, 150))[:, groups]
        y, guess = (signal + noise)[:, None], signal[:, None]
        if metric.needs_classes:
            y, guess = (np.c_[1 - p, p] for p in (y > 0.5, 1 / (1 + np.exp(1 - 2 * guess))))
        scores.append(metric.score(1.0 * y, guess))
        errors.append(metric.standard_error(1.0 * y, guess, groups=groups))
    # The spread of 60 draws is itself known to about 10%.
    assert 0.75 < np.mean(errors) / np.std(scores, ddof=1) < 1.3


def test_the_standard_error_of_a_mean_is_the_textbooks_in_any_units():
    values = np.random.default_rng(0).normal(size=(20, 3))
    for unit in (1e-200, 1, 1e200):
        found = standard_error_of_mean(values * unit) / unit
        assert_allclose(found, values.std(axis=0, ddof=1) / np.sqrt(20))


def test_undefined_scores_are_nan_and_a_constant_has_no_correlation():
    one_class, varied = np.tile([1.0, 0], (5, 1)), np.arange(5.0)[:, None]
    assert np.isnan(METRICS["auc"].score(one_class, one_class))
    assert np.isnan(METRICS["r2"].score(np.full((5, 1), 0.1), varied))
    assert METRICS["correlation"].score(varied, np.full((5, 1), 0.1)) == 0


@pytest.mark.parametrize(
    ("function", "higher", "response"),
    [
        (metrics.f1_score, True, "labels"),
        (metrics.zero_one_loss, False, "labels"),
        (metrics.roc_auc_score, True, "scores"),
        (metrics.log_loss, False, "probabilities"),
        (lambda truth, guess: -np.mean(truth != guess), True, "labels"),
    ],
)
def test_a_function_says_what_it_needs_and_which_way_is_better(function, higher, response):
    data = Dataset.of(np.eye(10), np.arange(10) < 3, needs_classes=True)
    metric = as_metric(function).for_data(data)
    assert (metric.higher_is_better, metric.response) == (higher, response)


@pytest.mark.parametrize(
    ("y", "positive"), [(list("aaab"), "b"), (list("abbb"), "a"), ([0, 1, 1, 1], "1")]
)
def test_average_precision_is_for_the_larger_number_or_the_rarer_word(y, positive):
    data = Dataset.of(np.eye(4), y, needs_classes=True)
    assert METRICS["average_precision"].for_data(data).positive_name == positive
