"""Shows a server's sign-in, offers one, and sends the browser to it."""

import re
from dataclasses import dataclass

from fastapi import Request, Response

from inspector.errors import SignInError, SignInRequiredError
from inspector.flags import with_flags
from inspector.protocol.model import Conversation, OAuth, Round, Server, now
from inspector.protocol.summary import Badge, clip
from inspector.web.sign_in.waiting import Waiting, draft_after, waits_for_sign_in
from inspector.web.workbench import Workbench

# Starting a sign-in.

# Printable ASCII only, as it goes into a header.
_WEB_ADDRESS = re.compile(r"https?://[!-~]+", re.IGNORECASE)


async def go_to_sign_in(request: Request, bench: Workbench, server: Server, waiting: Waiting) -> Response:
    """Starts a sign-in, and returns the response that sends the browser to the authorization server.

    It has htmx leave the page, as the content security policy forbids a form to lead to another site.
    """
    bench.sign_in_failures.pop(server.id, None)
    here = f"http://{request.headers['host']}"
    url = await bench.sessions.sign_ins.start(server, here, bench.keep_waiting(waiting))
    if not _WEB_ADDRESS.fullmatch(url):
        raise SignInError("authorization", "The authorization endpoint is not an http or https URL.")
    return Response(headers={"HX-Redirect": url})


# Views.


@dataclass(frozen=True)
class SignInView:
    """A server's sign-in, as its panel shows it."""

    badge: Badge
    # Why a person has to sign in; empty when nobody has to.
    reason: str
    # Whether the missing sign-in is why the server is not connected.
    blocks: bool
    issuer: str
    # The configured client, and how it signs in; both empty when the inspector registered itself.
    client: str
    client_kind: str
    scopes: list[str]
    expiry: str
    # Why the last sign-in failed, and at which step.
    failure: str


@dataclass(frozen=True)
class Offer:
    """The button that signs in and sends a refused round again."""

    afterwards: str
    failure: str


async def sign_in_view(bench: Workbench, server: Server) -> SignInView | None:
    """Returns the view of the server's sign-in panel, or None if the server has no use for one."""
    status = await bench.sessions.sign_ins.status(server)
    blocks = isinstance(bench.failures.get(server.id), SignInRequiredError) and status.state != "signed_in"
    failure = with_flags(bench.sign_in_failures.get(server.id, ""))
    if status.state == "none" and not (blocks or failure):
        return None
    needed = status.state != "signed_in" and not server.oauth.client_credentials
    if status.expires is None:
        expiry = "not stated"
    else:
        expiry = (
            f"{status.expires:%Y-%m-%d %H:%M} UTC{', which has passed' if status.expires < now() else ''}"
        )
    return SignInView(
        Badge("signed in", "ok") if status.state == "signed_in" else Badge("sign-in needed", "ask"),
        (status.reason or "The server wants a sign-in.") if needed else "",
        blocks,
        clip(status.issuer, 300),
        clip(server.oauth.client_id or server.oauth.client_metadata_url, 300),
        _client_kind(server.oauth),
        [clip(scope, 100) for scope in status.scopes[:50]],
        f"{expiry}; it is renewed when needed" if status.renews else expiry,
        "" if status.state == "signed_in" else failure,
    )


def _client_kind(oauth: OAuth) -> str:
    if oauth.client_credentials:
        return "client credentials"
    if oauth.client_id:
        return "registered in advance"
    return "client metadata URL" if oauth.client_metadata_url else ""


def sign_in_offer(bench: Workbench, conversation: Conversation, leaf: Round) -> Offer | None:
    """Returns the offer to sign in that a refused round shows, or None if there is none to make."""
    server_id = conversation.connection(leaf).server_id
    if bench.jobs.at(leaf.id):
        # Its job offers the sign-in, and sends the branch again itself.
        return None
    if not (waits_for_sign_in(conversation, leaf) and bench.store.servers.find(server_id)):
        return None
    if (draft := draft_after(conversation, leaf)) is None:
        afterwards = "Then re-run the call, as the server no longer waits for this answer."
    elif draft.parent is leaf:
        afterwards = "Then the task is polled again."
    else:
        afterwards = f"Then this round is sent again{', with the same answers' if draft.parent else ''}."
    return Offer(afterwards, with_flags(bench.sign_in_failures.get(server_id, "")))
