"""Ways to carry messages to a server. They report what happens as frames, failures included."""

from collections.abc import AsyncGenerator, Callable
from typing import Protocol, TypeAlias

from inspector.protocol.messages import Outgoing
from inspector.protocol.model import Frame

# Takes the frames that arrive outside any exchange. A failure among them ends the connection.
Listener: TypeAlias = Callable[[Frame], None]


class Transport(Protocol):
    """Carries a session's messages to one server, and gives what comes back as frames."""

    name: str
    # Whether all replies share one channel, and so come to the listener.
    shared: bool
    # Whether the client may respond to the server's own requests.
    takes_responses: bool

    async def open(self, listener: Listener) -> list[Frame]:
        """Gives the frames of opening; the last is a failure if it did not work."""

    def exchange(self, outgoing: Outgoing) -> AsyncGenerator[Frame, None]:
        """Yields the client's frame before sending it, then whatever comes back on the same request."""

    async def close(self) -> None: ...
