"""Says where in a JSON document a value is not what its format allows."""

from collections.abc import Iterator
from contextlib import contextmanager

from inspector.errors import InputError
from inspector.protocol.summary import clip_json
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, type_name


class MisfitError(ValueError):
    """A value that the format does not allow, and the path to it."""

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem = problem
        self.path = path

    def in_file(self, name: str) -> InputError:
        pointer = "".join(f"/{step}" for step in self.path)
        return InputError(f"{name}, at {pointer or 'the top'}: {self.problem}.")


def unexpected(wanted: str, value: Json, *path: str | int) -> MisfitError:
    """Returns the error for a value that is not what was wanted at this path."""
    is_filled = isinstance(value, dict | list) and value
    found = f"an {type_name(value)}" if is_filled else "nothing" if value is ABSENT else clip_json(value, 60)
    return MisfitError(f"expected {wanted}, found {found}", *path)


def an_object(value: Json, *path: str | int) -> JsonObject:
    if not isinstance(value, dict):
        raise unexpected("an object", value, *path)
    return value


@contextmanager
def inside(*path: str | int) -> Iterator[None]:
    """Puts this path in front of the path of any MisfitError that the block raises."""
    try:
        yield
    except MisfitError as misfit:
        raise MisfitError(misfit.problem, *path, *misfit.path) from None
