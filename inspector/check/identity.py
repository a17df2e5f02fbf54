"""The second identity, which presents state that was issued to the first."""

from dataclasses import replace

from inspector.client.configs.resolving import resolve
from inspector.errors import InputError
from inspector.protocol.model import Headers, Server
from inspector.protocol.wire.headers import overlay

_ADVICE = "Give another user's header, or save this URL a second time and sign in there."


def second_identity(first: Server, headers: Headers, saved: Server | None) -> Server | None:
    """`first` is as its session has it. The headers go on top of the saved server's, or else of its own."""
    if not (headers or saved):
        return None
    if first.command:
        raise InputError("A second identity is for a URL: a command has no identities.")
    base = resolve(saved) if saved else first
    # Elsewhere, a refusal would say nothing about identities.
    if base.url != first.url:
        raise InputError(f"“{base.name}” has another address. {_ADVICE}")
    second = replace(
        base.signed_in_by(first.live.bearers),
        headers=overlay(base.headers, dict(headers)),
        capabilities=first.capabilities,
        protocol=first.protocol,
    )
    if second.account == first.account and _lowered(second.headers) == _lowered(first.headers):
        raise InputError(f"The second identity is the same as the first. {_ADVICE}")
    return second


def _lowered(headers: Headers) -> dict[str, str]:
    return {name.lower(): value for name, value in headers}
