"""Asks a server to complete a prompt's argument or a template's variable."""

from dataclasses import replace

from fastapi import APIRouter, Response

from inspector.protocol.catalog import Entry, catalog
from inspector.protocol.model import Call
from inspector.protocol.reading import Outcome, outcome_of
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import JsonObject, as_list, as_object, as_text
from inspector.web.forms.base import ValueForm
from inspector.web.posted import Posted
from inspector.web.rendering import fragment
from inspector.web.servers.entries import completes
from inspector.web.workbench import Bench

router = APIRouter()

# A browser has few connections, so a server that never answers must not keep them.
_WAIT_SECONDS = 5.0
_MOST_VALUES = 100


@router.post("/servers/{server_id}/complete")
async def complete(bench: Bench, posted: Posted, server_id: str, kind: str, name: str) -> Response:
    session = bench.sessions.current(bench.store.servers.get(server_id))
    entry = catalog(session.connection).find(kind, name) if session else None
    if not (session and entry and completes(session.connection, entry) and (call := _call(entry, posted))):
        return Response(status_code=204)
    limits = replace(session.limits, request_seconds=_WAIT_SECONDS)
    got = outcome_of(await session.ask(call, limits))
    offered = as_list(as_object(got.result.get("completion")).get("values"))
    values = [value for value in offered if isinstance(value, str)]
    # Offering only what is there already would just cover the Call button.
    shown = [] if values == [call.params["argument"]["value"]] else values[:_MOST_VALUES]
    return fragment("servers/completions.html", values=shown, note=_note(got, len(values)))


def _call(entry: Entry, posted: dict[str, str]) -> Call | None:
    """Returns the `completion/complete` request for the field that is being typed in."""
    form = ValueForm.posted(entry.schema, posted)
    fields = {key: field for key in entry.schema["properties"] if (field := form.root.member(key))}
    key = next((key for key, field in fields.items() if field.slot.name == posted.get("completing")), None)
    if key is None:
        return None
    ref = (
        {"type": "ref/prompt", "name": entry.name}
        if entry.kind == "prompt"
        else {"type": "ref/resource", "uri": entry.name}
    )
    params: JsonObject = {"ref": ref, "argument": {"name": key, "value": fields[key].text}}
    others = {name: value for name, value in as_object(form.value).items() if name != key and as_text(value)}
    return Call("completion/complete", params | ({"context": {"arguments": others}} if others else {}))


def _note(got: Outcome, count: int) -> str:
    """Returns the line under the suggestions: why there are none, or that there are more."""
    if got.status != "complete":
        reason = as_text(got.error.get("message")) or got.problem or "The server asked for input."
        return f"Completion failed: {clip(reason, 200)}"
    completion = as_object(got.result.get("completion"))
    if not isinstance(completion.get("values"), list):
        return "Completion failed: the result has no completion.values array."
    total = completion.get("total")
    has_more = completion.get("hasMore") is True or (isinstance(total, int) and total > count)
    return "There are more. Keep typing." if has_more or count > _MOST_VALUES else ""
