"""Past one core and past memory: workers, BLAS threads, and 5,000,000 x 200 streamed.

The streamed runs need about 13 GB of scratch disk. Pass a smaller number of rows to try them out.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits
from timing import compare, report, seconds

import riskcurve as rc

COLUMNS, PART = 200, 10_000
# Two timings of the same work differ by about this much.
NOISE = 0.05
PEAK = "; print(next(s for s in open('/proc/self/status') if 'VmHWM' in s).split()[1])"


def parts(rows):
    """The same float32 table, a part at a time."""
    rng = np.random.default_rng(0)
    coefficients = rng.normal(size=COLUMNS)
    for _ in range(rows // PART):
        X = (rng.normal(size=(PART, COLUMNS)) + 3).astype(np.float32)
        yield X, X @ coefficients + rng.normal(size=PART)


def fitted_in_parts(rows):
    model = rc.MinNormRegressor()
    for X, y in parts(rows):
        model.partial_fit(X, y)
    return model


def write_parquet(path, rows):
    import pyarrow as pa
    from pyarrow import parquet

    names = [*(f"x{j}" for j in range(COLUMNS)), "y"]
    tables = (pa.table([*X.T, y], names) for X, y in parts(rows))
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def agree(one, other):
    return np.allclose(one.median, other.median, rtol=1e-6)


def jobs(scale):
    """Many small repeats, and a few that are near the size at which threads are allowed."""
    X, y = next(parts(PART))
    problem, count = rc.Isotropic(2, 1), max(round(1000 * scale), 2)
    every_d = {"n": 100, "d": range(1, 201), "repeats": count, "rng": 0}
    few = {"repeats": 2, "rng": 0}
    small = {
        "simulate, 100 x 200, every d": partial(rc.simulate, problem, **every_d),
        "simulate, 20 x 40": partial(rc.simulate, problem, n=20, d=40, repeats=5 * count, rng=0),
        "measure, 100 x 200, every d": partial(rc.measure, X[:300], y[:300], **every_d),
    }
    large = {
        f"simulate, {n} x {2 * n}, every d": partial(
            rc.simulate, problem, n=n, d=range(1, 2 * n), **few
        )
        for n in (round(900 * scale), round(1100 * scale))
    }
    large["measure, tuned ridge on random features"] = partial(
        rc.measure, X[:2000], y[:2000], rc.Ridge("auto"), n=round(1200 * scale), d=2000,
        features=rc.RandomFeatures("fourier"), **few,
    )  # fmt: skip
    return small, large


def on_one_thread(job):
    with threadpool_limits(1):
        return job()


def cores(scale):
    small, large = jobs(scale)
    for title, job in small.items():
        job(n_jobs=2)  # starts the workers, which later calls reuse
        compare(
            f"Two workers against one: {title}",
            partial(job, n_jobs=2),
            job,
            agree=agree,
            target=1.7,
        )
    for title, job in (small | large).items():
        usual, single = seconds(job), seconds(partial(on_one_thread, job))
        assert agree(usual[1], single[1]), title
        ratio = single[0] / usual[0]
        report(f"Default threads against one: {title}", f"{ratio:.2f}x", ratio >= 1 - NOISE)


def report_peak(title, code):
    """Run `code` in a fresh process, and report the most memory that it had resident."""
    run = subprocess.run(
        [sys.executable, "-c", code + PEAK],
        cwd=Path(__file__).parent,
        stdout=subprocess.PIPE,
        check=True,
    )
    gigabytes = int(run.stdout.split()[-1]) * 1024 / 1e9
    report(title, f"{gigabytes:.2f} GB", gigabytes < 1, "under 1 GB")


def streaming(rows):
    X, y = map(np.concatenate, zip(*parts(both := min(rows, 200_000)), strict=True))
    whole = rc.MinNormRegressor().fit(X, y).coef_
    gap = np.abs(fitted_in_parts(both).coef_ - whole).max() / np.abs(whole).max()
    report(f"Coefficients in parts against whole, {both:,} rows", f"{gap:.0e}", gap < 1e-9)
    size = f"{rows:,} x {COLUMNS}"
    report_peak(f"partial_fit on {size}", f"import scale; scale.fitted_in_parts({rows})")
    with tempfile.TemporaryDirectory() as folder:
        write_parquet(path := Path(folder) / "tall.parquet", rows)
        options = f"--target y --d all --n 1000:{rows * 4 // 5}:log10 --chunk-rows {PART}"
        command = ["measure", str(path), *options.split()]
        report_peak(
            f"riskcurve measure on {size} in Parquet",
            f"from riskcurve.cli import main; assert not main({command})",
        )


def main(rows=5_000_000):
    with threadpool_limits(cpu_count()):  # as in a fresh process
        cores(max(rows / 5_000_000, 0.05))
    streaming(rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
