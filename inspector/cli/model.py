"""`--model-url` and `--model`, which name a language model to answer sampling requests."""

from collections.abc import Awaitable, Callable

import click

from inspector.client.model import Model, key_from_environment
from inspector.errors import ModelError
from inspector.limits import Limits
from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import ABSENT, Json

model_url_option = click.option(
    "--model-url", metavar="URL", help="An OpenAI-compatible API, for sampling. Its key: MRTR_MODEL_KEY."
)
model_option = click.option("--model", "model_name", metavar="NAME", help="The model to ask there.")


def named_model(url: str | None, name: str | None) -> Model | None:
    if (url is None) != (name is None):
        raise click.UsageError("--model-url and --model go together.")
    return None if url is None else Model(url, name or "", key_from_environment())


def asking(model: Model, limits: Limits) -> Callable[[Ask], Awaitable[Json]]:
    """Returns a function that has the model answer a sampling request.

    If the model fails, the question stays unanswered, so that the call is still stored and reported.
    """
    from inspector.cli.terminal import note  # It loads rich, which `ui` does not need.

    async def draft(ask: Ask) -> Json:
        note((f"Asking {model.name} for “{ask.key}”.", "faint"))
        try:
            return await model.draft(ask, limits.request_seconds)
        except ModelError as error:
            note(("Error: ", "bad"), str(error))
            return ABSENT

    return draft
