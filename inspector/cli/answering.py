"""`--answer` and `--set`: reading them, and saying which of them would answer a question."""

from collections.abc import Sequence

import click

from inspector.answers.given import ACTIONS, Action, FieldText, Given
from inspector.answers.source import AnswerSource, Miss
from inspector.errors import InputError
from inspector.protocol.summary import clip, question
from inspector.protocol.wire.jsontext import Invalid, Json, as_text, parse

answer_option = click.option(
    "--answer",
    "answers",
    metavar="KEY=JSON",
    multiple=True,
    help="A whole answer; also KEY=accept, decline or cancel.",
)
set_option = click.option(
    "--set",
    "fields",
    metavar="FIELD=VALUE",
    multiple=True,
    help="Fill this field in any form, or give a redacted value.",
)


def given(answers: Sequence[str], fields: Sequence[str]) -> Given:
    whole = _pairs(answers, "--answer takes KEY=JSON, KEY=accept, KEY=decline or KEY=cancel.")
    texts = _pairs(fields, "--set takes FIELD=VALUE.")
    return Given(
        {key: _response(key, text) for key, text in whole.items()},
        {name: FieldText(text) for name, text in texts.items()},
    )


def unused_flags(source: AnswerSource) -> str:
    answers = (f"--answer {key}" for key in source.unused_answers)
    return ", ".join((*answers, *(f"--set {name}" for name in source.unused_fields)))


def way_out(miss: Miss) -> str:
    ask, url = miss.ask, as_text(miss.ask.params.get("url"))
    setting = " ".join(f"--set {name}=VALUE" for name in miss.lacking)
    if miss.cause == "redacted":
        return f"The recorded answer for “{ask.key}” is redacted.\n  Use {setting}"
    if miss.cause == "asked again":
        waits = f"waits for you to finish at {url}" if ask.kind == "url" else "refused the answer"
        return f"“{ask.key}” was asked again: the server {waits}\n  You can carry on in the page."
    if ask.kind == "url":
        ways = [f"a terminal or the page to open {url}", f"--answer {ask.key}=accept"]
    elif ask.kind == "form" and not setting:
        ways = [f"--answer {ask.key}=accept (or decline, or cancel)", "--auto"]
    else:
        ways = [setting, f"--answer {ask.key}=JSON", "" if ask.kind == "unknown" else "--auto"]
    return f"No answer for “{ask.key}”: {clip(question(ask), 300)}\n  Use {', or '.join(filter(None, ways))}"


def _pairs(texts: Sequence[str], usage: str) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise InputError(usage)
    return dict(text.split("=", 1) for text in texts)


def _response(key: str, text: str) -> Json:
    if text in ACTIONS:
        return Action(text)
    if isinstance(response := parse(text), Invalid):
        raise InputError(
            f"--answer {key}: the value is not JSON ({response.problem}), accept, decline or cancel. "
            "To fill one field of a form, use --set FIELD=VALUE."
        )
    return response
