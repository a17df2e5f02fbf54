"""Rules on the notifications that come while a call runs."""

from collections.abc import Iterator
from itertools import islice, pairwise

from inspector.lint.members import NOTIFICATIONS, dotted, mistyped
from inspector.lint.rule import Breach, Rules
from inspector.lint.subjects import MOST_ENTRIES, SeenRound, is_masked, pointer_to, quoted
from inspector.protocol.catalog import catalog
from inspector.protocol.model import RawEdit
from inspector.protocol.revisions import META_LOG_LEVEL, META_SUBSCRIPTION, MODERN
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, is_number, same

RULES = Rules[SeenRound]()

_LOG = "notifications/message"
_PROGRESS = "notifications/progress"
_BY_SUBSCRIPTION = (
    "notifications/tools/list_changed",
    "notifications/prompts/list_changed",
    "notifications/resources/list_changed",
    "notifications/resources/updated",
)


def _params(seen: SeenRound, method: str) -> list[JsonObject]:
    """Returns the params of each notification with this method in the round."""
    return [
        as_object(message.get("params")) for message in islice(seen.notified.get(method, ()), MOST_ENTRIES)
    ]


def _notifications_are_its_own(seen: SeenRound) -> bool:
    """Says whether the round's notifications surely belong to its call.

    Where another client's calls share a channel, a notification may be for any of them.
    """
    return not seen.connection.client or (seen.modern and seen.connection.transport == "http")


@RULES.add(
    "notification-malformed",
    "error",
    about="A log or progress notification lacks a member, or has one of the wrong type.",
    remedy="Give a log message data and one of the eight levels, and progress its token and a number.",
    clause="basic/index#schema",
)
def notification_malformed(seen: SeenRound) -> Iterator[Breach]:
    yield from dict.fromkeys(
        Breach(f"In {method}, {dotted(path)} {problem}.", pointer_to("params", *path))
        for method, wanted in NOTIFICATIONS.items()
        for params in _params(seen, method)
        for path, problem in mistyped(wanted, params)
    )


@RULES.add(
    "progress-not-increasing",
    "error",
    about="A progress value is not above the one before it.",
    remedy="Raise progress with each notification, also from one stage of the work to the next.",
    clause="basic/patterns/progress#progress-flow",
)
def progress_not_increasing(seen: SeenRound) -> Iterator[Breach]:
    token = seen.request_meta.get("progressToken", ABSENT)
    own: list[Json] = [
        params.get("progress")
        for params in _params(seen, _PROGRESS)
        if same(params.get("progressToken"), token)
    ]
    for before, after in pairwise(filter(is_number, own)):
        if after <= before:
            yield Breach(f"Progress went from {quoted(before)} to {quoted(after)}.", "/params/progress")
            return


@RULES.add(
    "progress-token-unknown",
    "error",
    about="Progress has a token that the request did not give.",
    remedy="Copy progressToken from the request's _meta, with its JSON type. Without one, send no progress.",
    clause="basic/patterns/progress#behavior-requirements",
)
def progress_token_unknown(seen: SeenRound) -> Iterator[Breach]:
    if not _notifications_are_its_own(seen) or not seen.lineage.request or seen.round.edit(RawEdit):
        return
    given = seen.request_meta.get("progressToken", ABSENT)
    for came in (params.get("progressToken", given) for params in _params(seen, _PROGRESS)):
        if not (same(came, given) or is_masked(came) or is_masked(given)):
            gave = "none" if given is ABSENT else quoted(given)
            sentence = f"Progress has the token {quoted(came)}, but the request gave {gave}."
            yield Breach(sentence, "/params/progressToken")
            return


@RULES.add(
    "log-capability-missing",
    # The Python SDK's MCPServer does so for every ctx.info(), and gives its author no say.
    "info",
    about="A server sends log messages without the logging capability. That is forbidden, but common.",
    remedy="Declare logging in the server's capabilities if your SDK lets you, or log to stderr.",
    clause="server/utilities/logging#capabilities",
)
def log_capability_missing(seen: SeenRound) -> Iterator[Breach]:
    if (
        _LOG in seen.notified
        and (declared := catalog(seen.connection).capabilities)
        and "logging" not in declared
    ):
        yield Breach("The server sent a log message, but did not declare logging.", "/method")


@RULES.add(
    "log-not-requested",
    "error",
    about=f"On {MODERN}, a request that names no log level gets log messages.",
    remedy=f"Send log messages only where the request's _meta has {META_LOG_LEVEL}.",
    clause="server/utilities/logging#per-request-log-level",
)
def log_not_requested(seen: SeenRound) -> Iterator[Breach]:
    unasked = seen.request_meta and META_LOG_LEVEL not in seen.request_meta
    if seen.modern and unasked and _notifications_are_its_own(seen) and _LOG in seen.notified:
        yield Breach("The server sent a log message, but the request named no log level.", "/method")


@RULES.add(
    "server-cancels",
    "error",
    about=f"On {MODERN}, a server sends notifications/cancelled other than to end a subscription.",
    remedy="To give up a call, answer it with an error.",
    clause="basic/patterns/cancellation#behavior-requirements",
)
def server_cancels(seen: SeenRound) -> Iterator[Breach]:
    listens = seen.lineage.call.method == "subscriptions/listen"
    if (
        seen.modern
        and _notifications_are_its_own(seen)
        and not listens
        and "notifications/cancelled" in seen.notified
    ):
        yield Breach("The server sent notifications/cancelled, but not for a subscription.", "/method")


@RULES.add(
    "notification-unsubscribed",
    "error",
    about=f"On {MODERN}, a change to a list or a resource is announced outside any subscription.",
    remedy="Send it only to a subscriptions/listen request that asked for it, with that subscription's id.",
    clause="basic/patterns/subscriptions#receiving-notifications",
)
def notification_unsubscribed(seen: SeenRound) -> Iterator[Breach]:
    for method in _BY_SUBSCRIPTION if seen.modern else ():
        if any(META_SUBSCRIPTION not in as_object(params.get("_meta")) for params in _params(seen, method)):
            yield Breach(f"The server sent {method} outside any subscription.", "/method")
