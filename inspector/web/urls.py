"""The addresses of pages."""

from urllib.parse import urlencode

from inspector.model import Round


def with_query(path: str, **query: str | int | None) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='surrogatepass')}" if given else path


def server(server_id: str) -> str:
    return f"/servers/{server_id}"


def entry(server_id: str, kind: str, name: str) -> str:
    return with_query(f"{server(server_id)}/call", kind=kind, name=name)


def conversation(conversation_id: str) -> str:
    return f"/conversations/{conversation_id}"


def round(round: Round, suffix: str = "", **query: str | int | None) -> str:
    return with_query(f"{conversation(round.conversation_id)}/rounds/{round.id}{suffix}", **query)


def side(leaf: Round) -> str:
    return f"{leaf.conversation_id}:{leaf.id}"


def compare(first: Round, second: Round | None = None) -> str:
    """Without a second branch, the page picks the likeliest."""
    return with_query("/compare", a=side(first), b=side(second) if second else None)
