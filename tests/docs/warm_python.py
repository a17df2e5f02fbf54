"""Stands in for `python SCRIPT`, so that the SDK is imported once and not at each start.

`serve` imports it and forks for each caller. A caller hands over its streams, and waits for that child.
"""

import os
import socket
import sys

ADDRESS = "warm.socket"


def serve():
    import runpy

    import mcp.server.mcpserver  # noqa: F401

    listener = socket.create_server(ADDRESS, family=socket.AF_UNIX)
    print("ready", flush=True)
    while True:
        caller, _ = listener.accept()
        script, streams, *_ = socket.recv_fds(caller, 4096, 3)
        if os.fork() == 0:
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            runpy.run_path(script.decode(), run_name="__main__")
            os._exit(0)
        caller.close()
        for stream in streams:
            os.close(stream)


def call(script):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(ADDRESS)
        socket.send_fds(server, [script.encode()], [0, 1, 2])
        server.recv(1)


if __name__ == "__main__":
    serve() if sys.argv[1] == "serve" else call(sys.argv[1])
