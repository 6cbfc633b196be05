"""Time riskcurve and a peer in turn, check that they agree, and print the ratio."""

import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

import riskcurve as rc

SHARED = Path(__file__).parents[2] / "shared" / "data"
TABLES = {
    "wheat": ("wheat/wheat.csv", "yield_env1", ["yield_env2", "yield_env4", "yield_env5"]),
    "gasoline": ("gasoline/gasoline.csv", "octane", []),
    "riboflavin": ("riboflavin/riboflavin.csv.gz", "y", []),
    "Ames": ("ames/AmesHousing.csv", "SalePrice", []),
    "WHO": ("who_life_expectancy/Life Expectancy Data.csv", "Life expectancy", []),
    "communities": ("communities_crime/communities.data", "128", ["1", "2", "3", "4", "5"]),
}
MODEL_TABLES = {
    "churn": ("mlc_churn.csv", "churn", []),
    "credit": ("credit_data.csv", "Status", []),
    "lending": ("lending_club.csv.gz", "Class", []),
    "attrition": ("attrition.csv", "Attrition", []),
    "hpc": ("hpc_data.csv", "class", []),
    "leaves": ("leaf_id_flavia.csv", "species", []),
    "concrete": ("concrete.csv", "compressive_strength", []),
    "cars": ("car_prices.csv", "Price", []),
    "biomass": ("biomass.csv", "HHV", ["sample", "dataset"]),
    "deliveries": ("deliveries.csv.gz", "time_to_delivery", []),
    "Chicago": ("Chicago.csv.gz", "ridership", []),
}
misses = []


def public_table(name):
    file, target, drop = (TABLES | MODEL_TABLES)[name]
    folder = SHARED / "modeldata" if name in MODEL_TABLES else SHARED
    return rc.read_table(folder / file, target=target, drop=drop)


def public_arrays(name):
    """A public table, one-hot, filled in and standardised."""
    table = public_table(name)
    X = pd.get_dummies(table.X.select_dtypes(exclude="datetime"), dtype=float)
    X = X.fillna(X.mean()).to_numpy(float)
    y = table.y.cat.codes.to_numpy() if table.y.dtype == "category" else table.y.to_numpy(float)
    return (X - X.mean(0)) / (X.std(0) + (X.std(0) == 0)), y


def documents(n, vocabulary, length, rng):
    """The tf-idf matrix of random texts on 20 topics, whose words follow Zipf's law."""
    shares = 1 / (np.arange(vocabulary) + 10)
    ranks = rng.choice(vocabulary, size=(n, length), p=shares / shares.sum())
    is_topical = rng.random((20, vocabulary)) < 0.3
    usual = np.tile(np.arange(vocabulary), (20, 1))
    words = np.where(is_topical, rng.permuted(usual, axis=1), usual)[
        rng.integers(20, size=(n, 1)), ranks
    ]
    places = np.repeat(np.arange(n), length), words.ravel()
    counts = sparse.csr_matrix((np.ones(n * length), places), shape=(n, vocabulary))
    return TfidfTransformer().fit_transform(counts)


def seconds(call, budget=1.5):
    """The least time of as many calls as fit in the budget, and the result."""
    time.sleep(0.15)  # the other side's BLAS threads spin for a while after their last job
    best, spent = float("inf"), 0.0
    # A first call may import modules or page memory in, so it stands alone only if it is long.
    while spent < budget or spent == best < 5:
        result = None  # so that this call can reuse the last one's memory, which is paged in
        start = time.perf_counter()
        result = call()
        elapsed = time.perf_counter() - start
        best, spent = min(best, elapsed), spent + elapsed
    return best, result


def peak_bytes(call):
    """The most memory that Python and NumPy held at once during a call."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def report(title, figure, met, detail=""):
    """Print one figure, and remember it if it misses its target."""
    print(f"{'ok  ' if met else 'MISS'} {title}: {figure}{detail and f'  ({detail})'}", flush=True)
    if not met:
        misses.append(title)


def compare(title, ours, peer, *, agree, target, peer_share=1.0, budget=1.5):
    """Report the peer's time over ours. `peer_share` is the part of the job that the peer does."""
    our_time, our_result = seconds(ours, budget)
    peer_time, peer_result = seconds(peer, budget)
    if not agree(our_result, peer_result):
        raise AssertionError(f"The answers differ: {title}")
    ratio = peer_time / peer_share / our_time
    times = f"{our_time:.3g} s against {peer_time / peer_share:.3g} s"
    if target < 1:
        report(
            title, f"{1 / ratio:.2f} fits", ratio >= target, f"{times}; at most {1 / target:.2g}"
        )
    else:
        report(title, f"{ratio:,.1f}x", ratio >= target, f"{times}; at least {target:,g}x")
    return ratio
