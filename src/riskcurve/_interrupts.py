"""Put off Ctrl-C and SIGTERM over a short step that they would leave in disorder."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Deliver Ctrl-C and SIGTERM when the block ends. Processes started in it never hear Ctrl-C."""
    heard: list[int] = []
    try:
        with ExitStack() as undo:
            for number in signal.SIGINT, signal.SIGTERM:
                undo.enter_context(handling(number, heard.append))
            # The mask is what children inherit. It is not enough, as another thread may be told.
            if hasattr(signal, "pthread_sigmask"):
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            yield
    finally:
        # SIGTERM goes first, or the exception from a Ctrl-C would lose it.
        for pending in sorted(set(heard), reverse=True):
            signal.raise_signal(pending)


@contextmanager
def handling(number: int, handler: Callable[[int], object]) -> Iterator[None]:
    """Within the block, call ``handler(number)`` on that signal, unless it is being ignored."""
    with ExitStack() as undo:
        # Only the main thread may set a handler, and None is one that Python could not put back.
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and (previous := signal.getsignal(number)) not in (signal.SIG_IGN, None):
            undo.callback(signal.signal, number, previous)
            signal.signal(number, lambda *_: handler(number))
        yield
