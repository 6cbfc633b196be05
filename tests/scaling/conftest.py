import numpy as np
import pandas as pd
import pytest

import riskcurve as rc


@pytest.fixture(scope="session")
def truth():
    return {
        "floor": 1.8,
        "size_coef": 480.0,
        "size_exponent": 0.35,
        "data_coef": 2100.0,
        "data_exponent": 0.37,
    }


@pytest.fixture(scope="session")
def make_runs():
    """A function that gives runs of the law in `truth`, by default on a 5 x 5 grid."""

    def make(noise=0.0, seed=0, size=None, data=None):
        if size is None:
            size, data = np.reshape(
                np.meshgrid(np.logspace(7, 10, 5), np.logspace(9, 12, 5)), (2, -1)
            )
        error = noise * np.random.default_rng(seed).standard_normal(len(size))
        loss = (1.8 + 480 / size**0.35 + 2100 / data**0.37) * np.exp(error)
        return {"size": size, "data": data, "loss": loss}

    return make


@pytest.fixture(scope="session")
def law(make_runs):
    return rc.fit_scaling_law(**make_runs(0.01), bootstrap=200)


@pytest.fixture(scope="session")
def public_runs(shared_data):
    """A function that gives the size, data and loss of each group in a public table."""

    def load(file, by, loss):
        return {
            name: {"size": runs["params"], "data": runs["tokens"], "loss": runs[loss]}
            for name, runs in pd.read_csv(shared_data / file).groupby(by)
        }

    return load
