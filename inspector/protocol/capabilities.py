"""The client capabilities that can be switched on and off."""

from collections.abc import Iterable

from inspector.protocol.model import Ask
from inspector.protocol.tasks import SWITCH as TASKS
from inspector.protocol.wire.jsontext import JsonObject, as_object

SWITCHES = {
    "elicitation.form": "Form elicitation",
    "elicitation.url": "URL elicitation",
    "sampling": "Sampling",
    "sampling.tools": "Tools in sampling",
    "roots": "Roots",
    TASKS: "Tasks",
}


def declaring(switches: Iterable[str]) -> JsonObject:
    """Returns the capabilities object of a client that has these switches on."""
    chosen = set(switches)
    capabilities: JsonObject = {}
    for switch in SWITCHES:
        name, _, feature = switch.partition(".")
        # A feature cannot be on while the switch that it belongs to is off.
        if switch in chosen and (name in chosen or name not in SWITCHES):
            capabilities.setdefault(name, {}).update({feature: {}} if feature else {})
    return capabilities


def needed_by(ask: Ask) -> list[str]:
    """Returns the switches that a client must have on before a server may send this ask."""
    if ask.kind == "sampling":
        return ["sampling", *(["sampling.tools"] if {"tools", "toolChoice"} & ask.params.keys() else [])]
    return {"form": ["elicitation.form"], "url": ["elicitation.url"], "roots": ["roots"]}.get(ask.kind, [])


def declares(capabilities: JsonObject, switch: str) -> bool:
    """Says whether a capabilities object has a switch on."""
    name, _, feature = switch.partition(".")
    if name not in capabilities:
        return False
    features = as_object(capabilities[name])
    # An empty elicitation capability means form mode.
    return not feature or feature in features or (switch == "elicitation.form" and not features)
