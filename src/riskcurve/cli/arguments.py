"""The kinds of argument, and the checks on them, that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeAlias

from cyclopts import Parameter

Flag: TypeAlias = Annotated[bool, Parameter(show_default=False)]
# Without allow_leading_hyphen, "-" for standard input would be read as an option.
File: TypeAlias = Annotated[Path, Parameter(allow_leading_hyphen=True)]
Lines: TypeAlias = Annotated[Sequence[int], Parameter(consume_multiple=1, show_default=False)]

# Without json_list=False, a value in square brackets would be read as a list.
Names: TypeAlias = Annotated[
    Sequence[str], Parameter(consume_multiple=1, json_list=False, show_default=False)
]
"""Several values after one option, as in ``--drop a b``."""
Repeated: TypeAlias = Annotated[Sequence[str], Parameter(json_list=False, show_default=False)]
"""One value each time that the option is given, as in ``--budget 1e20 --budget 1e21``."""
Outputs: TypeAlias = Annotated[
    Sequence[Path], Parameter(alias="-o", json_list=False, show_default=False)
]


def option_name(argument: str) -> str:
    """The option for a Python argument: ``--step-size`` for ``step_size``."""
    return "--" + argument.replace("_", "-")


def checked_seed(seed: int) -> int:
    """The value of ``--seed``, which must not be negative."""
    if seed < 0:
        raise ValueError(f"--seed must be 0 or more, not {seed}.")
    return seed
