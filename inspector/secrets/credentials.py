"""Finds the credentials to mask: in a server's settings, or in the traffic that another tool recorded."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from inspector.protocol.model import Frame, Live, Server
from inspector.secrets.echoes import DISTINCTIVE
from inspector.secrets.judging import looks_secret
from inspector.secrets.marks import has_mark, mark
from inspector.secrets.masking import Masker
from inspector.secrets.names import header_secrets, mask_url, secrets_in_url, url_secrets

_ASSIGNMENT = re.compile(r"-{0,2}([\w.-]+)(?:=|: *)(?!//)(.+)", re.DOTALL)
_DEFAULT = re.compile(r"\$\{([\w:]+):-[^{}]+\}")
_URL_HEADERS = {"location", "content-location", "referer"}
_ALREADY_HIDDEN = "[REDACTED]"
# Credentials may change with every request, and looking for all of them everywhere would take
# quadratic time. So the traffic is cut into stretches with this many, and each also hides its neighbours'.
_PER_STRETCH = 50


def masker_for_given(secrets: Iterable[tuple[str, str]]) -> Masker:
    """Returns a masker for answers that are known to be secret, whatever their fields are called."""
    return Masker((label if looks_secret(label) else "secret", text) for label, text in secrets)


def masker_for(server: Server) -> Masker:
    """Returns a masker for the credentials in a server's headers, URL, command and environment."""
    in_command = [secret for _, secrets in _arguments(server.program) for secret in secrets]
    in_env_urls = [secret for _, value in server.env for secret in secrets_in_url(value)]
    in_request = (*header_secrets(server.headers), *secrets_in_url(server.url))
    withheld = (("client_secret", server.oauth.client_secret), ("state_key", server.state_key))
    masker = Masker(
        (*in_request, *server.env, *in_env_urls, *in_command, *server.live.secrets),
        withheld,
        server.not_secret,
    )
    # A value may be too plain to hide everywhere, or run into the text beside it. Then the whole URL goes.
    url = mask_url(server.url)
    if any(value and value in masker.hide_text(url) for _, value in server.live.secrets):
        return masker.plus((("url", url),))
    return masker


def hidden_settings(server: Server) -> dict[str, str]:
    """Returns the headers and environment variables that are hidden unless marked as no secret."""
    names = {label for label, _ in header_secrets(server.headers)}
    return {name: value for name, value in server.headers if name in names} | dict(server.env)


def secret_label(variable: str, value: str, is_password: bool) -> str:
    """Returns the label to mask a variable under, such that even a short value is hidden.

    A plain word is left to the usual rule: hiding a log level such as `error` would garble messages.
    """
    insist = is_password or (len(value) < DISTINCTIVE and not value.isalpha())
    return f"{variable}.secret" if insist and not looks_secret(variable) else variable


def address_of(server: Server) -> str:
    """Returns the server's URL or command line, with no credentials. Variables stay as written."""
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


def start_of(server: Server) -> str:
    """Returns the command line that starts an HTTP server, with no credentials."""
    return address_of(replace(server, command=server.start, live=Live())) if server.start else ""


def _arguments(command: Sequence[str]) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Yields each argument of a command as it may be shown, with the secrets in it."""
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


def masked(frames: Sequence[Frame]) -> list[Frame]:
    """Masks the credentials in another tool's recording. With no settings to go by, names decide."""
    stretches: list[tuple[list[Frame], dict[str, str]]] = [([], {})]
    labels: dict[str, str] = {}
    uses: Counter[str] = Counter()
    for frame in frames:
        if len(stretches[-1][1]) >= _PER_STRETCH:
            stretches.append(([], {}))
        stretches[-1][0].append(frame)
        for name, value in _credentials(frame):
            if not value or value == _ALREADY_HIDDEN or has_mark(value):
                continue
            if value not in labels:
                uses[name] += 1
                labels[value] = name if uses[name] == 1 else f"{name}-{uses[name]}"
            stretches[-1][1][value] = labels[value]
    hidden = []
    for index, (stretch, _) in enumerate(stretches):
        near = dict.fromkeys(v for _, values in stretches[max(index - 1, 0) : index + 2] for v in values)
        masker = Masker((labels[value], value) for value in near)
        hidden += [masker.hide_frame(_urls_masked(frame)) for frame in stretch]
    return hidden


def _credentials(frame: Frame) -> Iterator[tuple[str, str]]:
    """Yields the name and value of each credential in a frame's URL and headers."""
    if not frame.http:
        return
    urls = [frame.http.url]
    for name, value in frame.http.headers:
        if name.lower() in _URL_HEADERS:
            urls.append(value)
        elif name.lower() == "set-cookie":
            for line in value.splitlines():
                yield from header_secrets((("Cookie", line.partition(";")[0]),))
        elif looks_secret(name):
            yield from header_secrets(((name, value),))
    for url in urls:
        yield from url_secrets(url)


def _urls_masked(frame: Frame) -> Frame:
    if not frame.http:
        return frame
    headers = tuple(
        (name, mask_url(value) if name.lower() in _URL_HEADERS else value)
        for name, value in frame.http.headers
    )
    return (
        frame if headers == frame.http.headers else replace(frame, http=replace(frame.http, headers=headers))
    )
