"""Failures that a person can act on. Their text is shown as it is, never as a traceback."""


class InspectorError(Exception):
    """Says what went wrong and, where it can, what to do."""


class InputError(InspectorError):
    """Something the user typed or supplied cannot be used."""


class NotFoundError(InputError):
    """A name or id that nothing answers to."""


class StoreError(InspectorError):
    """The database cannot be read or written."""


class UnreachableError(InspectorError):
    """No working connection to a server could be made."""


class SignInRequiredError(UnreachableError):
    """The server wants an OAuth sign-in that only a person can give."""


class SignInError(UnreachableError):
    """A step of OAuth failed."""

    def __init__(self, step: str, problem: str) -> None:
        super().__init__(f"OAuth failed at the step “{step}”: {problem}")
        self.step = step
        self.problem = problem
