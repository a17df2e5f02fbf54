"""Works out who sent each message of a log.

The messages decide. A marker such as `-->` or `sent` means the opposite in a server's log and in a
client's, so it only breaks ties, by matching the marker of an earlier request.
"""

from inspector.protocol.model import Sender
from inspector.protocol.wire.jsontext import JsonObject, as_object, as_text, dump

_FROM_SERVERS = (
    "elicitation/",
    "sampling/",
    "roots/",
    "notifications/message",
    "notifications/progress",
    "notifications/tools/",
    "notifications/prompts/",
    "notifications/resources/",
    "notifications/elicitation/",
    "notifications/subscriptions/",
    "notifications/tasks",
)
_IN_ANSWERS = {"action", "model", "roots"}


def sender_by_method(message: JsonObject) -> Sender:
    method = as_text(message.get("method"))
    return "server" if not method or method.startswith(_FROM_SERVERS) else "client"


class Senders:
    """Tells who sent each message of one session. It must be given them in order."""

    def __init__(self) -> None:
        # The markers of the requests that have no response yet, by id. Each side counts its own ids.
        self._by_client: dict[str, str] = {}
        self._by_server: dict[str, str] = {}
        self._pings: set[str] = set()

    def of(self, message: JsonObject, marker: str) -> Sender | None:
        """None for a ping and its response: either side sends those, and they are part of no round."""
        key, method = dump(message.get("id")), message.get("method")
        if method == "ping":
            self._pings.add(key)
            return None
        if method == "notifications/cancelled":
            key = dump(as_object(message.get("params")).get("requestId"))
            by_client = self._speaker(key, marker, otherwise="server") == "client"
            (self._by_client if by_client else self._by_server).pop(key, None)
            return "client" if by_client else "server"
        if method is not None:
            sender = sender_by_method(message)
            if "id" in message:
                (self._by_client if sender == "client" else self._by_server)[key] = marker
            return sender
        if key in self._pings and message.get("result") == {}:
            self._pings.remove(key)
            return None
        if key in self._by_client and key in self._by_server and message.get("result"):
            by_client = bool(_IN_ANSWERS & as_object(message["result"]).keys())
        else:
            by_client = key in self._by_server and self._speaker(key, marker, "client") == "client"
        (self._by_server if by_client else self._by_client).pop(key, None)
        return "client" if by_client else "server"

    def _speaker(self, key: str, marker: str, otherwise: Sender) -> Sender:
        """Where both sides use the id and no marker helps, it is about the server's, which is the newer."""
        if key not in self._by_server:
            return "client"
        clients, servers = self._by_client.get(key), self._by_server[key]
        if clients is not None and clients != servers and marker in (clients, servers):
            return "client" if marker == clients else "server"
        return otherwise
