"""Put the library's notes and refusals in the terms of the command line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from riskcurve._memory import TooLarge
from riskcurve.cli.arguments import option_name

OUT_OF_MEMORY = "Out of memory. Use fewer rows, features, repeats or workers."

_KEYWORD_ARGUMENT = re.compile(
    r"""
    (?<!\S)(?P<name>categorical|keep|drop|missing|not_missing|header|skip|decimal|delimiter|quote
      |encoding|sheet|date_order|first_year|transpose|rename_repeats|pad_rows|keep_totals
      |chunk_rows)=
    (?: \[(?P<lines>[\d, ]+)\]                       # skip=[7, 8]
      | \{(?P<column>.+?):\ (?P<cell>[-\d.]+)\}      # missing={'age': -9}
      | (?P<value>-?\d+\.\d+|-?\w+|"[^"]*"|'[^']*')  # decimal=","
    )?
    """,
    re.VERBOSE,
)
_PHRASES = {
    "read it in chunks with read_tall": (
        "riskcurve measure reads such a table in chunks, and riskcurve report takes a sample of it"
    ),
    "or n_jobs": "or --jobs",
}


def as_options(message: str) -> str:
    """Turn advice such as ``skip=[7]`` into ``--skip 7``."""
    for in_python, in_a_shell in _PHRASES.items():
        message = message.replace(in_python, in_a_shell)
    return _KEYWORD_ARGUMENT.sub(_as_option, message)


def _as_option(match: re.Match[str]) -> str:
    if match["lines"]:
        value = match["lines"].replace(",", "")
    elif column := match["column"]:  # the cell goes inside the name's quotes: 'age=-9'
        value = f"{column[:-1]}={match['cell']}{column[-1]}"
    else:
        value = {"False": "none", "True": "", None: ""}.get(match["value"], match["value"])
    return f"{option_name(match['name'])} {value}".rstrip()


@contextmanager
def naming_wide_text(X: Any) -> Iterator[None]:
    """If the job in the block does not fit in memory, name any text columns that make X wide."""
    try:
        yield
    except (TooLarge, MemoryError) as error:
        from riskcurve.tables.chunks import ChunkedColumns, Chunks
        from riskcurve.tables.encoding import Columns

        columns = ChunkedColumns.of(X).layout if isinstance(X, Chunks) else Columns.of(X)
        refusal = error if isinstance(error, TooLarge) else TooLarge(OUT_OF_MEMORY)
        advice = columns.wide_text_advice
        if advice is None:
            raise
        message = str(refusal).removesuffix(f" {advice}")  # the library may have said it already
        message = f"{message} {advice} Leave one out with --drop."
        raise TooLarge(message, refusal.in_chunks) from None
