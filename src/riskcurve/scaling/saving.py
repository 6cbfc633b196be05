"""An estimate as a file, in the container that all results use."""

from pathlib import Path

import xarray as xr

from riskcurve.curves import storage
from riskcurve.scaling.bootstrap import Draws
from riskcurve.scaling.estimate import Estimate
from riskcurve.scaling.fitter import Fitter
from riskcurve.scaling.runs import Runs

_KIND = "ScalingLaw"


def save(estimate: Estimate, path: Path) -> None:
    """Write the runs, the settings, the optimum and its refits."""
    fitter, runs = estimate.fitter, estimate.fitter.runs
    arrays = {
        "amounts": (("input", "run"), runs.amounts),
        "loss": ("run", runs.loss),
        "rows": ("run", runs.rows),
        "vectors": (("fit", "parameter"), estimate.draws.vectors),
    }
    attrs = {
        "inputs": runs.inputs,
        "pins": dict(fitter.pins),
        "tied": fitter.tied,
        "delta": fitter.delta,
        "stretch": estimate.draws.stretch,
        "seed": estimate.seed,
        "cost": estimate.cost,
    }
    storage.save(xr.Dataset(arrays, attrs=attrs), path, kind=_KIND)


def load(path: Path) -> Estimate:
    """Read what `save` wrote."""
    saved = storage.load(path, kind=_KIND)
    attrs = saved.attrs
    try:
        runs = Runs(tuple(attrs["inputs"]), *(saved[k].values for k in ("amounts", "loss", "rows")))
        fitter = Fitter(runs, attrs["pins"], attrs["tied"], attrs["delta"])
        draws = Draws(saved["vectors"].values, attrs["stretch"])
        estimate = Estimate(fitter, draws, attrs["seed"], attrs["cost"])
        fitter.objective(estimate.theta)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot load {path}: it is damaged ({error!r}).") from error
    return estimate
