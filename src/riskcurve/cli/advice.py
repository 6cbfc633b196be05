"""Put the library's notes and refusals in the terms of the command line."""

import re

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
    "leave a column out": "leave a column out with --drop",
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
