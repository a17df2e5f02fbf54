"""The library's exceptions, and the keywords that its errors name in place of flags."""

from collections.abc import Iterator
from contextlib import contextmanager

from inspector.errors import InspectorError, Setting, Words, worded
from inspector.lines import inert

KEYWORDS = {
    Setting.TIMEOUT: "timeout=",
    Setting.DATA_DIR: "data_dir=",
    Setting.SIGN_IN: "with mrtr login",
    Setting.COMMAND: 'in a list, such as ["python", "server.py"]',
    Setting.HEADERS: "headers=",
    Setting.CA_FILE: "ca_file=",
    Setting.ENV: "env=",
    Setting.NOT_SECRET: "not_secret=",
    Setting.CWD: "cwd=",
    Setting.START: "start=",
    Setting.COPY: "copy=True",
    Setting.CLIENT_CREDENTIALS: "client_credentials=True",
    Setting.ARGUMENTS: "arguments",
    Setting.FIELDS: "fields={NAME: VALUE}",
    Setting.ANSWERS: "answers={KEY: RESPONSE}",
    Setting.WORKERS: "workers=",
    Setting.SECOND: "second=",
    Setting.AS_TOOL: 'kind="tool"',
    Setting.AS_PROMPT: 'kind="prompt"',
    Setting.AS_RESOURCE: 'kind="resource"',
    Setting.LISTING: "server.tools",
}


class DifferencesError(InspectorError, AssertionError):
    """A replay did not pass. Its text is the diff."""


class FindingsError(InspectorError, AssertionError):
    """A check or an exploration did not pass. Its text is the findings."""


def with_keywords(words: Words) -> str:
    return inert(worded(words, KEYWORDS))


@contextmanager
def in_library_words(place: str = "") -> Iterator[None]:
    """Makes an error name keywords, and begin with the round that it happened at."""
    try:
        yield
    except InspectorError as error:
        error.words = (f"{place}: ", *error.words) if place else error.words
        error.args = (with_keywords(error.words),)
        raise
