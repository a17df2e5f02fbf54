"""The addresses of pages."""

import re
from urllib.parse import urlencode

from inspector.protocol.model import Branch, Round


def with_query(path: str, **query: str | int | None) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='surrogatepass')}" if given else path


def server(server_id: str) -> str:
    return f"/servers/{server_id}"


def hidden(server_id: str) -> str:
    return f"{server(server_id)}/hidden"


def new_server_for(round: Round, then: str = "") -> str:
    """Returns the address of the form that adds a server for a recording that has none."""
    return with_query("/servers/new", of=side(round), then=then)


def entry(server_id: str, kind: str, name: str) -> str:
    return with_query(f"{server(server_id)}/call", kind=kind, name=name)


def conversation(conversation_id: str) -> str:
    return f"/conversations/{conversation_id}"


def round(round: Round, suffix: str = "", **query: str | int | None) -> str:
    return with_query(round_at(round.conversation_id, round.id) + suffix, **query)


def staying_on(branch: Branch, target: Round, suffix: str = "", **query: str | int | None) -> str:
    """Returns the address of a round, for a link that should stay on the shown `branch`.

    A round's plain address opens the newest branch through it, so any other branch is named in the query.
    """
    on_it = any(step is target for step in branch.rounds)
    overtaken = on_it and branch.conversation.newest_leaf(target) is not branch.leaf
    return round(target, suffix, branch=branch.leaf.id if overtaken else None, **query)


def round_at(conversation_id: str, round_id: str) -> str:
    return f"{conversation(conversation_id)}/rounds/{round_id}"


def export_branch(conversation_id: str, round_id: str) -> str:
    return with_query("/export", id=conversation_id, round=round_id)


def mock(conversation_id: str) -> str:
    return f"{conversation(conversation_id)}/mock"


def lesson(name: str) -> str:
    return f"/lessons/{name}"


def check(check_id: str) -> str:
    return f"/checks/{check_id}"


def finding(check_id: str, finding_id: str) -> str:
    return with_query(check(check_id), finding=finding_id)


def traces(server_id: str) -> str:
    return f"{server(server_id)}/traces"


def new_check(leaf: Round) -> str:
    return with_query("/checks/new", of=side(leaf))


def exploration(conversation_id: str) -> str:
    """Returns the address of a report that opens at this tool's map."""
    return f"/explorations/{conversation_id}"


def side(leaf: Round) -> str:
    """Returns CONVERSATION:ROUND, which names a branch in a query."""
    return f"{leaf.conversation_id}:{leaf.id}"


def compare(first: Round, second: Round | None = None) -> str:
    """Returns the address of a comparison. Without a second branch, that page picks the likeliest."""
    return with_query("/compare", a=side(first), b=side(second) if second else None)


def scenario(scenario_id: str) -> str:
    return f"/scenarios/{scenario_id}"


def export_all(conversation_ids: list[str]) -> str:
    return f"/export?{urlencode({'id': conversation_ids}, doseq=True)}"


def own_page(posted: str) -> str:
    """Returns the posted address if it is one of the inspector's own pages, and otherwise an empty string."""
    return posted if re.fullmatch(r"/[a-z]+[!-~]*", posted) else ""
