"""Shows JSON and frames as foldable lines. What is folded, or does not fit, loads on demand."""

from dataclasses import dataclass, field

from fastapi import Response

from inspector.errors import NotFoundError
from inspector.lines import counted
from inspector.protocol.model import Frame
from inspector.protocol.reading import is_noise, is_response
from inspector.protocol.wire.jsontext import Invalid, Json, as_text, dump, pairs_of
from inspector.web.rendering import fragment

# JSON trees.

_HIGHLIGHTED = {"inputRequests", "inputResponses", "requestState"}
_FOLDED = {"_meta", "requestedSchema"}
_LINES = 300
_DEPTH = 12
_STRING = 120
_LONG_STRING = 200_000


@dataclass
class Line:
    """One line of a tree: a scalar (`text`), an object or array (`brackets`), or a link to the rest."""

    key: str = ""
    highlighted: bool = False
    text: str = ""
    brackets: str = ""
    size: str = ""
    # Where its members are, if it starts folded.
    members_url: str = ""
    children: list["Line"] = field(default_factory=list)
    more_url: str = ""
    more_label: str = ""
    comma: str = ""


class JsonTree:
    """Lays one JSON value out as a limited number of lines, with links to what is left out."""

    def __init__(self, url: str) -> None:
        """Takes the URL of the route that serves the parts that are left out."""
        self._url = url
        self._budget = _LINES

    def whole(self, value: Json) -> list[Line]:
        return [self._line(None, value, (), 0, last=True)]

    def part(self, root: Json, place: str, start: int | None) -> list[Line]:
        """Returns the lines of the value at `place`, or with `start`, of its members from that position on.

        `place` is a path of positions joined by dots, as an object's keys may be repeated.
        """
        key, value, last = None, root, True
        try:
            path = tuple(int(step) for step in place.split(".") if step)
            for position in path:
                members = _members(value)
                (key, value), last = members[position], position == len(members) - 1
        except (ValueError, IndexError) as error:
            raise NotFoundError("The message has no such part.") from error
        if start is None:
            return [self._line(key, value, path, 0, last, _LONG_STRING)]
        return self._children(_members(value), path, 0, max(start, 0))

    def _line(
        self,
        key: str | None,
        value: Json,
        path: tuple[int, ...],
        depth: int,
        last: bool,
        longest: int = _STRING,
    ) -> Line:
        self._budget -= 1
        line = Line(
            "" if key is None else dump(key[:_STRING]), key in _HIGHLIGHTED, comma="" if last else ","
        )
        if members := _members(value):
            line.brackets = "{}" if isinstance(value, dict) else "[]"
            line.size = counted(len(members), "key" if isinstance(value, dict) else "item")
            if key in _FOLDED:
                line.members_url = f"{self._more(path)}&start=0"
            else:
                line.children = self._children(members, path, depth + 1, 0)
        elif isinstance(value, str) and len(value) > longest:
            line.text = dump(value[: longest if longest > _STRING else _STRING // 3])[:-1] + '…"'
            line.size = counted(len(value), "character")
            line.more_url = self._more(path) if longest == _STRING else ""
        else:
            line.text = dump(value)
        return line

    def _children(
        self, members: list[tuple[str | None, Json]], path: tuple[int, ...], depth: int, start: int
    ) -> list[Line]:
        lines: list[Line] = []
        for position in range(start, len(members)):
            if self._budget <= 0 or depth > _DEPTH:
                label = f"{len(members) - position:,} more"
                return [*lines, Line(more_url=f"{self._more(path)}&start={position}", more_label=label)]
            key, value = members[position]
            lines.append(self._line(key, value, (*path, position), depth, position == len(members) - 1))
        return lines

    def _more(self, path: tuple[int, ...]) -> str:
        return f"{self._url}?place={'.'.join(map(str, path))}"


def _members(value: Json) -> list[tuple[str | None, Json]]:
    if isinstance(value, dict):
        return list(pairs_of(value))
    return [(None, item) for item in value] if isinstance(value, list) else []


# Frames, for the Wire pane and for Traffic.

# How much of a frame is shown as text. Its download has the rest.
SHOWN_BYTES = 200_000


def frame_title(frame: Frame) -> str:
    if frame.failure or frame.stderr:
        return "Inspector" if frame.failure else "stderr"
    if as_text(frame.message.get("method")):
        request = "Request" if frame.sender == "client" else "Server request"
        return request if "id" in frame.message else "Notification"
    if frame.sender == "client":
        return "Reply" if is_response(frame.message) else "Request"
    if is_noise(frame):
        return "Noise on stdout"
    return "Response" if frame.body else "Response head" if frame.http else "Empty event"


def as_download(frame: Frame) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="message.json"'}
    return Response(frame.body, media_type="application/octet-stream", headers=headers)


def json_part(frame: Frame, url: str, place: str, start: int | None) -> Response:
    """Renders a part of a frame's JSON that its tree left out. `url` is the frame's own."""
    if isinstance(frame.json, Invalid):
        raise NotFoundError("That message is not JSON.")
    return fragment("json_part.html", lines=JsonTree(f"{url}/json").part(frame.json, place, start))
