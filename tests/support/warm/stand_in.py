"""Takes the place of `python`: hands its streams to a fork, passes signals on, and ends as the fork does."""

import marshal
import os
import signal
import socket
import sys
from contextlib import suppress

PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main(address, *arguments):
    if arguments[0] == "-c":
        os.execv(sys.executable, [sys.executable, *arguments])
    listener = os.environ.pop("TELL_PID_TO", None)
    with socket.socket(socket.AF_UNIX) as keeper, keeper.makefile() as told:
        keeper.connect(address)
        socket.send_fds(keeper, [b"."], [0, 1, 2])
        keeper.sendall(marshal.dumps((arguments, os.getcwd(), dict(os.environ))))  # noqa: PTH109 - starts sooner
        pid = int(told.readline())

        def pass_on(number, _):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

        for number in PASSED_ON:
            signal.signal(number, pass_on)
        # Otherwise nobody would notice that the fork closes one of them.
        os.closerange(0, 3)
        if listener:
            os.write(int(listener), b"%d\n" % pid)
        code = int(told.readline())
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
