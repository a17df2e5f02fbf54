"""Reads `--answer`, `--set` and `--then`, and suggests which of them would answer an open question."""

from collections.abc import Sequence

import click

from inspector.answers.source import ACTIONS, Action, AnswerSource, FieldText, Given, Miss
from inspector.cli.terminal import note
from inspector.errors import InputError
from inspector.protocol.summary import clip, question
from inspector.protocol.wire.jsontext import Invalid, Json, as_text, parse

answer_option = click.option(
    "--answer",
    "answers",
    metavar="KEY=JSON",
    multiple=True,
    help="Answer the question with this key. In place of JSON, write accept, decline or cancel.",
)
set_option = click.option(
    "--set",
    "fields",
    metavar="FIELD=VALUE",
    multiple=True,
    help="Fill this field in any form, or supply a value that was redacted from a recording.",
)
then_option = click.option(
    "--then",
    metavar="FIELD=VALUE",
    multiple=True,
    help="Use this value the next time that the field is asked for.",
)


def given(answers: Sequence[str], fields: Sequence[str], then: Sequence[str]) -> Given:
    """Parses the values of `--answer`, `--set` and `--then`, in that order, into the given answers."""
    whole = _last_of(
        "--answer", _pairs(answers, "--answer takes KEY=JSON, KEY=accept, KEY=decline or KEY=cancel.")
    )
    texts = _last_of("--set", _pairs(fields, "--set takes FIELD=VALUE."))
    later = _pairs(then, "--then takes FIELD=VALUE.")
    return Given(
        {key: _response(key, text) for key, text in whole.items()},
        {name: FieldText(text) for name, text in texts.items()},
        {name: list(map(FieldText, values)) for name, values in later.items()},
    )


def unused_flags(source: AnswerSource) -> str:
    """Returns the `--answer` and `--set` flags that no question used, separated by commas."""
    answers = (f"--answer {key}" for key in source.unused_answers)
    return ", ".join((*answers, *(f"--set {name}" for name in source.unused_fields)))


def advice_for(miss: Miss) -> str:
    """Returns a message that says why a question went unanswered, and which flags would answer it."""
    ask, url = miss.ask, as_text(miss.ask.params.get("url"))
    setting = " ".join(f"--set {name}=VALUE" for name in miss.lacking)
    if miss.cause == "redacted":
        return f"The recorded answer for “{ask.key}” is redacted.\n  Use {setting}"
    if miss.cause == "mistyped key":
        said = f"The server asks “{ask.key}”, and --answer names “{miss.typed}”. Nothing was answered."
        return f"{said}\n  If that is for another question, add --answer {ask.key}=accept or its JSON."
    if miss.cause == "mistyped field":
        said = f"The form has “{miss.lacking[0]}”, and --set names “{miss.typed}”. Nothing was answered."
        return f"{said}\n  If that is for another form, add {setting}."
    if miss.cause == "no example":
        return f"No example fits {', '.join(miss.lacking)} in “{ask.key}”.\n  Use {setting}"
    if miss.cause == "repeated":
        other = "".join(f"--then {name}=VALUE gives the next value. " for name in miss.lacking[:1])
        said = f"“{ask.key}” got the same answer {miss.times} times, and is asked again"
        return f"{said}: {clip(question(ask), 300)}\n  {other}To keep sending it, give --max-rounds."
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


def _pairs(texts: Sequence[str], usage: str) -> dict[str, list[str]]:
    """Groups the values of `NAME=VALUE` texts by name. `usage` is the error for a text without `=`."""
    pairs: dict[str, list[str]] = {}
    for name, equals, value in (text.partition("=") for text in texts):
        if not equals:
            raise InputError(usage)
        pairs.setdefault(name, []).append(value)
    return pairs


def _last_of(flag: str, pairs: dict[str, list[str]]) -> dict[str, str]:
    """Keeps the last value of each name, and warns about a name that was given different values."""
    for name in (name for name, values in pairs.items() if len(set(values)) > 1):
        advice = f" For the next time that it is asked, use --then {name}=VALUE." if flag == "--set" else ""
        note((f"{flag} {name} is given more than once, and the last one wins.{advice}", "ask"))
    return {name: values[-1] for name, values in pairs.items()}


def _response(key: str, text: str) -> Json:
    """Parses the value of `--answer KEY=...`, which is JSON or one of accept, decline and cancel."""
    if text in ACTIONS:
        return Action(text)
    if isinstance(response := parse(text), Invalid):
        raise InputError(
            f"--answer {key}: the value is not JSON ({response.problem}), accept, decline or cancel. "
            "To fill one field of a form, use --set FIELD=VALUE."
        )
    return response
