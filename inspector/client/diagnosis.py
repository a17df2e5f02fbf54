"""Explains a failed connection: what was tried, what came back and what to do."""

from collections.abc import Sequence

from inspector.errors import Setting, SignInRequiredError, TlsProblem, UnreachableError, Words
from inspector.protocol.model import Failure, Frame, TlsFailure
from inspector.protocol.negotiation import last_status, offered_revisions
from inspector.protocol.reading import Outcome, outcome_of, sent_in
from inspector.protocol.revisions import REVISIONS
from inspector.protocol.summary import clip, clip_json
from inspector.protocol.wire.jsontext import as_text

_SIGN_IN = ("Sign in, ", Setting.SIGN_IN, ". If it takes an API key, add an Authorization header.")
_STDIO_ADVICE: dict[Failure | None, Words] = {
    "unreachable": ("Check the command and its folder. No shell runs it, so aliases and pipes do not work.",),
    "closed": ("Mend what its stderr says. To see more, run the same command in a terminal.",),
    "timeout": (
        "Check that it speaks stdio, not HTTP, and flushes each line. Or raise ",
        Setting.TIMEOUT,
        ".",
    ),
}
_TLS_ADVICE: dict[TlsProblem, str] = {
    "untrusted": "If a private authority signed the certificate, give its PEM file as the server's CA file.",
    "failed": "If the server speaks plain HTTP, use http:// in the URL.",
}


class ConnectError(UnreachableError):
    """A connection that failed: what was `tried`, what was `received`, and `advice` on what to do."""

    def __init__(self, address: str, steps: Sequence[Sequence[Frame]], advice: Words = ()) -> None:
        """Takes the frames of each thing that was tried."""
        self.frames = tuple(frame for step in steps for frame in step)
        tried = list(dict.fromkeys(filter(None, map(_tried, steps))))
        # The first failure is the telling one, unless it only says that the probe is unknown.
        telling = next((step for step in steps if not _is_unknown_method(step)), steps[-1])
        got_further = outcome_of(steps[-1]).status == "complete" or any(each.event for each in steps[-1])
        telling = steps[-1] if advice or got_further else telling
        got, status = outcome_of(telling), last_status(telling)
        over_http = address.startswith(("http://", "https://"))
        self.tried = f"{', then '.join(tried)} {'to' if over_http else 'on'} {address}" if tried else address
        self.received = _received(got, status)
        self.advice = advice or _advice(telling, got, over_http)
        super().__init__(f"Could not connect.\nTried: {self.tried}\nGot: {self.received}\n", *self.advice)


class SignInToConnectError(ConnectError, SignInRequiredError):
    """A connection that failed for want of a sign-in."""


def connect_error(address: str, steps: Sequence[Sequence[Frame]], advice: Words = ()) -> ConnectError:
    refused = next((step for step in steps if step and step[-1].failure == "sign_in"), None)
    return (
        SignInToConnectError(address, [refused], _SIGN_IN)
        if refused
        else ConnectError(address, steps, advice)
    )


def _tried(step: Sequence[Frame]) -> str:
    method, http = sent_in(step).call.method, step[0].http if step else None
    return f"{method or 'the event stream'} by {http.method}" if http else method


def _is_unknown_method(step: Sequence[Frame]) -> bool:
    got = outcome_of(step)
    is_probe = sent_in(step).call.method == "server/discover"
    return is_probe and got.status == "error" and not offered_revisions(got)


def _received(got: Outcome, status: int) -> str:
    if got.status == "error":
        error = f"{clip_json(got.error.get('code'), 20)}: {clip(as_text(got.error.get('message')), 300)}"
        return f"HTTP {status} with the error {error}" if status else f"The error {error}"
    return got.problem or f"A result that names no revision to use: {clip_json(got.result, 300)}"


def _advice(step: Sequence[Frame], got: Outcome, over_http: bool) -> Words:
    if offered := ", ".join(offered_revisions(got)):
        if set(offered_revisions(got)) & set(REVISIONS):
            return (f"The server speaks {clip(offered, 200)}. Pin one of those, or use auto.",)
        return (f"The server speaks {clip(offered, 200)}. The inspector speaks {', '.join(REVISIONS)}.",)
    if not over_http:
        return _STDIO_ADVICE.get(got.failure, ("Check that this command starts an MCP server on stdio.",))
    tls = next((frame.cause for frame in step if isinstance(frame, TlsFailure)), None)
    return (_TLS_ADVICE[tls] if tls else _http_advice(got, last_status(step)),)


def _http_advice(got: Outcome, status: int) -> str:
    if got.failure == "unreachable" and status in (401, 403):
        return "Check the server's OAuth settings, and its authorization server."
    if got.failure == "unreachable":
        return "Check that the server is running, and that the host and port are right."
    if got.failure == "timeout":
        return "The server took the connection and did not answer. Look at its log, or for a paused debugger."
    if status in (401, 403):
        return "The server wants credentials, or refuses these. Add or correct its Authorization header."
    if 300 <= status < 400:
        return (
            "Only 307 and 308 within one origin are followed. If you trust the new address, use it instead."
        )
    if status in (404, 405) and got.status != "error":
        return "Check the URL's path: MCP endpoints usually end in /mcp."
    if status >= 500:
        return "The server or a gateway in front of it failed. Look at its log."
    return "Check that this is an MCP endpoint."
