"""What a stdio server's latest process wrote besides its messages."""

from dataclasses import dataclass

from inspector.client.traffic import Traffic
from inspector.protocol.model import Frame
from inspector.web.servers.traffic_view import is_stray_output
from inspector.web.stderr import last_lines

_STDERR_LINES = 200


@dataclass(frozen=True)
class ProcessOutput:
    stderr: str
    noise: str
    noise_lines: int


def process_output(traffic: Traffic) -> ProcessOutput:
    frames = _latest_process(traffic)
    noise = list(filter(is_stray_output, frames))
    stderr = [frame for frame in frames if frame.stderr]
    return ProcessOutput(last_lines(stderr, _STDERR_LINES), last_lines(noise), len(noise))


def _latest_process(traffic: Traffic) -> list[Frame]:
    """Each process ends with a failure frame, so a server that was mended shows none of its old faults."""
    frames = [frame for _, frame in traffic.frames]
    ends = (at for at in reversed(range(len(frames) - 1)) if frames[at].failure)
    return frames[next(ends, -1) + 1 :]
