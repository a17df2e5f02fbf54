"""How much of a schema one form or example may spell out. References and unions multiply its size."""

from inspector.protocol.wire.jsontext import Json, JsonObject, as_object

# In characters of text. Every value and every schema also counts for the work of handling it.
CHARACTERS = 4_000_000
_PER_VALUE = 30
PER_SCHEMA = 100
PER_COPY = 10

# What these hold is paid for when it is read.
_SUBSCHEMAS = ("properties", "items", "prefixItems", "allOf", "anyOf", "oneOf")
_NEVER_SHOWN = ("$defs", "definitions")


class Allowance:
    """Counts the size of what one form or example spells out, and says when to stop."""

    def __init__(self) -> None:
        self._left = CHARACTERS
        # By id. Holding what was weighed keeps its id from being used again.
        self._weights: dict[int, tuple[JsonObject, int]] = {}
        self._value_weights: dict[int, tuple[Json, int]] = {}

    def spend(self, weight: int) -> bool:
        if weight > self._left:
            return False
        self._left -= weight
        return True

    def spend_on(self, value: Json) -> bool:
        if id(value) not in self._value_weights:
            self._value_weights[id(value)] = value, _weight(value)
        return self.spend(self._value_weights[id(value)][1])

    def weight(self, schema: JsonObject) -> int:
        """Of this level alone."""
        if id(schema) not in self._weights:
            members = (len(key) + _member_weight(key, item) for key, item in schema.items())
            self._weights[id(schema)] = schema, PER_COPY + sum(members)
        return self._weights[id(schema)][1]


def _member_weight(keyword: str, setting: Json) -> int:
    if keyword in _NEVER_SHOWN:
        return 0
    if keyword in _SUBSCHEMAS:
        return sum(map(_weight, as_object(setting)))
    return _weight(setting)


def _weight(value: Json) -> int:
    if isinstance(value, dict):
        return _PER_VALUE + sum(len(key) + _weight(item) for key, item in value.items())
    if isinstance(value, list):
        return _PER_VALUE + sum(map(_weight, value))
    return _PER_VALUE + len(str(value))
