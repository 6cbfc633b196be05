"""Reading files, against pandas.read_csv."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from timing import SHARED, TABLES, peak_bytes, report, seconds

import riskcurve as rc

# The most time that reading may take, as a multiple of the peer's.
TIME_LIMITS = {"tall numbers": 3, "wide numbers": 0.2, "timestamps": 3, "Ames": 3}
# The most memory that it may hold, as a multiple of the result's.
MEMORY_LIMIT = 3


def written_files(folder):
    """Yield the title, the path and the target of each file."""
    rng = np.random.default_rng(0)
    times = pd.DataFrame(rng.normal(size=(200_000, 2)).round(3))
    times["time"] = pd.date_range("2020", periods=len(times), freq="min")
    frames = {
        "tall numbers": pd.DataFrame(rng.normal(size=(300_000, 20))),
        "wide numbers": pd.DataFrame(rng.normal(size=(150, 40_000)).round(5)),
        "timestamps": times,
    }
    for title, frame in frames.items():
        frame.add_prefix("c").to_csv(path := Path(folder, f"{title}.csv"), index=False)
        yield title, path, "c0"
    if SHARED.is_dir():
        yield "Ames", SHARED / TABLES["Ames"][0], TABLES["Ames"][1]


def peak_with_arrow(call):
    """The peak of Python and NumPy plus that of Arrow, which need not come at the same time."""
    usual = pa.default_memory_pool()
    pa.set_memory_pool(counting := pa.proxy_memory_pool(usual))
    try:
        return peak_bytes(call) + counting.max_memory()
    finally:
        pa.set_memory_pool(usual)


def main():
    with tempfile.TemporaryDirectory() as folder:
        for title, path, target in written_files(folder):
            ours = partial(rc.read_table, path, target=target)
            our_time, table = seconds(ours)
            peer_time, frame = seconds(partial(pd.read_csv, path))
            numbers = table.X.select_dtypes("number")
            np.testing.assert_allclose(numbers, frame[numbers.columns], rtol=1e-12)
            ratio, limit = our_time / peer_time, TIME_LIMITS[title]
            times = f"{our_time:.3g} s against {peer_time:.3g} s; at most {limit:g}"
            report(f"{title}, time", f"{ratio:.2f} of pandas'", ratio <= limit, times)
            if "numbers" in title:
                ratio = peak_with_arrow(ours) / (8 * frame.size)
                figure, limit = f"{ratio:.1f} of the result's", MEMORY_LIMIT
                report(f"{title}, memory", figure, ratio <= limit, f"at most {limit}")
