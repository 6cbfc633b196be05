"""The options that say which sizes to try, and how often."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve.cli.arguments import checked_seed
from riskcurve.cli.sizes import parse_sizes

if TYPE_CHECKING:
    from riskcurve.problems.features import FeatureMap

_MAPS = {
    "first": "FirstFeatures",
    "subset": "RandomSubset",
    "sketch": "GaussianSketch",
    "polynomial": "Polynomial",
    "splines": "Splines",
}


@Parameter(name="*", group=Group("Sizes", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class SizeOptions:
    """Rows and features.

    Parameters
    ----------
    n
        Training rows: 100, or 50,100,200, or 1:300 (both ends included), 10:300:10 (a step),
        1:1000:log25 (25 sizes in equal ratios), or all.
    d
        Features, written as for --n.
    features
        What the d features are: the first columns (the default), a random subset, a Gaussian
        sketch, polynomials or splines of a few columns, or random features of the last three kinds.
    bandwidth
        Of fourier features, where the default suits the spread of the rows; or else of kernel
        ridge, which tunes it by default.
    """

    n: str | None = None
    d: str | None = None
    features: (
        Literal["first", "subset", "sketch", "polynomial", "splines", "fourier", "relu", "tanh"]
        | None
    ) = None
    bandwidth: float | None = None

    def sizes(self) -> dict[str, Any]:
        """The arguments `n` and `d`."""
        return {"n": parse_sizes(self.n, "--n"), "d": parse_sizes(self.d, "--d")}

    def feature_map(self) -> "FeatureMap":
        """The argument `features`."""
        if self.features == "fourier":
            return rc.RandomFeatures(self.features, self.bandwidth)
        if self.features in ("relu", "tanh"):
            return rc.RandomFeatures(self.features)
        return getattr(rc, _MAPS[self.features or "first"])()


@Parameter(name="*", group=Group("Repeats", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class RepeatOptions:
    """Randomness and workers.

    Parameters
    ----------
    repeats
        How many random draws to summarise. The default suits the job.
    seed
        One seed gives one result, whatever the number of workers.
    jobs
        Workers for the repeats; -1 for one a core.
    """

    repeats: int | None = None
    seed: int = 0
    jobs: int | None = None

    def arguments(self) -> dict[str, Any]:
        """The arguments `rng`, `n_jobs` and, if it was given, `repeats`."""
        if self.jobs == 0:
            raise ValueError("--jobs must be a number of workers, or -1 for one a core, not 0.")
        repeats = {} if self.repeats is None else {"repeats": self.repeats}
        return {"rng": checked_seed(self.seed), "n_jobs": self.jobs, **repeats}
