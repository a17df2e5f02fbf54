"""Decides what saving a config's servers does to those that are already saved, and does it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

from inspector.client.configs.variables import supplying
from inspector.protocol.model import BUILT_IN_MODES, Server
from inspector.store import Store


@dataclass(frozen=True)
class Placed:
    """A server as it will be saved."""

    server: Server
    outcome: Literal["new", "renamed", "replaced", "known"]
    # Whether its name belongs to a saved server that it could replace.
    can_replace: bool = False


def place(saved: Sequence[Server], wanted: Sequence[tuple[Server, bool]]) -> list[Placed]:
    """Decides under which name each wanted server is saved, and whether it is known or replaces another.

    Each server comes with whether it should replace a different saved one of its name.
    """
    taken = {old.name: old for old in saved}
    # A saved server that this import also holds is never replaced, as two projects may use one name.
    replaceable = {old.name for old in saved if old.id not in BUILT_IN_MODES}
    replaceable -= {old.name for old in saved for server, _ in wanted if _is_copy(old, server)}
    placed = []
    for server, replacing in wanted:
        if twin := next((old for old in taken.values() if _is_copy(old, server)), None):
            one = Placed(supplying(twin, dict(server.supplied)), "known")
        elif replacing and server.name in replaceable:
            old = taken[server.name]
            kept = replace(
                server, id=old.id, capabilities=old.capabilities, ca_file=old.ca_file, supplied=old.supplied
            )
            kept = replace(kept, changes=old.changes, spans=old.spans, state_key=old.state_key)
            kept = replace(kept, copy=old.copy and bool(kept.program))
            one = Placed(supplying(kept, dict(server.supplied)), "replaced", True)
            replaceable.remove(server.name)
        elif server.name in taken:
            numbered = (f"{server.name} ({number})" for number in count(2))
            name = next(candidate for candidate in numbered if candidate not in taken)
            one = Placed(replace(server, name=name), "renamed", server.name in replaceable)
        else:
            one = Placed(server, "new")
        taken[one.server.name] = one.server
        placed.append(one)
    return placed


async def save(store: Store, wanted: Sequence[tuple[Server, bool]]) -> list[Placed]:
    """Saves the servers as `place` decides. It connects to nothing and starts nothing."""
    ids: dict[str, str] = {}
    done = []
    for placement in place(store.servers.all(), wanted):
        server = await store.servers.save(
            replace(placement.server, id=ids.get(placement.server.name, placement.server.id))
        )
        ids[server.name] = server.id
        done.append(replace(placement, server=server))
    return done


def _is_copy(saved: Server, server: Server) -> bool:
    """Says whether a saved server is this one, perhaps under the numbered name that an earlier import gave
    it.
    """
    named_so = re.fullmatch(rf"{re.escape(server.name)}( \(\d+\))?", saved.name)
    return named_so is not None and _settings(saved) == _settings(server)


def _settings(server: Server) -> tuple[object, ...]:
    pairs = (dict(server.headers), dict(server.env))
    return (server.url, server.command, server.cwd, server.env_file, *pairs)
