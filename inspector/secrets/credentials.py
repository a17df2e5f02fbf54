"""Finds the credentials in a server's settings."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from inspector.errors import InputError
from inspector.protocol.model import OAuth, Server
from inspector.secrets.marks import mark
from inspector.secrets.masking import Masker, header_secrets, looks_secret, mask_url, url_secrets

_ASSIGNMENT = re.compile(r"-{0,2}([\w.-]+)(?:=|: *)(?!//)(.+)", re.DOTALL)
_DEFAULT = re.compile(r"\$\{([\w:]+):-[^{}]+\}")
_HIDDEN_ANYWAY = 12


def masker_for(server: Server) -> Masker:
    in_command = [secret for _, secrets in _arguments(server.command) for secret in secrets]
    in_env_urls = [secret for _, value in server.env for secret in secrets_in_url(value)]
    in_request = (*header_secrets(server.headers), *secrets_in_url(server.url))
    of_client = (("client_secret", server.oauth.client_secret),)
    masker = Masker((*in_request, *server.env, *in_env_urls, *in_command, *server.live.secrets), of_client)
    # A value may be too plain to hide everywhere, or run into the text beside it. Then the whole URL goes.
    url = mask_url(server.url)
    if any(value and value in masker.hide_text(url) for _, value in server.live.secrets):
        return masker.plus((("url", url),))
    return masker


def has_own_authorization(server: Server) -> bool:
    """As a header, or as a name and password in the URL. OAuth leaves such a server alone."""
    in_url = re.match(r"[^/]*//[^/?#]*@", server.url)
    return bool(in_url) or any(name.lower() == "authorization" for name, _ in server.headers)


def check_oauth(oauth: OAuth) -> None:
    if oauth.client_id and oauth.client_metadata_url:
        raise InputError("Give a client id or a client metadata URL, not both.")
    if oauth.client_secret and oauth.private_key:
        raise InputError("Give a client secret or a private key, not both.")
    if not oauth.client_id and (oauth.client_secret or (oauth.private_key and not oauth.client_metadata_url)):
        raise InputError("A client secret or a private key needs its client id.")
    if oauth.client_credentials and not (oauth.client_id and (oauth.client_secret or oauth.private_key)):
        raise InputError("Client credentials need a client id, and a client secret or a private key.")
    if oauth.client_metadata_url and not re.fullmatch(
        r"https://[^/\s@#]+/[^\s#]+", oauth.client_metadata_url
    ):
        raise InputError("The client metadata URL must look like https://example.com/client.json.")
    if oauth.issuer and not re.fullmatch(r"https?://[^\s?#]+", oauth.issuer):
        raise InputError("The issuer must be a URL, such as https://login.example.com.")


def secret_label(variable: str, value: str, is_password: bool) -> str:
    """A label that gets a variable's value hidden even when it is short.

    A plain word is left to the usual rule: hiding a log level such as `error` would garble messages.
    """
    insist = is_password or (len(value) < _HIDDEN_ANYWAY and not value.isalpha())
    return f"{variable}.secret" if insist and not looks_secret(variable) else variable


def address_of(server: Server) -> str:
    """The URL or the command line, with no credentials. Variables stay as they were written."""
    if written := server.live.written_address:
        # The scheme is how readers of an address tell a URL from a command.
        scheme = "" if server.command or "://" in written else f"{server.url.partition(':')[0]}://"
        return scheme + written
    shown = shlex.join(argument for argument, _ in _arguments(server.command)) or mask_url(server.url)
    shown = _DEFAULT.sub(lambda found: mark(found[1]) if looks_secret(found[1]) else found[0], shown)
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
            yield mask_url(argument), secrets_in_url(assigned[2] if assigned else argument)


def secrets_in_url(text: str) -> list[tuple[str, str]]:
    with suppress(ValueError):
        return url_secrets(text) if "://" in text else []
    return []
