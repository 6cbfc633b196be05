import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_digits

import riskcurve as rc
from riskcurve.neural import experiment
from riskcurve.neural.result import NetworkCurve
from riskcurve.plots.curves import figure
from riskcurve.runner.jobs import reporting_progress

X, Y = load_diabetes(return_X_y=True)


def sweep(X=X, y=Y, **options):
    return rc.width_sweep(
        X, y, **{"widths": [2, 5, 20], "n": 100, "epochs": 20, "rng": 0} | options
    )


def test_counts_parameters_and_marks_rows_times_outputs():
    pixels, digits = load_digits(return_X_y=True)
    curve = sweep(pixels, digits.astype(str), widths=[2, 10, 60], n=200, epochs=200)
    assert isinstance(curve, rc.RiskCurve)
    assert curve.d.values.tolist() == [65 * h + (h + 1) * 10 for h in (2, 10, 60)]
    assert curve.threshold == 2000
    assert "d = 2000, rows times outputs" in curve.summary()
    assert curve.sel(width=[2, 10]).threshold is None
    wide = curve.sel(width=60)
    assert wide.train_error_rate < 0.02 < wide.error_rate < 0.2
    assert curve.sel(width=2).train_error_rate > 0.3
    with pytest.raises(ValueError, match=r"\[2, 10, 60\]"):
        curve.sel(width=3)


def test_learns_what_no_linear_fit_can():
    X = np.random.default_rng(0).normal(size=(700, 2))
    y = np.abs(X).sum(axis=1)
    assert sweep(X, y, widths=30, n=500, epochs=150).test < 0.02 * y.var()


def test_errors_are_in_the_units_of_the_target():
    np.testing.assert_allclose(sweep(y=1e9 + 1e3 * Y).test, 1e6 * sweep().test, rtol=1e-4)


def test_a_seed_repeats_the_run_and_inputs_stay_as_they_were():
    before = X.copy(), Y.copy()
    first = sweep(rng=None)
    assert sweep(rng=first.attrs["seed"]) == first != sweep(rng=1)
    np.testing.assert_array_equal(X, before[0])
    np.testing.assert_array_equal(Y, before[1])


@pytest.mark.parametrize("stopping", [{}, {"early_stopping": True, "patience": 3, "epochs": 200}])
def test_a_width_does_not_depend_on_the_others(stopping):
    alone = sweep(widths=5, **stopping)
    assert alone.axes == ()
    np.testing.assert_allclose(alone.test, sweep(**stopping).sel(width=5).test, rtol=1e-4)


def test_warm_starts_change_only_the_widths_below_the_threshold():
    warm, fresh = sweep(warm_start=True), sweep()
    assert fresh.d[1] < fresh.threshold < fresh.d[2]
    np.testing.assert_allclose(warm.test[[0, 2]], fresh.test[[0, 2]], rtol=1e-4)
    assert warm.train[1] < min(warm.train[0], fresh.train[1])


def test_early_stopping_helps_on_noise_and_never_looks_at_the_test_rows():
    options = {"X": X[:100], "y": Y[:100], "widths": 50, "epochs": 1500}
    stopped = sweep(**options, test=(X[100:], Y[100:]), early_stopping=True)
    assert stopped.test < 0.8 * sweep(**options, test=(X[100:], Y[100:])).test
    other = sweep(**options, test=(5 * X[100:], -Y[100:]), early_stopping=True)
    assert 0 < other.epochs == stopped.epochs < 1500
    assert other.train == stopped.train


def test_groups_stay_whole_between_fitting_stopping_and_testing(monkeypatch):
    seen, original = [], experiment.Data.of
    spy = lambda X, *rest: seen.append(set(X[:, 0])) or original(X, *rest)  # noqa: E731
    monkeypatch.setattr(experiment.Data, "of", spy)
    groups = 1 + np.arange(len(X)) % 40
    sweep(groups[:, None] / 40, groups=groups, standardize=False, early_stopping=True, epochs=1)
    assert len(seen) == 3
    assert sum(map(len, seen)) == len(set.union(*seen))


def test_takes_text_and_missing_cells():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": rng.choice(["a", "b", "c"], 300), "size": rng.normal(size=300)})
    frame.loc[::7, "size"] = np.nan
    y = frame["kind"].map({"a": 0.0, "b": 5.0, "c": -5.0})
    curve = sweep(frame, y, widths=8, epochs=200)
    assert curve.d == 6 * 8 + 9  # three levels, the size, its gaps and a bias for each unit
    assert curve.test < 0.01 * y.var()


def test_repeats_give_quantiles_and_progress_reaches_the_end(tmp_path):
    calls = []
    with reporting_progress(lambda *call: calls.append(call)):
        curve = sweep(repeats=3, warm_start=True, early_stopping=True, patience=2)
    assert (curve.low < curve.high).all()
    assert calls == sorted(calls)
    assert calls[-1][0] == calls[-1][1]
    curve.save(tmp_path / "curve.npz")
    assert NetworkCurve.load(tmp_path / "curve.npz").threshold == 100
    assert rc.RiskCurve.load(tmp_path / "curve.npz").summary() == curve.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"widths": [0]}, "widths must be"),
        ({"widths": "all"}, "widths must be"),
        ({"widths": 10**12}, "Reduce the widths"),
        ({"n": [10, 20]}, "n must be"),
        ({"n": 442}, "too large"),
        ({"epochs": 0}, "epochs must be"),
        ({"batch_size": 1.5}, "batch_size must be"),
        ({"step_size": -1}, "step_size must be"),
        ({"momentum": 1}, "momentum must be"),
        ({"warm_start": "yes"}, "warm_start must be"),
        ({"patience": 5}, "add early_stopping"),
        ({"n": 1, "early_stopping": True}, "two or more"),
        ({"groups": np.arange(442), "test": (X, Y)}, "groups serve only"),
        ({"device": "abacus"}, "device='abacus'"),
        ({"step_size": 50.0}, "diverged at width .* Lower step_size"),
        ({"step_size": 500.0, "epochs": 1}, "diverged"),
    ],
)
def test_refuses_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        sweep(**options)


def test_says_how_to_install_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModuleNotFoundError, match="pip install torch"):
        sweep()


def test_pytorch_is_loaded_only_to_train():
    code = "import sys, riskcurve as rc; rc.width_sweep, rc.plot; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_plot_says_that_d_counts_parameters():
    curve, plain = sweep(epochs=1), rc.measure(X, Y, n=100, d=[2, 5], repeats=1, rng=0)
    assert figure(curve).axes[0].get_xlabel() == "Parameters, d"
    assert figure(plain).axes[0].get_xlabel() == "Features, d"
    assert figure(curve, plain).axes[0].get_xlabel() == "Features or parameters, d"
