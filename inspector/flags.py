"""Words errors with the names of command-line flags. The page does so too, as a command starts it."""

from inspector.errors import InspectorError, Setting, Words, worded

_FLAGS = {
    Setting.TIMEOUT: "--timeout",
    Setting.DATA_DIR: "--data-dir",
    Setting.SIGN_IN: "on the page or with mrtr login",
    Setting.COMMAND: "after --",
    Setting.VARIABLE: "run: mrtr import FILE --set",
    Setting.WORKSPACE: "run: mrtr import FILE --workspace",
    Setting.HEADERS: "-H",
    Setting.CA_FILE: "--ca-file",
    Setting.ENV: "--env",
    Setting.NOT_SECRET: "--not-secret",
    Setting.CWD: "--cwd",
    Setting.START: "--start",
    Setting.COPY: "--copy",
    Setting.CLIENT_CREDENTIALS: "--client-credentials",
    Setting.ARGUMENTS: "--args",
    Setting.FIELDS: "--set NAME=VALUE",
    Setting.ANSWERS: "--answer KEY=JSON",
    Setting.WORKERS: "--workers",
    Setting.SECOND: "--second",
    Setting.AS_TOOL: "neither --prompt nor --resource",
    Setting.AS_PROMPT: "--prompt",
    Setting.AS_RESOURCE: "--resource",
    Setting.LISTING: "“mrtr list”",
}


def with_flags(problem: BaseException | Words | str) -> str:
    """Returns the problem's text, with each setting that it mentions named by its flag."""
    words = problem.words if isinstance(problem, InspectorError) else problem
    return worded(words, _FLAGS) if isinstance(words, tuple) else str(words)
