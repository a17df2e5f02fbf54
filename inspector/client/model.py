"""Asks a model behind an OpenAI-compatible endpoint to draft the answer to a sampling request.

`modelPreferences`, `includeContext` and `metadata` are not sent, nor is a setting that the model refuses. If
the model fails, replies with nothing or calls a forbidden tool, the question stays open.
"""

import asyncio
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from inspector.answers.chat import chat_request, sampling_result, without_setting
from inspector.client.transports.addresses import checked_url, client_for
from inspector.errors import InputError, ModelError
from inspector.limits import MESSAGE_BYTES, Limits
from inspector.protocol.model import Ask
from inspector.protocol.summary import clip
from inspector.protocol.wire.jsontext import JsonObject, as_list, as_object, as_text, dump, parse

if TYPE_CHECKING:
    import httpx

_PATH = "/chat/completions"
_ADVICE = {
    401: " Check the key.",
    403: " Check the key.",
    404: " Check the model's name, and the URL, which usually ends in /v1.",
}


@dataclass(frozen=True)
class Model:
    """A model's URL and name, and the key to send to it."""

    url: str
    name: str
    key: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if not (self.url and self.name):
            raise InputError("A model needs both a URL and a name.")
        if checked_url(self.url).userinfo:
            raise InputError("The model's URL must hold no user name or password. Give a key instead.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("The model's key has characters that a header cannot hold.")

    async def draft(self, ask: Ask, seconds: float = Limits.request_seconds) -> JsonObject:
        """Asks the model, and returns its reply as the result of a sampling request."""
        import httpx  # Slow to import.

        url, request = checked_url(self.url), chat_request(ask, self.name)
        url = url.copy_with(path=url.path.rstrip("/").removesuffix(_PATH) + _PATH)
        try:
            async with asyncio.timeout(seconds), client_for(url) as client:
                status, body = await self._post(client, url, request)
                while status == 400 and (changed := without_setting(request, _error_in(body).get("param"))):
                    request = changed
                    status, body = await self._post(client, url, request)
        except TimeoutError:
            raise ModelError(f"The model did not reply within {seconds:g} s.") from None
        except InputError as error:
            raise ModelError(*error.words) from None
        except httpx.HTTPError as error:
            reason = self._hidden(str(error)) or type(error).__name__
            raise ModelError(f"The model at {url.netloc.decode()} could not be reached: {reason}") from None
        if status != 200 or _error_in(body):
            said = as_text(_error_in(body).get("message")) or body.decode(errors="replace")
            said = clip(self._hidden(said), 300).rstrip(".") or "no reason"
            raise ModelError(
                f"The model's endpoint refused, with HTTP {status}: {said}.{_ADVICE.get(status, '')}"
            )
        return sampling_result(parse(body), ask, self.name)

    @property
    def _key(self) -> str:
        return self.key.strip()

    def _hidden(self, text: str) -> str:
        return text.replace(self._key, "[secret:key]") if self._key else text

    async def _post(
        self, client: "httpx.AsyncClient", url: "httpx.URL", request: JsonObject
    ) -> tuple[int, bytes]:
        """Posts a request, and returns the status and body.

        It follows no redirect, which could leak the key.
        """
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {self._key}"} if self._key else {}
        )
        content, body = dump(request).encode(errors="backslashreplace"), bytearray()
        async with client.stream("POST", url, headers=headers, content=content) as response:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MESSAGE_BYTES:
                    raise ModelError("The model's reply is larger than one message may be.")
        return response.status_code, bytes(body)


def key_from_environment() -> str:
    """Gives `MRTR_MODEL_KEY`, which belongs to the URL that the same command or program names."""
    return os.environ.get("MRTR_MODEL_KEY", "")


def _error_in(body: bytes) -> JsonObject:
    reply = parse(body)
    error = as_object(next(iter(as_list(reply)), reply)).get("error")
    return {"message": error} if isinstance(error, str) else as_object(error)
