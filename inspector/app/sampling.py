"""Has a model draft the answers to a round's sampling requests, and keeps the model that the page uses."""

from collections.abc import Sequence

from inspector.client.model import Model
from inspector.errors import InputError
from inspector.limits import Limits
from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import JsonObject, as_object, dump, parse
from inspector.store import Store
from inspector.store.keys import key_name, sealed, unsealed

_SETTING = "model"


async def drafts(model: Model, asks: Sequence[Ask], limits: Limits) -> JsonObject:
    """By key. Nothing is sent to the server."""
    if not (wanted := [ask for ask in asks if ask.kind == "sampling"]):
        raise InputError("This round has no sampling request for a model to answer.")
    return {ask.key: await model.draft(ask, limits.request_seconds) for ask in wanted}


def saved_model(store: Store, with_key: bool = False) -> Model | None:
    """The key may be under the system's keyring, so it is read only when it is needed."""
    if not (saved := _saved(store)):
        return None
    key = (unsealed(saved["key"]) if saved["sealed"] else saved["key"]) if with_key else ""
    return Model(saved["url"], saved["name"], key)


async def save_model(store: Store, model: Model | None) -> None:
    """A key that was saved stays while the URL does, and never goes to another."""
    if model is None:
        await store.settings.set(_SETTING, "")
        return
    saved = _saved(store)
    if model.key or saved.get("url") != model.url:
        name = model.key and key_name(store.folder)
        saved = {"key": sealed(model.key, name) if name else model.key, "sealed": bool(name)}
    await store.settings.set(_SETTING, dump(saved | {"url": model.url, "name": model.name}))


def _saved(store: Store) -> JsonObject:
    return as_object(parse(store.settings.get(_SETTING)))
