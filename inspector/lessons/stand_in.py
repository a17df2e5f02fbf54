"""The command of a lesson's server. It hands its streams to a fork of the warm process, and ends with it.

Without a warm process it runs the lesson itself. It starts on every save, so it imports next to nothing.
"""

import marshal
import os
import socket
import sys

# In the lessons' folder, which only the user can enter. A relative name is never too long for a socket.
SOCKET = ".warm"
_POLL_SECONDS = 1


def main(*arguments: str) -> int:
    """Has the warm process run the lesson, and exits with its code. If there is none, runs it here."""
    try:
        supervisor = socket.socket(socket.AF_UNIX)
        supervisor.connect(SOCKET)
        socket.send_fds(supervisor, [b"."], [0, 1, 2])
        supervisor.sendall(marshal.dumps((arguments, dict(os.environ))))
        forked = bool(supervisor.recv(1))
    except (AttributeError, OSError):  # Windows has no such sockets.
        forked = False
    if not forked:
        from inspector.lessons.running import run

        return run(*arguments)
    # While this process held the streams too, the client would not notice the fork closing one.
    os.closerange(0, 3)
    supervisor.settimeout(_POLL_SECONDS)
    parent = os.getppid()
    while os.getppid() == parent:
        try:
            os._exit(ord(supervisor.recv(1) or b"\1"))
        except TimeoutError:
            continue
    os._exit(1)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
