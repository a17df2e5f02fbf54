"""Lays a trace file out for a reviewer: what was said is spread out, and plumbing takes one line."""

from inspector.protocol.wire.jsontext import Json, dump, pairs_of

_WIDTH = 120
_ONE_LINE = ("http", "_meta", "capabilities")


def laid_out(value: Json, margin: str = "", name: str = "", holder: str = "") -> str:
    """`name` is that of the value's member, or of its array. `holder` is the name of what holds that."""
    if not (isinstance(value, dict | list) and value):
        return dump(value)
    # Of discovery and lists, only the definitions are worth reading.
    is_plumbing = (
        (holder, name) == ("connections", "frames") and isinstance(value, dict) and not _lists(value)
    )
    is_short = (
        name not in ("conversations", "varies") and _room_after(value, _WIDTH - len(margin) - len(name)) > 0
    )
    if name in _ONE_LINE or is_plumbing or is_short:
        return _on_one_line(value)
    inner = f"{margin} "
    if isinstance(value, list):
        lines = [
            _on_one_line(item) if name == "varies" else laid_out(item, inner, name, holder) for item in value
        ]
    else:
        lines = [f"{dump(key)}: {laid_out(item, inner, key, name)}" for key, item in pairs_of(value)]
        lines = _with_heading_joined(list(value), lines) if name in ("frames", "rounds", "json") else lines
    opening, closing = "[]" if isinstance(value, list) else "{}"
    return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{margin}{closing}"


def _room_after(value: Json, room: int) -> int:
    """Roughly what is left of a line once the value is on it. It stops counting when nothing is."""
    if not isinstance(value, dict | list):
        return room - len(str(value)) - 2
    for key, item in value.items() if isinstance(value, dict) else (("", item) for item in value):
        if (room := _room_after(item, room - len(key) - (4 if key else 1))) <= 0:
            break
    return room - 1


def _with_heading_joined(keys: list[str], lines: list[str]) -> list[str]:
    heading = ("sender", "at", "jsonrpc", "id", "method", "parent", "connection")
    count = next((at for at, key in enumerate(keys) if key not in heading), len(keys))
    return [", ".join(lines[:count]), *lines[count:]] if count else lines


def _lists(frame: Json) -> bool:
    result = frame.get("json", {}).get("result") if isinstance(frame.get("json"), dict) else None
    return isinstance(result, dict) and any(
        isinstance(result.get(name), list) for name in ("tools", "prompts")
    )


def _on_one_line(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join([f"{dump(key)}: {_on_one_line(item)}" for key, item in pairs_of(value)]) + "}"
    return (
        f"[{', '.join([_on_one_line(item) for item in value])}]" if isinstance(value, list) else dump(value)
    )
