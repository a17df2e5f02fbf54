"""Makes signals stop a command in good order.

A stdio server runs in a process group of its own, so it ends only if the inspector lives to end it.
"""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_WAKE_SECONDS = 0.2


@contextmanager
def stopping_like_ctrl_c() -> Iterator[None]:
    """Treats SIGTERM, and the closing of the terminal, as Ctrl+C.

    A signal that is already ignored, as under nohup, stays ignored.
    """
    known = (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
    taken = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, _interrupt)
    try:
        with _sigint_handled(), _woken_after_a_signal():
            yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def interruptible_read() -> Iterator[None]:
    """Lets Ctrl+C interrupt a blocking read.

    Under asyncio, Ctrl+C only cancels the task, which a blocked read would never notice.
    """
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def _woken_after_a_signal() -> Iterator[None]:
    """Keeps waking the main thread once a signal has come, so that the signal's handler runs.

    Python runs a handler only when the main thread is awake. A signal that comes just before that thread
    blocks, or that goes to another thread, does not wake it.
    """
    if not hasattr(signal, "pthread_kill"):
        yield
        return
    main, ended = threading.get_ident(), threading.Event()
    signalled, noting = socket.socketpair()
    noting.setblocking(False)

    def wake() -> None:
        signalled.recv(1)
        while not ended.wait(_WAKE_SECONDS):
            signal.pthread_kill(main, signal.SIGURG)

    waker = threading.Thread(target=wake, daemon=True)
    with signalled, noting, ExitStack() as undo:
        undo.callback(signal.signal, signal.SIGURG, signal.signal(signal.SIGURG, lambda *_: None))
        waker.start()
        undo.callback(waker.join)
        undo.callback(noting.shutdown, socket.SHUT_WR)
        undo.callback(ended.set)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(noting.fileno(), warn_on_full_buffer=False))
        yield


@contextmanager
def _sigint_handled() -> Iterator[None]:
    """Gives SIGINT a handler where it is ignored, as in a shell's background job, and blocks it instead.

    asyncio stops in good order only through its SIGINT handler, and it sets none while SIGINT is ignored.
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
    """Handles a signal by calling the current SIGINT handler."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)
