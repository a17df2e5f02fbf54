"""String helpers that several layers need, where the standard library's own are deprecated."""

import base64
from typing import AnyStr

_STANDARD_ALPHABET = str.maketrans("-_", "+/")


def shared_length(left: AnyStr, right: AnyStr) -> int:
    """Returns how many characters two strings have in common at their start."""
    for at, (one, other) in enumerate(zip(left, right, strict=False)):
        if one != other:
            return at
    return min(len(left), len(right))


def decode_base64(encoded: str) -> bytes:
    """Reads the standard and the URL-safe alphabet, padded or not. Raises ValueError."""
    bare = encoded.rstrip("=").translate(_STANDARD_ALPHABET)
    return base64.b64decode(bare + "=" * (-len(bare) % 4))
