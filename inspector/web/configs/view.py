"""A config's servers before they are saved, and a server's variables."""

from collections.abc import Sequence
from typing import NamedTuple

from inspector.client.configs.reading import Found
from inspector.client.configs.saving import Placed, place
from inspector.client.configs.variables import WORKSPACE, Variable, variables_of
from inspector.protocol.model import Server
from inspector.secrets.credentials import address_of


class VariableRow(NamedTuple):
    """A variable that a server's config names, and whether it has a value."""

    name: str
    source: str
    description: str
    editable: bool
    supplied: bool
    # Only a folder is shown again. Any other value may be a credential.
    shown: str | None


class VariablesView(NamedTuple):
    """A server's variables, and the file that may supply them."""

    rows: list[VariableRow]
    env_file: str


class PreviewRow(NamedTuple):
    """A server that was found in a config, and what saving it would do."""

    name: str
    file: str
    error: str
    notes: tuple[str, ...]
    transport: str
    # Labels and text.
    facts: list[tuple[str, str]]
    variables: VariablesView | None
    outcome: str
    saved_as: str
    can_replace: bool
    ticked: bool


def variables_view(server: Server) -> VariablesView | None:
    """For the macros in configs/variables.html. None when there is nothing to show. It reads no value."""
    variables, given = variables_of(server), dict(server.supplied)
    if WORKSPACE in given and all(variable.name != WORKSPACE for variable in variables):
        variables.append(Variable(WORKSPACE))
    descriptions = {name: description for name, description, *_ in server.inputs}
    rows = [
        VariableRow(
            variable.name,
            variable.source,
            descriptions.get(variable.name, ""),
            variable.kind != "machine",
            variable.name in given,
            given.get(WORKSPACE, "") if variable.kind == "workspace" else None,
        )
        for variable in variables
    ]
    return VariablesView(rows, server.env_file) if rows or server.env_file else None


def preview_rows(found: Sequence[Found], saved: Sequence[Server]) -> list[PreviewRow]:
    placed = iter(place(saved, [(each.server, False) for each in found if each.server]))
    return [_row(each, next(placed) if each.server else None) for each in found]


def _row(found: Found, placed: Placed | None) -> PreviewRow:
    server = placed.server if placed else Server(found.name)
    facts = {
        "command" if server.command else "URL": address_of(server),
        "headers": ", ".join(name for name, _ in server.headers),
        "environment": ", ".join(name for name, _ in server.env),
        "folder": server.cwd,
        "revision": "" if server.protocol == "auto" else server.protocol,
    }
    outcome = placed.outcome if placed else "error"
    return PreviewRow(
        found.name,
        found.file,
        found.error,
        found.notes,
        "stdio" if server.command else "HTTP",
        [(label, text) for label, text in facts.items() if text],
        variables_view(server),
        outcome,
        server.name,
        bool(placed and placed.can_replace),
        placed is not None and not found.switched_off,
    )
