"""What the page carries on with once a person has signed in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from inspector.client.auth import needs_sign_in
from inspector.protocol import tasks
from inspector.protocol.drafts import resend, retry
from inspector.protocol.model import Conversation, Draft, PreconditionEdit, Round
from inspector.protocol.reading import outcome, sent, sent_in


@dataclass(frozen=True)
class Waiting:
    """What to send, or which page to show, after the sign-in."""

    # The page to come back to.
    back: str
    draft: Draft | None = None
    # For a form that could not be sent: its round, and what was typed. It comes back if the sign-in fails.
    round: Round | None = None
    typed: Mapping[str, str] | None = None


def waits_for_sign_in(conversation: Conversation, round: Round) -> bool:
    """Returns whether the page sent this round, had it refused, and has not sent it again."""
    connection = conversation.connection(round)
    is_ours = bool(connection.server_id) and not connection.client and not round.edit(PreconditionEdit)
    is_latest = conversation.children(round.parent_id)[-1] is round and not conversation.children(round.id)
    return needs_sign_in(round) and is_ours and is_latest


def draft_after(conversation: Conversation, refused: Round) -> Draft | None:
    """Returns the draft to send in place of a refused round, once the person has signed in.

    It is None for a reply to a server's own request, as that call ended with the refusal.
    """
    if outcome(refused).task and sent_in(tasks.latest_request(refused.frames)).call.method == tasks.GET:
        return retry(refused)
    if refused.parent_id and sent(refused).replies and not outcome(refused).task:
        return None
    return replace(resend(conversation, refused), replays=refused.replays)
