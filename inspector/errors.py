"""Failures that a person can act on. Their text is shown as it is, never as a traceback."""

from collections.abc import Mapping
from enum import Enum
from typing import Literal, TypeAlias


class Setting(Enum):
    """Something a person can set to get past an error. The value is its neutral wording."""

    TIMEOUT = "the timeout"
    DATA_DIR = "data folder"
    SIGN_IN = "then try again"
    COMMAND = "in place of the name"
    VARIABLE = "import its config again with"
    WORKSPACE = "import its config again for the workspace"
    HEADERS = "headers"
    CA_FILE = "a CA file"
    ENV = "the environment"
    NOT_SECRET = "What is marked as no secret"
    CWD = "a working folder"
    START = "a command that starts it"
    COPY = "a scratch copy"
    CLIENT_CREDENTIALS = "client credentials"
    ARGUMENTS = "arguments"
    FIELDS = "values for fields"
    ANSWERS = "whole answers"
    WORKERS = "Runs in parallel"
    SECOND = "A second instance"
    AS_TOOL = "the kind “tool”"
    AS_PROMPT = "the kind “prompt”"
    AS_RESOURCE = "the kind “resource”"
    LISTING = "Its list"


# Text with gaps where it names a setting. Each front end fills them with its own flags or keywords.
Words: TypeAlias = tuple[str | Setting, ...]
TlsProblem: TypeAlias = Literal["untrusted", "failed"]


def worded(words: Words, names: Mapping[Setting, str]) -> str:
    """Returns the words as one text, with each setting called what `names` calls it."""
    return "".join(word if isinstance(word, str) else names.get(word, word.value) for word in words)


class InspectorError(Exception):
    """An error that says what went wrong and, where it can, what to do. Its own text names no flag."""

    def __init__(self, *words: str | Setting) -> None:
        super().__init__(worded(words, {}))
        self.words: Words = words


class InputError(InspectorError):
    """Something the user typed or supplied cannot be used."""


class NotFoundError(InputError):
    """Nothing has the name or id that was asked for."""


class StoreError(InspectorError):
    """The database cannot be read or written."""


class UnreachableError(InspectorError):
    """No working connection to a server could be made."""


class SignInRequiredError(UnreachableError):
    """The server wants an OAuth sign-in that only a person can give."""


class SignInError(UnreachableError):
    """A step of OAuth failed."""

    def __init__(self, step: str, problem: str, tls: TlsProblem | None = None) -> None:
        super().__init__(f"OAuth failed at the step “{step}”: {problem}")
        self.step = step
        self.problem = problem
        self.tls = tls


class ModelError(InspectorError):
    """A model was asked to draft an answer, and gave none that can be used."""
