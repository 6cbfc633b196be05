"""`RiskCurve`: the result of theory, simulation and measurement alike."""

import copy
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from riskcurve.curves import landmarks, storage, wording
from riskcurve.learners.edges import edge_notes


class Point(Mapping[str, float]):
    """One row of a curve. Its columns are keys and attributes: ``point.d``, ``point["test"]``."""

    __slots__ = ("_columns",)

    def __init__(self, columns: Mapping[str, float]) -> None:
        self._columns = dict(columns)

    def __getitem__(self, name: str) -> float:
        return self._columns[name]

    def __getattr__(self, name: str) -> float:
        if name.startswith("_") or name not in self._columns:
            raise AttributeError(f"This point has no {name!r}.")
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"Point({', '.join(f'{name}={value:.6g}' for name, value in self.items())})"


class RiskCurve:
    """Error against rows, features and a learner's parameter. Immutable.

    `riskcurve.theory`, `riskcurve.simulate` and `riskcurve.measure` return one. Each field is a
    read-only ``xarray.DataArray``, found as ``curve.test`` or ``curve["test"]``:

    - ``test``, ``train``: the mean score in the curve's `metric`, averaged over targets. By default
      that is the squared error, noise included;
    - ``median``, ``low``, ``high``: the 50%, 5% and 95% quantiles of one fit's test score;
    - ``stderr``: the uncertainty of ``test``;
    - ``excess``, ``bias`` (squared), ``variance``, ``noise``: only where the truth is known;
    - ``rank``, ``sampling_variance``, ``error_rate``, and the parameter if it was tuned.

    A field that the source cannot know is absent; `fields` lists those present.
    """

    __slots__ = ("_dataset",)

    def __init__(self, dataset: xr.Dataset) -> None:
        if not {"n", "test"} <= set(dataset.variables) or not (
            {"source", "learner"} <= set(dataset.attrs)
        ):
            raise ValueError("A RiskCurve needs n and test, and a source and learner in attrs.")
        self._dataset = dataset.copy(deep=True)
        for variable in self._dataset.variables.values():
            variable.data.flags.writeable = False

    @property
    def dataset(self) -> xr.Dataset:
        """A copy of all the fields and their labels, with `attrs` as its attributes."""
        return self._dataset.copy(deep=True)

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy of the record: source, method, learner, oracle, seed, notes and other inputs."""
        return copy.deepcopy(self._dataset.attrs)

    @property
    def axes(self) -> tuple[str, ...]:
        """The names of the arguments that were swept: n, d and the parameter, in that order."""
        return tuple(map(str, self._dataset["test"].dims))

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the values known at each point."""
        return tuple(map(str, self._dataset.data_vars))

    @property
    def metric(self) -> str:
        """The name of the metric that the scores are in, such as "mse" or "auc"."""
        return self._dataset.attrs.get("metric", "mse")

    @property
    def higher_is_better(self) -> bool:
        """Whether a higher score is a better one, as with AUC and R^2."""
        return self._dataset.attrs.get("higher_is_better", False)

    @property
    def label(self) -> str:
        """A few words for a legend: the learner, the source, and whether it is an oracle."""
        return wording.label(self._dataset.attrs)

    @property
    def peak(self) -> Point | None:
        """Where the error stands highest above both sides, or None if there is no such place.

        An end of the curve is no peak, nor is a bump within the noise of the repeats. The median
        decides where there is one, since near a peak the mean is heavy-tailed or infinite. With
        several axes this is the tallest of the peaks along d (along n if d is fixed). Where a
        higher score is better, it is a dip in the score.
        """
        index = landmarks.peak(self._dataset)
        return None if index is None else self._point(index)

    @property
    def best(self) -> Point:
        """The point of least mean test error, or of the highest score."""
        return self._point(landmarks.best(self._dataset))

    @property
    def threshold(self) -> int | None:
        """The interpolation threshold: the size at which the rank meets the rows.

        It is a value of whichever of n and d is swept; None if both or neither are, or if the
        curve does not cross it, or if the model is not linear. For networks it is the rows times
        the outputs.
        """
        return landmarks.threshold(self._dataset)

    def sel(self, **labels: Any) -> Self:
        """Select by value, as in ``sel(n=100, d=slice(50, 150))``. A number drops its axis."""
        dataset = self._dataset
        for name, wanted in labels.items():
            dataset = _select(dataset, name, wanted)
        if "at_edge" in dataset:  # the notes on edges must count only the sizes that are left
            parameter = dataset.attrs["parameter"]
            stale = set(edge_notes(self._dataset["at_edge"], parameter))
            notes = [note for note in dataset.attrs["notes"] if note not in stale]
            notes += edge_notes(dataset["at_edge"], parameter)
            dataset = dataset.assign_attrs(notes=notes)
        return type(self)(dataset)

    def to_frame(self) -> pd.DataFrame:
        """A row for each point, with columns n, d, the learner's parameter and each field."""
        return pd.DataFrame(storage.columns(self._dataset))

    def summary(self) -> str:
        """A few lines of plain text: what was run, the peak, the threshold, the best point."""
        return "\n".join(wording.summary(self._dataset, self.peak, self.best, self.threshold))

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """`to_frame` as CSV text, which is also written to `path` if one is given."""
        return storage.export(storage.csv_text(self.to_frame()), path)

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """The record, landmarks and points as strict JSON, also written to `path` if given.

        Infinities are the strings "Infinity" and "-Infinity", and unknown values are null.
        """
        document = self.attrs | {
            "axes": self.axes,
            "peak": self.peak,
            "best": self.best,
            "threshold": self.threshold,
            "points": self.to_frame().to_dict("records"),
        }
        return storage.export(storage.json_text(document), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the curve, whole or not at all, to a file that `load` reads back exactly."""
        storage.save(self._dataset, Path(path), kind="RiskCurve")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. Nothing in it is run."""
        return cls(storage.load(Path(path), kind="RiskCurve"))

    def __contains__(self, name: str) -> bool:
        return name in self._dataset.variables

    def __getitem__(self, name: str) -> xr.DataArray:
        if name not in self:
            raise KeyError(self._lacks(name))
        return self._dataset[name].copy(deep=False)

    def __getattr__(self, name: str) -> xr.DataArray:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self:
            raise AttributeError(self._lacks(name))
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *map(str, self._dataset.variables)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RiskCurve) and self._dataset.identical(other._dataset)

    def __reduce__(self) -> tuple[type[Self], tuple[xr.Dataset]]:
        return type(self), (self._dataset,)

    def __repr__(self) -> str:
        return f"RiskCurve: {self.summary()}\nFields: {', '.join(self.fields)}"

    def _repr_html_(self) -> str:
        return wording.html(self.summary(), self.to_frame())

    def _point(self, index: tuple[int, ...]) -> Point:
        row = self._dataset.isel(dict(zip(self.axes, index, strict=True)))
        return Point({name: values.item() for name, values in storage.columns(row).items()})

    def _lacks(self, name: str) -> str:
        return f"This curve has no {name!r}. Its fields are {', '.join(self.fields)}."


def _select(dataset: xr.Dataset, name: str, wanted: Any) -> xr.Dataset:
    if name not in dataset.coords:
        known = ", ".join(map(str, dataset.coords))
        raise ValueError(f"Cannot select by {name!r}: choose from {known}.")
    values = np.atleast_1d(dataset[name].values)
    if isinstance(wanted, slice):
        found = np.arange(len(values))[
            pd.Index(values).slice_indexer(wanted.start, wanted.stop, wanted.step)
        ]
        complete = found.size > 0
    else:
        # Penalties from logspace are rarely the exact floats that one types.
        matches = np.isclose(np.asarray(wanted, float).reshape(-1, 1), values, rtol=1e-12, atol=0)
        found = np.flatnonzero(matches.any(axis=0))
        complete = found.size > 0 and bool(matches.any(axis=1).all())
    if not complete:
        raise ValueError(
            f"This curve lacks {name} = {wanted!r}. It has {wording.extent(name, values)}."
        )
    if name not in dataset.dims:
        return dataset
    return dataset.isel({name: found if isinstance(wanted, slice) or np.ndim(wanted) else found[0]})
