"""A small picture and a short sound, as base64."""

import base64
import io
import math
import struct
import wave
import zlib


def bar_chart_png(bars: int) -> str:
    """Rising blue bars on white."""
    width, height = 240, 80
    blue, white = bytes([59, 110, 220]), bytes([255, 255, 255])

    def pixel(x: int, y: int) -> bytes:
        bar, offset = divmod(x * bars / width, 1)
        return blue if 0.1 <= offset < 0.9 and height - y <= height * (bar + 1) / bars else white

    rows = b"".join(b"\0" + b"".join(pixel(x, y) for x in range(width)) for y in range(height))
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    chunks = _chunk(b"IHDR", header) + _chunk(b"IDAT", zlib.compress(rows)) + _chunk(b"IEND", b"")
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def chime_wav() -> str:
    """A quarter of a second of a fading tone."""
    rate, frames, pitch = 8000, 2000, 660
    samples = bytes(
        round(128 + 60 * (1 - frame / frames) * math.sin(math.tau * pitch * frame / rate))
        for frame in range(frames)
    )
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setnchannels(1)
        sound.setsampwidth(1)
        sound.setframerate(rate)
        sound.writeframes(samples)
    return base64.b64encode(file.getvalue()).decode()
