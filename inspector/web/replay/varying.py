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


def saved_setup(store: Store, server_id: str) -> str:
    return store.settings.get(f"setup/{server_id}")


async def posted_setup(store: Store, server_id: str, posted: Mapping[str, str]) -> str:
    """It is remembered for that server."""
    await store.settings.set(f"setup/{server_id}", setup := posted.get("setup", "").strip())
    return setup
