"""The options that describe a problem whose truth is known."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve.cli.arguments import option_name
from riskcurve.cli.sweep_options import SizeOptions

if TYPE_CHECKING:
    from riskcurve.problems.laws import Law
    from riskcurve.problems.models import Problem

Distribution: TypeAlias = Literal["gaussian", "rademacher", "uniform", "laplace", "student"]

_LAWS = "power:EXPONENT[:SCALE], gaussian[:SCALE], spiked:A,B,...[:BULK] or a list such as 3,2,1"


@Parameter(name="*", group=Group("Problem", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class ProblemOptions:
    """An isotropic problem or, with `theta`, a latent one.

    Parameters
    ----------
    signal
        The length of the coefficients of an isotropic problem, not squared. By default 1.
    noise
        The standard deviation of the noise.
    theta
        The coefficients of a latent problem: power:EXPONENT[:SCALE], gaussian[:SCALE],
        spiked:A,B,...[:BULK], or a list such as 3,2,1.
    eigenvalues
        The variances of the latent features, written as for --theta. By default all 1.
    test_covariance
        Their variances in test rows, if those differ.
    latent
        The number of latent features. By default a list's length, or infinitely many.
    rows
        The distribution of the features.
    noise_law
        The distribution of the noise.
    """

    signal: float | None = None
    noise: float = 1.0
    theta: str | None = None
    eigenvalues: str | None = None
    test_covariance: str | None = None
    latent: int | None = None
    rows: Distribution = "gaussian"
    noise_law: Distribution = "gaussian"

    def sizes(self, sweep: SizeOptions) -> dict[str, Any]:
        """The arguments `n` and `d`. With no table to bound them, they need numbers."""
        if sweep.n in (None, "all"):
            raise ValueError("Give the rows as numbers, as in --n 100 or --n 1:300.")
        if self.theta is None and sweep.d in (None, "all"):
            raise ValueError("Give the features as numbers, as in --d 100 or --d 1:300.")
        return sweep.sizes()

    def build(self, sizes: SizeOptions) -> "Problem":
        """The problem, seen through the features that `sizes` names."""
        common: dict[str, Any] = {
            "noise": self.noise,
            "rows": self.rows,
            "noise_law": self.noise_law,
        }
        features = sizes.feature_map()
        if self.theta is None:
            if sizes.features or {self.eigenvalues, self.test_covariance, self.latent} != {None}:
                raise ValueError(
                    "--eigenvalues, --test-covariance, --latent and --features describe a latent "
                    "problem. Give its coefficients too, as in --theta power:1."
                )
            return rc.Isotropic(1.0 if self.signal is None else self.signal, **common)
        if self.signal is not None:
            raise ValueError("--signal is for an isotropic problem. Give it or --theta, not both.")
        laws = {
            name: self._law(text, option_name(name))
            for name in ("theta", "eigenvalues", "test_covariance")
            if (text := getattr(self, name)) is not None
        }
        return rc.Latent(**laws, features=features, **common)

    def _law(self, text: str, option: str) -> Any:
        try:
            law = _parse_law(text)
        except ValueError as error:
            raise ValueError(f"Cannot read {option} {text!r} ({error}). Write {_LAWS}.") from None
        if self.latent is not None and self.latent < 1:
            raise ValueError(f"--latent must be 1 or more, not {self.latent}.")
        if not isinstance(law, list):
            return replace(law, size=self.latent)
        if self.latent not in (None, len(law)):
            raise ValueError(f"{option} lists {len(law)} values, but --latent is {self.latent}.")
        return law


def _parse_law(text: str) -> "Law | list[float]":
    from riskcurve.problems.laws import Gaussian, PowerLaw, Spiked

    match text.split(":"):
        case ["power", exponent]:
            return PowerLaw(float(exponent))
        case ["power", exponent, scale]:
            return PowerLaw(float(exponent), scale=float(scale))
        case ["gaussian"]:
            return Gaussian()
        case ["gaussian", scale]:
            return Gaussian(float(scale))
        case ["spiked", spikes]:
            return Spiked(_floats(spikes))
        case ["spiked", spikes, bulk]:
            return Spiked(_floats(spikes), bulk=float(bulk))
        case [listed]:
            return _floats(listed)
    raise ValueError("no law has that form")


def _floats(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]
