"""A recorded round as revision 2026-07-28 would have it."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.protocol import essence
from inspector.protocol.model import Ask, Connection, ReplyEdit, Round
from inspector.protocol.reading import outcome, responses_to, sent
from inspector.protocol.revisions import INVALID_PARAMS, LEGACY, OLD_NOT_FOUND
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object

CACHE_HINTS = {"ttlMs": 0, "cacheScope": "private"}


def asks_of(round: Round) -> dict[str, Ask]:
    """By recorded key. Where a key may differ in each run, the position takes its place."""
    got = outcome(round)
    if not (got.once or got.by_error):
        return {ask.key: ask for ask in got.asks}
    return {
        ask.key: replace(
            ask,
            key=f"input-{number}",
            params=essence.without_ids(ask.params),
            request_id=ABSENT,
            in_task=False,
            in_error=False,
        )
        for number, ask in enumerate(got.asks, 1)
    }


def responses_of(round: Round, parent: Round | None, served: Sequence[Ask]) -> JsonObject:
    """Under the keys of the asks as they are served."""
    recorded = outcome(parent).asks if parent else ()
    keys = {old.key: new.key for old, new in zip(recorded, served, strict=False)}
    responses = responses_to(parent, round) if parent else sent(round).responses
    return {keys.get(key, key): each for key, each in as_object(responses).items()}


def id_of(round: Round) -> Json:
    """A round of replies has no id of its own."""
    return 1 if sent(round).id is ABSENT else sent(round).id


def response_of(round: Round, connection: Connection, method: str) -> JsonObject:
    """The JSON-RPC response; empty when the round has none."""
    got = outcome(round)
    if (got.once and (got.asks or got.waiting)) or (got.by_error and not round.edit(ReplyEdit)):
        requests = {ask.key: {"method": ask.method, "params": ask.params} for ask in asks_of(round).values()}
        result = {"resultType": "input_required", "inputRequests": requests}
        return {"jsonrpc": "2.0", "id": id_of(round), "result": result}
    message = got.reply.message if got.reply else {}
    if got.task and got.status in ("complete", "error"):
        ending = (
            {"result": {"resultType": "complete"} | got.result}
            if got.status == "complete"
            else {"error": got.error}
        )
        return {"jsonrpc": "2.0", "id": sent(round).id} | ending
    if got.status == "complete" and connection.revision in LEGACY and not round.edit(ReplyEdit):
        added = {"resultType": "complete"} | (CACHE_HINTS if method == "resources/read" else {})
        return message | {"result": added | got.result}
    if got.error.get("code") == OLD_NOT_FOUND and not round.edit(ReplyEdit):
        return message | {"error": got.error | {"code": INVALID_PARAMS}}
    return message
