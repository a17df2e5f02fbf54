"""Rules on URL elicitation."""

import re
from collections.abc import Iterator
from urllib.parse import SplitResult, parse_qsl, urlsplit

from inspector.lint.rule import Breach, Rules
from inspector.lint.subjects import Asked, SeenRound, holds_credential, is_masked, quoted
from inspector.secrets.judging import JWT, names_credential

RULES = Rules[SeenRound]()

_SAFE = "client/elicitation#safe-url-handling"
_LOCAL = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1|.+\.test")
_EMAIL = re.compile(r"[^@\s/]{1,64}@[\w-]+(\.[\w-]+)+")
# OAuth puts signed values in these, and they let nobody in.
_SIGNED_PARAMETERS = ("state", "request")
_LONGEST = 8_000


def _split(url: str) -> SplitResult | None:
    """Returns the parts of an absolute URL, or None for any other text.

    Marks are taken out first, as their brackets would read as an IPv6 host.
    """
    plain = re.sub(r"\[secret:[^\]]{0,200}\]", "0", url[:_LONGEST])
    try:
        parts = urlsplit(plain)
        _ = parts.port
    except ValueError:
        return None
    lacks_host = parts.scheme in ("http", "https") and (not parts.hostname or " " in parts.hostname)
    return parts if parts.scheme and not lacks_host else None


def _urls(seen: SeenRound) -> Iterator[tuple[Asked, SplitResult | None]]:
    for asked in seen.asks("url"):
        url = asked.ask.params.get("url")
        if isinstance(url, str) and not (url.startswith("[") and is_masked(url)):
            yield asked, _split(url)


@RULES.add(
    "url-invalid",
    "error",
    about="The url of a URL ask is not a valid URL.",
    remedy="Give a whole address, with its scheme and host.",
    clause="client/elicitation#url-mode-elicitation-requests",
)
def url_invalid(seen: SeenRound) -> Iterator[Breach]:
    for asked, parts in _urls(seen):
        if parts is None:
            yield Breach(f"The url of the ask {asked.label} is not a valid, absolute URL.", asked.at("url"))


@RULES.add(
    "url-not-https",
    "warning",
    about="A URL ask does not use HTTPS, and is not for the local machine.",
    remedy="Use an https address.",
    clause=_SAFE,
)
def url_not_https(seen: SeenRound) -> Iterator[Breach]:
    for asked, parts in _urls(seen):
        local = parts and parts.scheme == "http" and _LOCAL.fullmatch((parts.hostname or "")[-255:])
        if parts and parts.scheme != "https" and not local:
            yield Breach(
                f"The url of the ask {asked.label} has the scheme {quoted(parts.scheme)}.", asked.at("url")
            )


def _sensitive(url: str, parts: SplitResult) -> str:
    """Names the credential or personal data that a URL seems to hold. Empty if it holds none."""
    if parts.username or parts.password:
        return "a user name or password"
    for name, value in (*parse_qsl(parts.query), *parse_qsl(parts.fragment)):
        if names_credential(name) or (name not in _SIGNED_PARAMETERS and JWT.fullmatch(value)):
            return f"a credential in {quoted(name)}"
        if _EMAIL.fullmatch(value):
            return f"an email address in {quoted(name)}"
    return "a credential" if holds_credential(url) else ""


@RULES.add(
    "url-holds-secret",
    "warning",
    about="A URL ask's address seems to hold a credential or personal data, which is forbidden.",
    remedy="Put only an opaque id in the address, and have the user sign in on the page.",
    clause=_SAFE,
)
def url_holds_secret(seen: SeenRound) -> Iterator[Breach]:
    for asked, parts in _urls(seen):
        if parts and (found := _sensitive(asked.ask.params["url"], parts)):
            yield Breach(f"The url of the ask {asked.label} seems to hold {found}.", asked.at("url"))
