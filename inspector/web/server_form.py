"""The form that adds or edits a server."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from inspector.errors import InputError
from inspector.model import Server
from inspector.protocol.masking import mark
from inspector.schema.posting import typed_text
from inspector.transports.http_client import checked_url, trust
from inspector.wire.headers import parse_lines

Value = TypeVar("Value")


@dataclass
class ServerForm:
    saved: Server
    typed: dict[str, str]
    problems: dict[str, str] = field(default_factory=dict)

    @classmethod
    def initial(cls, saved: Server) -> "ServerForm":
        """Header values are not shown again. A mark that is left as it is keeps the saved value."""
        headers = "\n".join(f"{name}: {mark(name)}" for name, _ in saved.headers)
        return cls(
            saved, {"name": saved.name, "url": saved.url, "headers": headers, "ca_file": saved.ca_file}
        )

    @classmethod
    def posted(cls, saved: Server, posted: Mapping[str, str]) -> "ServerForm":
        return cls(saved, {name: typed_text(posted, name).strip() for name in cls.initial(saved).typed})

    def server(self) -> Server | None:
        """None when there are problems, which it notes beside their fields."""
        url = self._checked("url", checked_url)
        headers = self._checked("headers", lambda text: parse_lines(text.split("\n")))
        self._checked("ca_file", trust)
        if self.problems or url is None or headers is None:
            return None
        kept = {mark(name): value for name, value in self.saved.headers}
        return replace(
            self.saved,
            name=self.typed["name"] or url.netloc.decode(),
            url=self.typed["url"],
            headers=tuple((name, kept.get(value, value)) for name, value in headers),
            ca_file=self.typed["ca_file"],
        )

    def _checked(self, name: str, read: Callable[[str], Value]) -> Value | None:
        try:
            return read(self.typed[name])
        except InputError as error:
            self.problems[name] = str(error)
            return None
