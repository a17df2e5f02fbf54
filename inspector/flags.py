"""Words an error for someone who started the inspector from a command line, so for the page as well."""

from inspector.errors import InspectorError, Setting, Words, worded

_FLAGS = {
    Setting.TIMEOUT: "--timeout",
    Setting.DATA_DIR: "--data-dir",
    Setting.SIGN_IN: "on the page or with mrtr login",
    Setting.COMMAND: "after --",
    Setting.VARIABLE: "run: mrtr import FILE --set",
    Setting.WORKSPACE: "run: mrtr import FILE --workspace",
}


def with_flags(problem: BaseException | Words | str) -> str:
    """Its text, with each setting that it mentions named by its flag."""
    words = problem.words if isinstance(problem, InspectorError) else problem
    return worded(words, _FLAGS) if isinstance(words, tuple) else str(words)
