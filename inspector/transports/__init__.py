"""Ways to carry messages to a server. They report what happens as frames, failures included."""

from collections.abc import AsyncGenerator
from typing import Protocol

from inspector.model import Frame
from inspector.protocol.messages import Outgoing


class Transport(Protocol):
    name: str

    def exchange(self, outgoing: Outgoing) -> AsyncGenerator[Frame, None]:
        """Yields the client's frame before sending it, then the server's up to the reply.

        Closing the generator early cancels the request.
        """

    async def close(self) -> None: ...
