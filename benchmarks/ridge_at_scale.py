"""`TunedRidge` with thousands of targets, groups of columns and large sparse tables."""

import warnings
from functools import partial

import numpy as np
from himalaya import ridge as himalaya
from himalaya.kernel_ridge import ColumnKernelizer, Kernelizer, MultipleKernelRidgeCV
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from timing import compare, documents, peak_bytes, public_arrays, report

import riskcurve as rc


def against(title, ours, peer, X, y, n, target, splits=1):
    """Time two fits to n rows, and compare their errors on the others, over some random splits."""
    errors = np.zeros(2)
    for seed in range(splits):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [n])
        centred = y - y[train].mean(axis=0)  # not every peer fits an intercept
        calls = [partial(model.fit, X[train], centred[train]) for model in (ours, peer)]
        if seed == 0:
            compare(title, *calls, agree=lambda *_: True, target=target)
        models = (ours, peer) if seed == 0 else [call() for call in calls]
        errors += [np.mean((model.predict(X[test]) - centred[test]) ** 2) for model in models]
    report(
        "  squared error over the peer's",
        f"{errors[0] / errors[1]:.3f}",
        errors[0] < 1.02 * errors[1],
    )
    return calls


def many_targets():
    rng, alphas = np.random.default_rng(0), np.logspace(0, 6, 20)
    for n, d, k, decay in [(2000, 1000, 5000, 0), (700, 3000, 8000, 0.5)]:
        X = (rng.normal(size=(n + 500, d)) * np.arange(1, d + 1.0) ** -decay).astype(np.float32)
        signal = X @ rng.normal(size=(d, k)).astype(np.float32)
        y = (signal / signal.std() * rng.uniform(0, 2, k) + rng.normal(size=signal.shape)).astype(
            np.float32
        )
        peers = {
            "RidgeCV": (RidgeCV(alphas, alpha_per_target=True), 6),
            "himalaya": (
                himalaya.RidgeCV(
                    alphas, fit_intercept=True, solver_params={"n_targets_batch": 500}
                ),
                4,
            ),
        }
        for name, (peer, target) in peers.items():
            ours = rc.TunedRidge(alphas, alpha_per_target=True)
            calls = against(
                f"{n} x {d} float32, {k} targets, against {name}",
                ours,
                peer,
                X,
                y,
                n,
                target,
            )
            share = peak_bytes(calls[0]) / peak_bytes(calls[1])
            report("  memory", f"{share:.2f} of the peer's", share <= 1)


def groups():
    rng = np.random.default_rng(0)
    for n, widths, k in [
        (400, (20, 300, 1000), 1),
        (1000, (100, 2000, 500), 1),
        (2000, (10, 50, 200), 1),
        (600, (50, 400, 800), 500),
    ]:
        labels = np.repeat(np.arange(3), widths)
        X = rng.normal(size=(n + 2000, len(labels)))
        sizes = (
            np.array([[1.5], [0.7], [0.1]])
            if k == 1
            else rng.dirichlet([0.5] * 3, k).T ** 0.5 * 1.5
        )
        y = X @ (rng.normal(size=(len(labels), k)) * (sizes / np.sqrt(widths)[:, None])[labels])
        against_random_search(
            f"{n} x {widths}" + f", {k} targets" * (k > 1),
            X,
            y + rng.normal(size=y.shape),
            labels,
            n,
        )
    for name, n in [("wheat", 450), ("communities", 1000)]:
        X, y = public_arrays(name)
        labels = np.arange(X.shape[1]) * 3 // X.shape[1]
        against_random_search(f"{name} in thirds", X, y[:, None], labels, n, splits=10)


def against_random_search(title, X, y, labels, n, splits=1):
    options = {"n_iter": 30, "alphas": np.logspace(-1, 6, 20), "progress_bar": False}
    if X.shape[1] > n:  # the peer's faster form
        kernels = [(str(g), Kernelizer("linear"), np.flatnonzero(labels == g)) for g in range(3)]
        search = MultipleKernelRidgeCV("precomputed", solver_params=options, random_state=0)
        peer = make_pipeline(ColumnKernelizer(kernels), search)
    else:
        peer = himalaya.GroupRidgeCV(labels, solver_params=options, random_state=0)
    ours = rc.TunedRidge(feature_groups=labels, alpha_per_target=True)
    against(f"{title}, against 30 rounds of random search", ours, peer, X, y, n, 10, splits)


def large_sparse():
    rng, alphas = np.random.default_rng(0), np.logspace(-2, 3, 20)
    peer = GridSearchCV(Ridge(), {"alpha": alphas}, scoring="neg_mean_squared_error")
    for n, d, length in [(20_000, 100_000, 100), (60_000, 15_000, 25)]:
        X = documents(n + 5000, d, length, rng)
        y = X @ rng.normal(size=d) + rng.normal(size=X.shape[0]) / 2
        for title, ours in [
            ("those 20 penalties", rc.TunedRidge(alphas)),
            ("its own search", rc.TunedRidge()),
        ]:
            calls = against(
                f"tf-idf, {n} x {d}, {title}, against GridSearchCV", ours, peer, X, y, n, 4
            )
        print(f"       memory: {peak_bytes(calls[0]) / (12 * X[:n].nnz):.1f} times that of X")


def main():
    warnings.filterwarnings("ignore", module="himalaya")
    for part in (many_targets, groups, large_sparse):
        part()
