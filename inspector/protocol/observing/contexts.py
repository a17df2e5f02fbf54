"""What the traffic around the calls says about the connection that they run on."""

from collections.abc import Hashable
from dataclasses import replace

from inspector.protocol.catalog import LISTINGS
from inspector.protocol.model import Connection, Frame, new_id
from inspector.protocol.reading import outcome_of, sent_in
from inspector.protocol.revisions import LEGACY, META_CAPABILITIES, META_CLIENT, META_REVISION, MODERN
from inspector.protocol.wire.jsontext import JsonObject, as_object, as_text, dump

DESCRIBING_METHODS = {"server/discover", "initialize", *(listing.method for listing in LISTINGS)}

_UNNAMED = "another client"


class Context:
    """Works out the connection that observed calls run on: for one session, or for traffic with none."""

    def __init__(self, template: Connection) -> None:
        self._template = template
        self._exchanges: dict[tuple[str, str | None], list[Frame]] = {}
        self._offer: JsonObject = {}
        self._agreed = ""
        self._connections: dict[Hashable, Connection] = {}

    def learn(self, frames: list[Frame]) -> None:
        """Takes a whole greeting, or a page of a list."""
        call, got = sent_in(frames).call, outcome_of(frames)
        if got.status != "complete":
            return
        if call.method == "initialize":
            self._offer, self._agreed = call.params, as_text(got.result.get("protocolVersion"))
        page = (call.method, dump(call.params["cursor"]) if "cursor" in call.params else None)
        if page not in self._exchanges or outcome_of(self._exchanges[page]).result != got.result:
            if page[1] is None:
                self._exchanges = {
                    key: each for key, each in self._exchanges.items() if key[0] != call.method
                }
            self._exchanges[page] = frames
            self._connections.clear()
        elif call.method == "initialize":
            self._connections.clear()

    def connection(self, request: Frame) -> Connection:
        meta = as_object(as_object(request.message.get("params")).get("_meta"))
        in_header = request.http.header("mcp-protocol-version") if request.http else ""
        revision = as_text(meta.get(META_REVISION)) or in_header or self._agreed
        # A log may begin after the handshake.
        revision = revision or self._template.revision or MODERN
        offer = self._offer if revision in LEGACY else {}
        capabilities = as_object(meta.get(META_CAPABILITIES, offer.get("capabilities")))
        client = as_text(as_object(meta.get(META_CLIENT, offer.get("clientInfo"))).get("name")) or _UNNAMED
        key = (revision, dump(capabilities), client)
        if key not in self._connections:
            frames = tuple(frame for exchange in self._exchanges.values() for frame in exchange)
            self._connections[key] = replace(
                self._template,
                id=new_id(),
                revision=revision,
                capabilities=capabilities,
                client=client,
                frames=frames,
            )
        return self._connections[key]
