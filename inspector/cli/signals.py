"""A stdio server runs in a group of its own, so it ends only if the inspector stops in good order."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_WAKE_SECONDS = 0.2


@contextmanager
def stopping_like_ctrl_c() -> Iterator[None]:
    """For SIGTERM, and for the terminal being closed. A signal that is ignored, as under nohup, stays so."""
    known = (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
    taken = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, _interrupt)
    try:
        with _sigint_handled():
            yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def interruptible_read() -> Iterator[None]:
    """Under asyncio Ctrl+C only cancels the task, which a blocked read would never notice."""
    with ExitStack() as undo:
        undo.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        # A signal that comes just before the read blocks is not handled until something wakes the read.
        if hasattr(signal, "setitimer"):
            undo.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, lambda *_: None))
            timer = signal.setitimer(signal.ITIMER_REAL, _WAKE_SECONDS, _WAKE_SECONDS)
            undo.callback(signal.setitimer, signal.ITIMER_REAL, *timer)
        yield


@contextmanager
def _sigint_handled() -> Iterator[None]:
    """asyncio stops in good order only through its SIGINT handler, and sets none where SIGINT is ignored.

    So in a shell's background job, the signal is blocked instead.
    """
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN or not hasattr(signal, "pthread_sigmask"):
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _interrupt(_number: int, frame: FrameType | None) -> None:
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)
