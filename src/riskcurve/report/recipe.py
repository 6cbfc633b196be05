"""The lines of Python that fit a diagnosis's recommended model."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from riskcurve.analysis.diagnosis import Diagnosis

_WIDTH = 80


@dataclass(frozen=True)
class Source:
    """Where a table came from.

    Attributes
    ----------
    name
        What the page calls it.
    notes
        A sentence for each thing that was inferred or left out in reading it.
    code
        Python that defines ``X``, ``y`` and, if there are any, ``groups``. It may use ``rc``.
    """

    name: str = "Your table"
    notes: tuple[str, ...] = ()
    code: str = "# X, y and any groups are those that were diagnosed."

    @classmethod
    def of_file(
        cls,
        path: Path,
        options: Mapping[str, object],
        notes: tuple[str, ...],
        *,
        sampled: bool = False,
    ) -> Self:
        """A file that `read_table` read with these `options`, or that had to be `sampled`."""
        given = {key: value for key, value in options.items() if value not in (None, (), [])}
        arguments = [_literal(str(path)), *(f"{key}={_literal(v)}" for key, v in given.items())]
        call = f"table = rc.{'read_or_sample' if sampled else 'read_table'}"
        code = f"{call}({', '.join(arguments)})"
        if len(code) > _WIDTH:
            code = f"{call}(\n" + "".join(f"    {a},\n" for a in arguments) + ")"
        names = ["X", "y", *["groups"] * ("groups" in given)]
        unpacked = f"{', '.join(names)} = {', '.join(f'table.{name}' for name in names)}"
        return cls(path.name, notes, f"{code}\n{unpacked}")


def recipe(found: Diagnosis, source: Source) -> str:
    """A script that leaves the fitted model in ``model``."""
    if not found.is_learnable:
        name = "DummyClassifier" if found.is_labels else "DummyRegressor"
        imports, fitting = [f"from sklearn.dummy import {name}"], f"model = {name}().fit(X, y)"
    else:
        name = "TunedRidgeClassifier" if found.is_labels else "TunedRidge"
        options = [] if found.standardize else ["standardize=False"]
        options += [f"drop={_literal(found.id_columns)}"] if found.id_columns else []
        encoder = f"rc.TableEncoder({', '.join(options)})"
        groups = f", {name.lower()}__groups=groups" if found.groups else ""
        imports = [
            "from sklearn.pipeline import make_pipeline",
        ]
        fitting = (
            f"model = make_pipeline({encoder}, rc.{name}(alphas={found.alpha:.6g}))\n"
            f"model.fit(X, y{groups})"
        )
    return "\n".join(["import riskcurve as rc", *imports, "", source.code, fitting])


def _literal(value: object) -> str:
    """Python for a value, in which no character of a name can break out or hide."""
    if isinstance(value, list | tuple):
        items = [_literal(item) for item in value]
        return f"[{', '.join(items)}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_literal(k)}: {_literal(v)}' for k, v in value.items())}}}"
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and not {*value} & {*"'\""} else text
