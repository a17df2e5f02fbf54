"""Has a model draft the answers to a round's sampling requests, and keeps the model that the page uses."""

from collections.abc import Sequence

from inspector.client.model import Model, key_from_environment
from inspector.errors import InputError
from inspector.limits import Limits
from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import JsonObject, as_object, dump, parse
from inspector.store import Store
from inspector.store.keys import ask_keyring_again, decrypted, encrypted, key_name

_SETTING = "model"


async def drafts(model: Model, asks: Sequence[Ask], limits: Limits) -> JsonObject:
    """Returns a model's answer to each sampling request, by the ask's key. Nothing is sent to the server."""
    if not (wanted := [ask for ask in asks if ask.kind == "sampling"]):
        raise InputError("This round has no sampling request for a model to answer.")
    return {ask.key: await model.draft(ask, limits.request_seconds) for ask in wanted}


def saved_model(store: Store) -> Model | None:
    """Gives the page's model without its key, so that the system's keyring is not asked."""
    saved = _saved(store)
    return Model(saved["url"], saved["name"]) if saved else None


def model_to_ask(store: Store, given_url: str) -> Model | None:
    """Gives the page's model with its key. `MRTR_MODEL_KEY` goes only to the URL that came with it."""
    if not (saved := _saved(store)):
        return None
    ask_keyring_again()
    key = decrypted(saved["key"]) if saved["sealed"] else saved["key"]
    if not key and saved["url"] == given_url:
        key = key_from_environment()
    return Model(saved["url"], saved["name"], key)


async def save_model(store: Store, model: Model | None) -> None:
    """Saves the page's model, or removes it.

    A saved key stays while the URL does, and never goes to another.
    """
    before, saved = _saved(store), {}
    if model:
        saved = before | {"url": model.url, "name": model.name}
        if model.key or before.get("url") != model.url:
            ask_keyring_again()
            name = model.key and key_name(store.folder)
            saved |= {"key": encrypted(model.key, name) if name else model.key, "sealed": bool(name)}
    drops_key = before.get("key") and before["key"] != saved.get("key")
    await (store.settings.replace_secret if drops_key else store.settings.set)(_SETTING, dump(saved))


def _saved(store: Store) -> JsonObject:
    return as_object(parse(store.settings.get(_SETTING)))
