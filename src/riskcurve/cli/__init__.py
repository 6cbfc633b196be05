"""The command line: parse, call, print.

Modules here import the numerical libraries inside their functions, so that ``--help`` is quick
and each command loads only what it uses.
"""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from riskcurve._interrupts import handling
from riskcurve._memory import TooLarge
from riskcurve.cli import terminal
from riskcurve.cli.advice import OUT_OF_MEMORY, as_options

# Each is a function in the module of its name.
COMMANDS = (
    "demo", "report", "measure", "forecast", "extrapolate", "theory", "simulate", "scaling",
    "figure", "explore",
)  # fmt: skip

_BAD_INPUT = 2
# A shell reports death by a signal as 128 plus the signal's number.
_INTERRUPTED = 130
_PIPE_CLOSED = 141
_TERMINATED = 143


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, by default the program's own, and return its exit code."""
    # Pictures only go to files, and matplotlib fails on an inherited backend that is not installed.
    os.environ["MPLBACKEND"] = "agg"
    if arguments is None:
        _spare_full_collections()
    try:
        # As an exception, SIGTERM stops the workers and removes temporary files as Ctrl-C does.
        with warnings.catch_warnings(), handling(signal.SIGTERM, lambda _: sys.exit(_TERMINATED)):
            warnings.showwarning = lambda message, *_, **__: terminal.note(str(message), "warning")
            _run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes the stream once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except MemoryError:
        terminal.note(OUT_OF_MEMORY, "error")
        return _BAD_INPUT
    except TooLarge as error:
        terminal.note(as_options(str(error)), "error")
        return _BAD_INPUT
    except UnusedCliTokensError as error:
        advice = "Quote a name that has spaces. For several, repeat the option, as with --target."
        terminal.note(f"{error} {advice}", "error")
        return _BAD_INPUT
    except (CycloptsError, ValueError, OSError) as error:
        terminal.note(str(error), "error")
        return _BAD_INPUT
    return 0


def _spare_full_collections() -> None:
    """Searching all the libraries' objects for garbage costs half a second, and frees nothing."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)  # a full search after 1,000 partial ones, not 10
    atexit.register(gc.freeze)


def _run(arguments: Sequence[str]) -> None:
    app = App(
        name="riskcurve",
        help="How a model's test error moves with rows, features, penalty and training time.",
        default_parameter=Parameter(negative=()),
    )
    # Only the command that was asked for is imported. Help lists them all.
    asked = [name for name in COMMANDS if name in arguments[:1]]
    for order, name in enumerate(asked or COMMANDS):
        app.command(getattr(import_module(f"{__name__}.{name}"), name), sort_key=order)
    command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    command(*bound.args, **bound.kwargs)
