"""A recorded request as a command for a POSIX shell."""

import re
import shlex

from inspector.protocol.model import Frame
from inspector.protocol.wire.headers import is_token

_INLINE_BYTES = 100_000
# Pasting these into a terminal could act on it.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
SET_BY_HTTP = ("host", "content-length")


def curl_command(frame: Frame) -> str:
    """Returns a curl command that sends the frame again, or nothing if it did not go over HTTP.

    Every part is quoted and checked, as it may come from a stranger's trace.
    """
    if not (frame.http and frame.http.url.startswith(("http://", "https://"))):
        return ""
    parts = [["curl", "-N", "--globoff", "-X", frame.http.method, "--url", frame.http.url]]
    # A header that starts with @ would name a file to read; a token cannot.
    parts += [
        ["-H", f"{name}: {value}" if value else f"{name};"]
        for name, value in frame.http.headers
        if is_token(name) and name.lower() not in SET_BY_HTTP
    ]
    inline = (
        len(frame.body) <= _INLINE_BYTES
        and frame.text.encode() == frame.body
        and not _CONTROL.search(frame.text)
    )
    parts.append(["--data-raw", frame.text] if inline else ["--data-binary", "@message.json"])
    return " \\\n  ".join(_CONTROL.sub("?", shlex.join(part)) for part in parts)
