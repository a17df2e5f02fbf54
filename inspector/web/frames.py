"""What the Wire pane and Traffic both do with a frame."""

from fastapi import Response

from inspector.errors import NotFoundError
from inspector.protocol.frames import is_noise, is_response
from inspector.protocol.model import Frame
from inspector.protocol.wire.jsontext import Invalid, as_text
from inspector.web.json_tree import JsonTree
from inspector.web.rendering import fragment

# Of a frame that is shown as text. Its download has the rest.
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
    """What its tree left out. `url` is the frame's own."""
    if isinstance(frame.json, Invalid):
        raise NotFoundError("That message is not JSON.")
    return fragment("json_part.html", lines=JsonTree(f"{url}/json").part(frame.json, place, start))
