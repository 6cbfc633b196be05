"""The options that say where a result goes, and the writing of it."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from cyclopts import Group, Parameter

from riskcurve._files import replacing, scratch_beside
from riskcurve.cli import terminal
from riskcurve.cli.arguments import Flag, Outputs

if TYPE_CHECKING:
    from riskcurve.curves.result import RiskCurve

PICTURES = (".png", ".pdf", ".svg")
TABLES = {".csv": "to_csv", ".json": "to_json", ".npz": "save"}
"""The method of a result that writes each other kind of file."""

Field: TypeAlias = Literal[
    "test", "median", "train", "excess", "bias", "variance", "noise", "sampling_bias",
    "sampling_variance", "error_rate", "rank", "norm", "alpha", "steps", "time", "components",
]  # fmt: skip

OUTPUT = Group("Output", sort_key=5)
_PRINT_DPI = 300


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """Files and standard output.

    Parameters
    ----------
    output
        A file to write, by its extension: png, pdf or svg for a picture, csv or json for the
        numbers, npz to load again in Python. May be repeated.
    json
        Print strict JSON, and nothing else, in place of the summary.
    """

    output: Outputs = ()
    json: Flag = False

    @property
    def pictures(self) -> list[Path]:
        """The files that are to be drawn."""
        return [path for path in self.output if path.suffix.lower() in PICTURES]

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Refuse, before any work is done, a file that could not or must not be written."""
        check_writable(self.output, (*PICTURES, *TABLES), inputs)

    def deliver(self, result: Any, summary: str, **drawing: Any) -> None:
        """Write each file, and then print `summary` or the result's JSON."""
        # Numbers first, so that long work is not lost to a picture that cannot be drawn.
        for path in self.output:
            if method := TABLES.get(path.suffix.lower()):
                getattr(result, method)(path)
        if self.pictures:
            _draw(result, self.pictures, drawing)
        terminal.say(result.to_json() if self.json else summary)
        terminal.wrote(self.output, as_notes=self.json)


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class CurveOutput(OutputOptions):
    """Files and standard output, for a curve.

    Parameters
    ----------
    field
        What the picture shows, if not the test error. May be repeated.
    kind
        By default lines, or a heat map for two long axes. A stack shows noise, bias and variance.
    """

    field: Annotated[Sequence[Field], Parameter(show_default=False)] = ()
    kind: Literal["lines", "heatmap", "stack"] | None = None

    def check_picture(self, sizes: Mapping[str, object], swept: bool) -> None:
        """Refuse, before any work is done, a picture that these axes could not make."""
        if not self.pictures:
            if self.field or self.kind:
                raise ValueError("--field and --kind shape a picture. Add one, as in -o curve.png.")
            return
        axes = swept + sum(isinstance(size, list | str) for size in sizes.values())
        allowed = {"heatmap": (2,), "stack": (1,)}.get(self.kind or "", (0, 1, 2))
        if axes not in allowed:
            picture = f"--kind {self.kind} takes" if self.kind else "A picture takes at most"
            raise ValueError(
                f"{picture} {allowed[-1]} of --n, --d and the learner's parameter as a list or "
                f"range, not {axes}. Change that, or write a table with -o curve.csv."
            )

    def deliver_curve(
        self,
        curve: "RiskCurve",
        earlier_notes: Sequence[str] = (),
        subject: str | None = None,
        **inputs: object,
    ) -> None:
        """Deliver `curve`, recording in it further `inputs` and the `earlier_notes`.

        Those notes have been printed already. The picture's title starts with `subject`.
        """
        dataset, notes = curve.dataset, curve.attrs["notes"]
        terminal.notes(notes)
        dataset.attrs["notes"] = []  # or the summary would repeat them
        summary = type(curve)(dataset).summary()
        dataset.attrs |= {"notes": [*earlier_notes, *notes], **inputs}
        title = _title(curve, subject) if subject and self.pictures else None
        drawing = {"field": self.field or None, "kind": self.kind, "title": title}
        self.deliver(type(curve)(dataset), summary, **drawing)


def check_writable(paths: Iterable[Path], suffixes: Sequence[str], inputs: Iterable[Path]) -> None:
    """Refuse a file of another kind, one that could not be written, and any of the inputs."""
    existing = [path for path in inputs if path.exists()]
    for path in paths:
        if reason := _obstacle(path, suffixes, existing):
            raise ValueError(f"Cannot write {path}: {reason}.")


def _obstacle(path: Path, suffixes: Sequence[str], inputs: Sequence[Path]) -> str | None:
    if path.suffix.lower() not in suffixes:
        return f"the name must end in one of {', '.join(suffixes)}"
    if path.exists():
        if any(map(path.samefile, inputs)):
            return "it is the input. Choose another name"
        if not path.is_file():
            return "it is not a plain file"
        if not os.access(path, os.W_OK):
            return "it is read-only"
    target = Path(os.path.realpath(path))
    try:
        with scratch_beside(target):
            return None
    except OSError as error:
        return f"no file can be made in {target.parent} ({error.strerror})"


def _title(curve: "RiskCurve", subject: str) -> str:
    from riskcurve.plots import naming

    return f"{subject}: {naming.shared([naming.facts_of(curve)], ['learner', 'n', 'd'])}"


def _draw(result: object, paths: Sequence[Path], options: Mapping[str, Any]) -> None:
    from riskcurve.plots.curves import figure

    save_picture(figure(result, **options), paths)


def save_picture(picture: Any, paths: Sequence[Path]) -> None:
    """Write a matplotlib figure to each file, fit for print."""
    import matplotlib

    for path in paths:
        # In memory first, as matplotlib's PDF writer hides a full disk behind an AttributeError.
        content = io.BytesIO()
        # Journals refuse the Type 3 fonts that matplotlib embeds by default.
        with matplotlib.rc_context({"pdf.fonttype": 42}):
            picture.savefig(content, format=path.suffix[1:].lower(), dpi=_PRINT_DPI)
        with replacing(path) as scratch:
            scratch.write_bytes(content.getvalue())
