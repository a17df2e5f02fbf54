"""Every limit that users can run into. The docs state each one."""

from dataclasses import dataclass

MIB = 1024 * 1024

MESSAGE_BYTES = 64 * MIB
IMPORT_BYTES = 256 * MIB
JSON_DEPTH = 200
ROUND_BYTES = 256 * MIB
ROUND_FRAMES = 100_000
LIST_PAGES = 1000
ROUND_STDERR_BYTES = MIB // 4
TRAFFIC_FRAMES = 5000
TRAFFIC_BYTES = 64 * MIB
COPY_FILES = 20_000
COPY_BYTES = 1024 * MIB
REDIRECTS = 5
PROBE_SECONDS = 10.0


@dataclass(frozen=True)
class Limits:
    """The limits that users can adjust."""

    unattended_rounds: int = 100
    silence_seconds: float = 60.0
    request_seconds: float = 600.0
