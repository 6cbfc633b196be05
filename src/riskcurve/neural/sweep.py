"""`width_sweep`: the error of networks with one hidden layer, at each width."""

from __future__ import annotations

import math
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._checks import checked_count, require_flags
from riskcurve._random import seed_of
from riskcurve._types import Arrays, Seed
from riskcurve.curves.experiment import Holdout
from riskcurve.curves.labels import label_curve
from riskcurve.curves.sizes import Sizes, parse_sizes
from riskcurve.neural.plan import SweepPlan
from riskcurve.neural.result import NetworkCurve
from riskcurve.neural.training import MomentumSgd
from riskcurve.runner.cache import Cache
from riskcurve.runner.jobs import run
from riskcurve.runner.summary import quantiles
from riskcurve.tables.dataset import Dataset

# The default patience is this many epochs, or enough for this many steps if that is more.
_PATIENCE_EPOCHS = 30
_PATIENCE_STEPS = 500


def width_sweep(
    X: pd.DataFrame | ArrayLike,
    y: pd.DataFrame | pd.Series | ArrayLike,
    *,
    widths: int | Iterable[int],
    n: int | None = None,
    test: float | tuple[Any, Any] | None = None,
    groups: ArrayLike | None = None,
    shuffle: bool = True,
    standardize: bool = True,
    epochs: int = 200,
    batch_size: int = 128,
    step_size: float | None = None,
    momentum: float = 0.9,
    warm_start: bool = False,
    early_stopping: bool = False,
    patience: int | None = None,
    repeats: int = 1,
    rng: Seed = None,
    device: str | None = None,
) -> NetworkCurve:
    """Train a ReLU network with one hidden layer at each width, by momentum SGD on squared error.

    Needs PyTorch, which the ``torch`` extra installs.

    Parameters
    ----------
    X, y, test, groups, shuffle
        As for `measure`. Class labels are one-hot targets, and are split without stratifying.
        Numeric targets are centred and scaled for training, and errors are in their own units.
    widths : int or sequence of int
        The numbers of hidden units.
    n : int, optional
        The training rows. By default, the whole training pool.
    standardize : bool, default True
        Whether to give columns zero mean and unit variance on the training pool.
    epochs, batch_size : int
        The passes over the rows, each in a fresh order, and the rows in a step.
    step_size, momentum : float
        A step is ``v = momentum v + gradient; w -= step_size v``, for half the squared error,
        summed over outputs and averaged over the batch. By default the step is at most the inverse
        of a row's mean squared length.
    warm_start : bool, default False
        Whether each network below the threshold starts from the trained one before it.
    early_stopping : bool, default False
        Whether to hold out a tenth of the n rows, and keep the weights of the best epoch on them.
    patience : int, optional
        With `early_stopping`, the epochs without a gain after which a network is done. By default
        30, or enough for 500 steps if that is more.
    repeats : int, default 1
        How often to draw the split, the starting weights and the batches.
    rng : int or numpy.random.Generator, optional
        The seed, which the result records even if none is given.
    device : str, optional
        PyTorch's name of a device. By default a CUDA GPU if there is one, and else "cpu".

    Returns
    -------
    RiskCurve
        Its ``d`` counts parameters, and its ``threshold`` is n times the outputs. The fields are
        ``width``, ``test``, ``train`` and ``step_size``; ``error_rate`` and ``train_error_rate``
        for labels; the best ``epochs`` if stopping early; and quantiles over several repeats.
    """
    require_flags(
        shuffle=shuffle, standardize=standardize, warm_start=warm_start,
        early_stopping=early_stopping,
    )  # fmt: skip
    sizes = _checked_widths(widths)
    descent = MomentumSgd(epochs, batch_size, step_size, momentum)
    seed = seed_of(rng)
    repeats = checked_count(repeats, "repeats")
    data = Dataset.of(X, y, groups=groups)
    n = None if n is None else checked_count(n, "n")
    holdout, rows = Holdout.of(data, test, n, shuffle=shuffle, stratify=False)
    if groups is not None and holdout.has_test_set and not early_stopping:
        raise ValueError("With a separate test set, groups serve only early_stopping: omit them.")
    patience = _patience(early_stopping, patience, math.ceil(rows.largest / batch_size))
    plan = SweepPlan(
        holdout.seeded(seed), rows.largest, sizes.values.tolist(), descent, warm_start, patience,
        standardize, seed,
    )  # fmt: skip
    fields, device_used = _run(plan, repeats, device)
    curve = label_curve(
        {name: values[None] for name, values in fields.items()},
        source="measurement",
        learner="ReLU network",
        n=rows,
        d=Sizes(np.array(plan.parameters), sizes.is_axis),
        seed=seed,
        repeats=repeats,
        notes=data.X.notes,
        **holdout.record(),
        standardize=standardize,
        warm_start=warm_start,
        early_stopping=early_stopping,
        patience=patience or None,
        **vars(descent),
        shuffle=shuffle,
        device=device_used,
    )
    return NetworkCurve(curve.dataset)


def require_torch() -> None:
    """Say how to install PyTorch, if it is missing."""
    if find_spec("torch") is None:
        raise ModuleNotFoundError(
            "Training networks needs PyTorch. Install it with: pip install torch",
            name="torch",
        )


def _checked_widths(widths: int | Iterable[int]) -> Sizes:
    if widths is None or isinstance(widths, str):
        raise ValueError(f"widths must be numbers of units, such as [4, 16, 64], not {widths!r}.")
    return parse_sizes(widths, "widths")


def _patience(early_stopping: bool, patience: int | None, steps_per_epoch: int) -> int:
    if patience is None:
        return max(_PATIENCE_EPOCHS, _PATIENCE_STEPS // steps_per_epoch) if early_stopping else 0
    if not early_stopping:
        raise ValueError("patience says when to stop early: add early_stopping=True, or omit it.")
    return checked_count(patience, "patience")


def _run(plan: SweepPlan, repeats: int, device: str | None) -> tuple[Arrays, str]:
    """The fields at each width, and the device that computed them."""
    require_torch()
    from riskcurve.neural.experiment import NetworkExperiment
    from riskcurve.neural.stack import ROWS_AT_ONCE, checked_device

    plan.require_room(ROWS_AT_ONCE)
    experiment = NetworkExperiment(plan, repeats, checked_device(device))
    summary = run(experiment, repeats, Cache(plan.seed))
    fields: Arrays = {"width": np.array(plan.widths), **summary.means()}
    if plan.patience:
        fields["epochs"] = summary.lower_median("epochs").astype(np.int64)
    if repeats > 1:
        fields |= quantiles(summary.draws["test"])
    return fields, str(experiment.device)
