"""Run the benchmarks: all of them, or those named on the command line."""

import argparse
import importlib
import sys

import scipy.linalg  # noqa: F401  (loads the second BLAS, so that the limit reaches it)
import timing
from threadpoolctl import threadpool_info, threadpool_limits

NAMES = [
    "curves",
    "simulation",
    "equivalents",
    "conditions",
    "sketch",
    "explorer",
    "estimators",
    "logistic",
    "kernels",
    "ridge_at_scale",
    "intervals",
    "classifiers",
    "gaps",
    "reading",
    "survey",
    "survey_sizes",
    "corners",
    "forecast",
    "model_forecast",
    "extrapolation",
    "report",
    "scaling",
    "scaling_backtest",
    "network",
    "scale",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="|".join(NAMES))
    parser.add_argument("--threads", type=int, default=1, help="BLAS threads for both sides")
    arguments = parser.parse_args()
    with threadpool_limits(arguments.threads):
        kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
        print(f"BLAS threads: {arguments.threads}; kernels: {', '.join(kernels)}")
        for name in arguments.names:
            module = importlib.import_module(name)
            print(f"\n{module.__doc__.splitlines()[0]}")
            module.main()
    sys.exit(bool(timing.misses))
