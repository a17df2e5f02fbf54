"""The latest frames to and from one server, across its connections. They are kept in memory only."""

from collections import deque

from inspector.limits import TRAFFIC_BYTES, TRAFFIC_FRAMES
from inspector.protocol.model import Frame


class Traffic:
    """The log behind the Traffic page. Past its limits, the oldest frames go."""

    def __init__(self, keeps: bool = True) -> None:
        self._keeps = keeps
        # Oldest first, each with its number.
        self.frames: deque[tuple[int, Frame]] = deque()
        self.count = 0
        self._size = 0

    def add(self, frame: Frame) -> None:
        if not self._keeps:
            return
        self.count += 1
        self.frames.append((self.count, frame))
        self._size += len(frame.body)
        while len(self.frames) > TRAFFIC_FRAMES or (self._size > TRAFFIC_BYTES and len(self.frames) > 1):
            self._size -= len(self.frames.popleft()[1].body)
