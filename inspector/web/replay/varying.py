"""What varies in a conversation, and the command that resets a server's data."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inspector.protocol.model import Conversation
from inspector.protocol.summary import clip, placeholder_text
from inspector.replay.links import links_of, sources_of
from inspector.store import Store


class Varying(NamedTuple):
    """One placeholder, ready to draw."""

    name: str
    text: str
    # Such as "from create", or "to pay, refund".
    link: str = ""


def varying(conversation: Conversation, scenario: Sequence[Conversation] = ()) -> list[Varying]:
    sources, found = sources_of(scenario), []
    for each in conversation.varies:
        link, said = (each.name, each.was), ""
        if sources.get(link) is conversation:
            later = (
                other.name for other in scenario if other is not conversation and link in links_of(other)
            )
            said = f"goes to {clip(', '.join(later), 120)}"
        elif link in sources:
            said = f"comes from {clip(sources[link].name, 60)}"
        found.append(Varying(each.name, placeholder_text(each), said))
    return found


class SetupField(NamedTuple):
    """The command that resets the chosen server's data."""

    server_id: str
    command: str
    # By server id: what was typed for the servers that were chosen before.
    others: dict[str, str]


def setup_field(store: Store, server_id: str, posted: Mapping[str, str]) -> SetupField:
    """A command belongs to the server that was chosen when it was typed, and never goes to another."""
    typed = {name.removeprefix("setup."): text for name, text in posted.items() if name.startswith("setup.")}
    # A form that was drawn before any server was chosen has no owner.
    if "setup" in posted and (posted.get("setup_for") or posted["setup"]):
        typed[posted.get("setup_for") or server_id] = posted["setup"]
    command = typed.pop(server_id, store.settings.get(f"setup/{server_id}"))
    return SetupField(server_id, command.strip(), typed)


async def posted_setup(store: Store, server_id: str, posted: Mapping[str, str]) -> str:
    """Gives the command to run for that server, and remembers it."""
    command = setup_field(store, server_id, posted).command
    await store.settings.set(f"setup/{server_id}", command)
    return command
