import functools
import os
import shutil
from importlib.metadata import version
from pathlib import Path

# The checks of scikit-learn 1.6 cannot be imported without this, and SciPy reads it on import.
if version("scikit-learn").startswith("1.6."):
    os.environ["SCIPY_ARRAY_API"] = "1"

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import riskcurve as rc

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    with api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """Tests run side by side, and their matrices are small."""
    import scipy.linalg  # noqa: F401  (loads the second BLAS, so that the limit reaches it)

    with threadpool_limits(1):
        yield


PUBLIC_TABLES = {
    "wheat": ("wheat/wheat.csv", "yield_env1", ["yield_env2", "yield_env4", "yield_env5"]),
    "gasoline": ("gasoline/gasoline.csv", "octane", []),
    "riboflavin": ("riboflavin/riboflavin.csv.gz", "y", []),
    "ames": ("ames/AmesHousing.csv", "SalePrice", []),
    "who": ("who_life_expectancy/Life Expectancy Data.csv", "Life expectancy", []),
    "communities": ("communities_crime/communities.data", "128", ["1", "2", "3", "4", "5"]),
}


@pytest.fixture(scope="session")
def public_arrays(shared_data):
    """A function from a public table's name to X (one-hot, filled in, in raw units) and y."""

    @functools.cache
    def load(name):
        file, target, drop = PUBLIC_TABLES[name]
        table = rc.read_table(shared_data / file, target=target, drop=drop)
        X = pd.get_dummies(table.X, dtype=float)
        return X.fillna(X.mean()).to_numpy(float), np.asarray(table.y, float)[:, None]

    return load


@pytest.fixture(params=PUBLIC_TABLES)
def public_table(request, public_arrays):
    return public_arrays(request.param)
