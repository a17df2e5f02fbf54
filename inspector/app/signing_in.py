"""Signing in ahead of any call, with a browser that comes back to a loopback port."""

from collections.abc import Callable
from contextlib import suppress

from inspector.app.workspace import Workspace
from inspector.client.auth import Status
from inspector.errors import SignInRequiredError
from inspector.protocol.model import Server


async def sign_in(workspace: Workspace, server: Server, show: Callable[[str], None], port: int = 0) -> Status:
    """`show` is given the URL that a person has to open."""
    signing = workspace.sessions.sign_ins.required(server)
    if (await signing.status()).state == "none":
        # The refusal says where to sign in, and for which scopes.
        with suppress(SignInRequiredError):
            await workspace.sessions.get(server)
    await signing.on_loopback(show, port)
    return await signing.status()
