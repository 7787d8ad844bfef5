"""Steps that Ctrl-C must not cut in two."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect once this ends. A process that is started within it never gets one."""
    pending: list[int] = []
    try:
        with ExitStack() as stack:
            # A mask alone does not do, since another thread would take the signal and Python raise it in this one.
            if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT)):
                handler = signal.signal(signal.SIGINT, lambda number, _: pending.append(number))
                stack.callback(signal.signal, signal.SIGINT, handler)
            if hasattr(signal, "pthread_sigmask"):
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            yield
    finally:
        if pending:
            signal.raise_signal(signal.SIGINT)
