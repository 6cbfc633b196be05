"""Jobs that are awkward for the usual routes: many levels, a doubtful rank, tuning at every n."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, TargetEncoder
from threadpoolctl import threadpool_limits
from timing import compare, report, seconds

import riskcurve as rc
from riskcurve.report.page import render


def table(n, d, rng):
    X = rng.normal(size=(n, d))
    return X, X @ rng.normal(size=d) / np.sqrt(d) + rng.normal(size=n)


def many_levels(rng):
    """Boosting takes at most 255 levels, so the peer needs one of these encoders."""
    encoders = {
        "ordinal codes": OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        "target encoding": TargetEncoder(),
    }
    times = []
    for n in (2000, 20_000):
        (X, y), levels = table(n, 8, rng), rng.integers(n // 10, size=n)
        X = pd.DataFrame(X).add_prefix("x").assign(shop=[f"s{level}" for level in levels])
        y += rng.normal(size=n // 10)[levels] / 2
        with threadpool_limits(2):
            times.append(ours := seconds(lambda X=X, y=y: render(rc.diagnose(X, y)), 0.1)[0])
            for name, encoder in encoders.items():
                text = make_column_transformer((encoder, ["shop"]), remainder="passthrough")
                boosting = make_pipeline(text, HistGradientBoostingRegressor())
                peer = seconds(partial(learning_curve, boosting, X, y), 0.1)[0]
                title = f"report on {n:,} rows and {n // 10:,} levels, against {name}"
                report(title, f"{peer / ours:.2f}x", ours <= peer, f"{ours:.1f} s, {peer:.1f} s")
    growth = times[1] / times[0]
    report("ten times the rows and levels", f"{growth:.1f} times as long", growth <= 10)


def few_inputs(rng):
    for n in (300, 1000):
        job = {"n": n, "d": range(1, 3 * n + 1), "features": rc.RandomFeatures("fourier")}
        few, many = (
            seconds(partial(rc.measure, *table(2 * n, d, rng), **job, repeats=1, rng=0))[0]
            for d in (3, 30)
        )
        title = f"Fourier features of 3 inputs at every d, n = {n:,}"
        report(title, f"{few / many:.1f} times those of 30", few <= 5 * many, f"{few:.2f} s")


def every_n(rng):
    X, y = table(2000, 35, rng)
    test, sizes, alphas = (X[1600:], y[1600:]), np.arange(8, 1600, 16), np.logspace(-3, 5, 100)

    def loop():
        fits = (RidgeCV(alphas).fit(X[:n], y[:n]) for n in sizes)
        return np.array([np.mean((fit.predict(test[0]) - test[1]) ** 2) for fit in fits])

    compare(
        "tuned ridge at every n of 2000 x 35, against a RidgeCV loop",
        partial(
            rc.measure, X[:1600], y[:1600], rc.Ridge("auto"), n="all", test=test, shuffle=False
        ),
        loop,
        agree=lambda ours, theirs: np.allclose(ours.test.sel(n=sizes[6:]), theirs[6:], rtol=0.02),
        target=25,
        peer_share=len(sizes) / 1600,
    )


def main():
    rng = np.random.default_rng(17)
    many_levels(rng)
    few_inputs(rng)
    every_n(rng)
