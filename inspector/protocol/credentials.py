"""Finds the credentials in a server's settings."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from inspector.model import Server
from inspector.protocol.masking import Masker, header_secrets, looks_secret, mark, mask_url, url_secrets

_ASSIGNMENT = re.compile(r"-{0,2}([\w.-]+)(?:=|: *)(?!//)(.+)", re.DOTALL)


def masker_for(server: Server) -> Masker:
    in_command = [secret for _, secrets in _arguments(server.command) for secret in secrets]
    in_env_urls = [secret for _, value in server.env for secret in _in_url(value)]
    return Masker(
        (*header_secrets(server.headers), *url_secrets(server.url), *server.env, *in_env_urls, *in_command)
    )


def address_of(server: Server) -> str:
    """The URL or the command line, with no credentials."""
    shown = shlex.join(argument for argument, _ in _arguments(server.command)) or mask_url(server.url)
    # Only those of the URL and command: an environment value such as a folder is no secret here.
    return Masker(
        (name, value) for name, value in masker_for(server).secrets if looks_secret(name)
    ).hide_text(shown)


def _arguments(command: Sequence[str]) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each argument as it may be shown, with the secrets in it."""
    for flag, argument in zip(("", *command), command, strict=False):
        assigned = _ASSIGNMENT.fullmatch(argument)
        if re.fullmatch(r"--?[\w-]+", flag) and looks_secret(flag) and not argument.startswith("--"):
            yield mark(flag.lstrip("-")), [(flag.lstrip("-"), argument)]
        elif assigned and looks_secret(assigned[1]):
            yield (
                argument[: assigned.start(2)] + mark(assigned[1]),
                header_secrets(((assigned[1], assigned[2]),)),
            )
        else:
            yield mask_url(argument), _in_url(assigned[2] if assigned else argument)


def _in_url(text: str) -> list[tuple[str, str]]:
    with suppress(ValueError):
        return url_secrets(text) if "://" in text else []
    return []
