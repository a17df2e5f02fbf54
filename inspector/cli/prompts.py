"""Asks the person at the terminal for answers and for sign-ins."""

import getpass
import sys
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from inspector.answers.source import faults
from inspector.cli.signals import interruptible_read
from inspector.cli.terminal import note
from inspector.errors import InputError
from inspector.lines import inert
from inspector.protocol.model import Ask
from inspector.protocol.summary import question
from inspector.protocol.wire.jsontext import ABSENT, Invalid, Json, JsonObject, as_text, dump, parse
from inspector.schema.answers import answer_problems, defaults, example_answer, typed
from inspector.schema.shapes import Node
from inspector.secrets.judging import secret_fields


def possible() -> bool:
    """Returns whether there is a person to ask: stdin and stderr are both a terminal."""
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


class SignInAtTerminal:
    """Offers a sign-in to the person at the terminal, if there is one."""

    def agrees(self, reason: str) -> bool:
        if not possible():
            return False
        note((f"{reason} Sign in now?".lstrip(), "ask"))
        try:
            return _choose(("yes", "no")) == "yes"
        except EOFError:
            return False

    def show(self, url: str) -> None:
        show_url(url)


def show_url(url: str, browser: bool = True) -> None:
    note("To sign in, open this URL in a browser on this machine:\n", url)
    if browser:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def person(ask: Ask, known: JsonObject) -> Json:
    """Asks the person for an answer, as a command's last resort. Returns ABSENT if there is nobody to ask."""
    with suppress(EOFError):
        return answer(ask, known) if possible() else ABSENT
    return ABSENT


def answer(ask: Ask, known: JsonObject) -> Json:
    """Shows the question and reads an answer to it. Raises EOFError when the input ends.

    `known` holds the form's fields that already have a value, and so are not asked for.
    """
    note((f"{ask.key}: ", "ask"), (question(ask), "strong"))
    if ask.kind == "form":
        action = _choose(("accept", "decline", "cancel"))
        return {"action": action} | ({"content": _fill(ask, known)} if action == "accept" else {})
    if ask.kind == "url":
        _show_url(as_text(ask.params.get("url")))
        return {"action": _choose(("decline", "accept", "cancel"))}
    while True:
        response = _free_answer(ask)
        if not _complain(faults(ask, response)):
            return response


def _show_url(url: str) -> None:
    """Prints the URL that the server wants opened, and points out its host."""
    try:
        host = urlsplit(url).hostname or "no host"
    except ValueError:
        host = "no valid host"
    note(f"  {url}\n  It leads to ", (host, "strong"), ". To agree, open it yourself and accept.")


def _free_answer(ask: Ask) -> Json:
    """Reads the answer to a question that is neither a form nor a URL."""
    example = example_answer(ask)
    if ask.kind == "sampling":
        text = _read("Reply (Enter for an example)")
        return (
            example | {"content": {"type": "text", "text": text}, "stopReason": "endTurn"}
            if text
            else example
        )
    if ask.kind == "roots":
        return {"roots": [{"uri": uri} for uri in _read("file:// URIs, separated by spaces").split()]}
    while isinstance(response := parse(_read("The answer, as JSON")), Invalid):
        _complain([f"That is not JSON: {response.problem}."])
    return response


def _fill(ask: Ask, known: JsonObject) -> JsonObject:
    """Reads a value for each field that is not in `known`, asking again until the value is valid."""
    content = defaults(ask.schema) | known
    form = Node.top(ask.schema).shapes[0]
    for name, field in form.properties.items():
        label = _label(name, field, content.get(name, ABSENT), name in form.required)
        while name not in known:
            text = _read(label, hidden=name in secret_fields(ask.schema, ask.message))
            try:
                trial = content | ({name: typed(ask.schema, name, text)} if text else {})
            except InputError as error:
                _complain([str(error)])
                continue
            problems = answer_problems(ask, {"action": "accept", "content": trial})
            if not _complain(
                [
                    problem.message
                    for problem in problems
                    if problem.path[1:2] == (name,) and not problem.unchecked
                ]
            ):
                content = trial
                break
    return content


def _label(name: str, field: Node, default: Json, required: bool) -> str:
    """Returns a field's prompt: its name, hints and default."""
    shape = field.shapes[0]
    choices = ", ".join(
        as_text(choice.value) or dump(choice.value) for choice in shape.choices or shape.item_choices
    )
    hints = [
        as_text(field.keyword("description")),
        choices or ("yes or no" if shape.kind == "boolean" else ""),
        "" if required else "optional",
    ]
    hint = "; ".join(filter(None, hints))
    return name + (f" ({hint})" if hint else "") + ("" if default is ABSENT else f" [{dump(default)}]")


def _choose(choices: Sequence[str]) -> str:
    """Asks until the person types one of the choices or its beginning. Enter picks the first."""
    while True:
        text = _read(f"{', '.join(choices)} [{choices[0]}]").strip().lower()
        if chosen := next((choice for choice in choices if choice.startswith(text)), None):
            return chosen


def _complain(messages: list[str]) -> bool:
    """Prints the messages as errors, and returns whether there were any."""
    for message in messages:
        note((f"  {message}", "bad"))
    return bool(messages)


def _read(label: str, hidden: bool = False) -> str:
    return read_line(f"  {label}: ", hidden)


def read_line(prompt: str, hidden: bool = False) -> str:
    """Prompts on stderr and reads a line, unechoed if `hidden`. Raises EOFError when the input ends."""
    with interruptible_read():
        if hidden:
            return getpass.getpass(inert(prompt), sys.stderr)
        note(prompt, end="")
        if not (line := sys.stdin.buffer.readline()):
            note()
            raise EOFError
        return line.decode(sys.stdin.encoding, errors="replace").rstrip("\r\n")
