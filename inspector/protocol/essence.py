"""What a message says, without the parts that differ between runs and revisions."""

from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import Json, JsonObject, as_object

_NOT_IN_ASKS = ("elicitationId", "task")
_IN_FORM_SCHEMAS = ("type", "properties", "required")
_OWN_DATA = ("structuredContent", "requestedSchema", "inputSchema", "input")
_NOT_IN_RESULTS = ("resultType", "requestState", "ttlMs", "cacheScope")


def without_ids(params: JsonObject) -> JsonObject:
    return {key: value for key, value in params.items() if key not in (*_NOT_IN_ASKS, "_meta")}


def of_ask(ask: Ask) -> JsonObject:
    params = without_ids(ask.params)
    if ask.kind == "form":
        params.pop("mode", None)
        # SDKs pass a schema's other members, such as its title, on some revisions only.
        params["requestedSchema"] = {key: ask.schema[key] for key in _IN_FORM_SCHEMAS if key in ask.schema}
    return as_object(without_meta(params))


def of_result(result: JsonObject) -> JsonObject:
    kept = {key: value for key, value in result.items() if key not in _NOT_IN_RESULTS}
    if kept.get("isError") is False:
        del kept["isError"]
    return as_object(without_meta(kept))


def without_meta(value: Json) -> Json:
    if isinstance(value, dict):
        kept = ((key, item) for key, item in value.items() if key != "_meta")
        return {key: item if key in _OWN_DATA else without_meta(item) for key, item in kept}
    return [without_meta(item) for item in value] if isinstance(value, list) else value
