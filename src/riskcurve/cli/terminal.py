"""All that the commands print. Names come from users' files, so nothing is read as markup."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Timer
from typing import TextIO

# Shorter work than this would only make the bar flicker.
SECONDS_BEFORE_BAR = 1.0


def say(text: str) -> None:
    """Print part of the answer, on standard output."""
    _print(text, sys.stdout)


def note(text: str, kind: str = "note") -> None:
    """Print a remark on standard error."""
    _print(f"{kind}: {text}", sys.stderr)


def notes(texts: Iterable[str]) -> None:
    """Print each of several remarks."""
    for text in texts:
        note(text)


def wrote(paths: Iterable[Path], *, as_notes: bool = False) -> None:
    """Name the files that were written; `as_notes` if standard output holds JSON or a script."""
    tell = note if as_notes else say
    for path in paths:
        tell(f"Wrote {path}")


@contextmanager
def progress(doing: str) -> Iterator[None]:
    """Show the repeats done within the block, if it takes long and a terminal is watching."""
    from rich import progress as bars
    from rich.console import Console

    from riskcurve.runner.jobs import reporting_progress

    console = Console(stderr=True)
    bar = bars.Progress(
        bars.TextColumn(doing, markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task = bar.add_task(doing, total=None)
    delay = Timer(SECONDS_BEFORE_BAR, bar.start)
    delay.start()
    try:
        with reporting_progress(lambda done, total: bar.update(task, completed=done, total=total)):
            yield
    finally:
        delay.cancel()
        delay.join()
        if bar.live.is_started:
            bar.stop()


def _print(text: str, stream: TextIO) -> None:
    """Spell out control characters, which a terminal would obey, and what it cannot encode."""
    inert = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    encoding = stream.encoding or "utf-8"
    print(inert.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
