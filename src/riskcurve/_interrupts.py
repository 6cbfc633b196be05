"""Put off Ctrl-C over a short step that it would leave in disorder."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Deliver any Ctrl-C when the block ends. Processes started within it never hear one."""
    heard: list[int] = []
    try:
        with ExitStack() as undo:
            is_main = threading.current_thread() is threading.main_thread()
            if is_main and callable(handler := signal.getsignal(signal.SIGINT)):
                undo.callback(signal.signal, signal.SIGINT, handler)
                signal.signal(signal.SIGINT, lambda number, _: heard.append(number))
            # The mask is what children inherit. It is not enough, as another thread may be told.
            if hasattr(signal, "pthread_sigmask"):
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            yield
    finally:
        if heard:
            signal.raise_signal(signal.SIGINT)
