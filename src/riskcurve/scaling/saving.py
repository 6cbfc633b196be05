"""A law as a file: its runs, its settings, its optimum and its refits."""

from pathlib import Path

from riskcurve.scaling.bootstrap import BootstrapSample
from riskcurve.scaling.inference import Estimate
from riskcurve.scaling.regression import LawRegression
from riskcurve.scaling.runs import Runs

_FILE_KIND = "ScalingLaw"


def save(estimate: Estimate, path: Path) -> None:
    """Write `estimate`, whole or not at all."""
    import xarray as xr

    from riskcurve.curves import storage

    regression, runs = estimate.regression, estimate.regression.runs
    # These keys are the file format: renaming one makes saved laws unreadable.
    arrays = {
        "amounts": (("input", "run"), runs.amounts),
        "loss": ("run", runs.loss),
        "rows": ("run", runs.rows),
        "vectors": (("fit", "parameter"), estimate.bootstrap.thetas),
    }
    if runs.run_ids is not None:
        arrays["run_ids"] = ("run", runs.run_ids)
    attrs = {
        "inputs": runs.inputs,
        "pins": dict(regression.pins),
        "tied": regression.tied,
        "delta": regression.delta,
        "stretch": estimate.bootstrap.width_factor,
        "seed": estimate.seed,
        "cost": estimate.cost,
        "table_notes": estimate.table_notes,
    }
    storage.save(xr.Dataset(arrays, attrs=attrs), path, kind=_FILE_KIND)


def load(path: Path) -> Estimate:
    """Read what `save` wrote."""
    from riskcurve.curves import storage

    saved = storage.load(path, kind=_FILE_KIND)
    attrs = saved.attrs
    try:
        amounts, loss, rows = (saved[name].values for name in ("amounts", "loss", "rows"))
        run_ids = saved["run_ids"].values if "run_ids" in saved else None
        runs = Runs(tuple(attrs["inputs"]), amounts, loss, rows, run_ids)
        regression = LawRegression(runs, attrs["pins"], attrs["tied"], attrs["delta"])
        bootstrap = BootstrapSample(saved["vectors"].values, attrs["stretch"])
        notes = tuple(map(str, attrs.get("table_notes", ())))
        estimate = Estimate(regression, bootstrap, attrs["seed"], attrs["cost"], notes)
        regression.objective(estimate.theta)  # raises if the arrays' shapes disagree
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot load {path}: it is damaged ({error!r}).") from error
    return estimate
