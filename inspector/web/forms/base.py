"""What all forms have in common, and the form for the arguments of a call."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar, Self

from inspector.protocol.wire.jsontext import ABSENT, Json, as_object
from inspector.schema.fields import JSON, Field, Filler, Posted, Reader, Slot, as_json
from inspector.schema.shapes import Node
from inspector.schema.validation import Problem, problems

# The base class.

_FORCING = ("force", "verbatim")


class Form(ABC):
    """A form that edits one JSON value, and decides whether a post of it may be sent."""

    # Starts every control name, id and button value, so that two forms can share one <form>.
    prefix: ClassVar[str]

    def __init__(self) -> None:
        # The user pressed a sending button and the value can be sent.
        self.ready = False
        # It is sent although it breaks its schema.
        self.forced = False
        # Problems are shown, and "Send anyway" would get past them.
        self.can_force = False
        # What could not be checked.
        self.notes: list[str] = []

    @property
    @abstractmethod
    def value(self) -> Json: ...

    @property
    @abstractmethod
    def editor(self) -> Field | None:
        """Returns the one field that holds the whole value, while the form is edited as JSON."""

    @abstractmethod
    def _roots(self) -> list[Field]:
        """Returns the top-level fields that make up the value."""

    @abstractmethod
    def _problems(self) -> Iterable[tuple[Field, Problem]]: ...

    @property
    def unparsed(self) -> str | None:
        """Returns the JSON editor's text if it is not valid JSON, and otherwise None."""
        return self.editor.text if self.editor and self.editor.syntax_error else None

    @property
    def has_fields(self) -> bool:
        return not self.editor and any(root.children for root in self._roots())

    @property
    def first(self) -> str:
        """Returns the name of the first field that takes a value."""
        skipped = ("none", "group", "rows")
        names = (
            field.slot.name for field in self._fields() if field.widget not in skipped and not field.is_fixed
        )
        return next(names, "")

    @classmethod
    def _pressed(cls, posted: Posted, button: str) -> bool:
        return posted.get("do") in (button, f"{cls.prefix}-{button}")

    def _fields(self) -> Iterator[Field]:
        return (field for root in self._roots() for field in root.walk())

    def _decide(self, posted: Posted) -> None:
        """Validates the value if a sending button was pressed, and sets `ready`, `forced` and `can_force`."""
        pressed = posted.get("do")
        if pressed not in ("send", *_FORCING) or not all(root.parses for root in self._roots()):
            return
        for root, problem in self._problems():
            if problem.unchecked:
                self.notes.append(problem.message)
            else:
                root.show(problem)
        for root in self._roots():
            root.show_entry_mistakes()
        self.can_force = any(field.problems for field in self._fields())
        self.forced = self.can_force and pressed in _FORCING
        self.ready = self.forced or not self.can_force


def object_slot(schema: Json, name: str, label: str) -> Slot:
    """Returns the slot at the top of a form, which is an object even if its schema does not say so."""
    return Slot(Node({"type": "object"} | as_object(schema), schema), name, label)


def following_keys(current: Mapping[str, str], posted: Posted) -> Posted:
    """Returns the post with its controls renamed to fit a schema that has changed since it was drawn.

    That happens when a server restarts with new code. Fields are named by position, so a form also posts each
    field's key as `key.NAME`. `current` has the keys of the present fields, by name.
    """
    drawn = {name.removeprefix("key."): key for name, key in posted.items() if name.startswith("key.")}
    if not drawn or drawn == current:
        return posted
    names, moved = {key: name for name, key in current.items()}, {}
    for control, text in posted.items():
        field = max((name for name in drawn if f"{control}-".startswith(f"{name}-")), key=len, default="")
        if not field:
            moved[control] = text
        elif drawn[field] in names:
            moved[names[drawn[field]] + control.removeprefix(field)] = text
    # The `-order` controls list an object's members by their old positions, so they are dropped.
    parents = {f"{name.rpartition('-')[0]}-order" for name in current}
    return {control: text for control, text in moved.items() if control not in parents}


# The form for the arguments of a call.


class ValueForm(Form):
    """The form for a call's arguments, in fields made from their schema or as JSON."""

    prefix = "args"

    def __init__(self, schema: Json, root: Field) -> None:
        super().__init__()
        self.schema = schema
        self.root = root

    @classmethod
    def initial(cls, schema: Json, value: Json = ABSENT) -> Self:
        slot = cls._slot(schema)
        root = Filler().fresh(slot) if value is ABSENT else Filler().holding(slot, value)
        return cls(schema, as_json(slot, value) if root.widget == "none" else root)

    @classmethod
    def posted(cls, schema: Json, posted: Posted) -> Self:
        reader = Reader(posted, examples=cls._pressed(posted, "examples"))
        root = reader.read(cls._slot(schema))
        if cls._pressed(posted, "json"):
            root = reader.switch(root, JSON)
        elif cls._pressed(posted, "fields") and root.mode == JSON:
            fitting = Filler().holding(root.slot, root.value).mode
            modes = root.slot.shapes
            root = reader.switch(root, fitting if fitting in modes else next(iter(modes), JSON))
        form = cls(schema, root)
        form._decide(posted)
        return form

    @classmethod
    def _slot(cls, schema: Json) -> Slot:
        return object_slot(schema, cls.prefix, "Arguments")

    @property
    def value(self) -> Json:
        """Returns the arguments, which are an empty object if the JSON editor is blank or does not parse."""
        value = self.root.value
        return {} if value is ABSENT else value

    @property
    def editor(self) -> Field | None:
        return self.root if self.root.mode == JSON else None

    def _roots(self) -> list[Field]:
        return [self.root]

    def _problems(self) -> list[tuple[Field, Problem]]:
        return [(self.root, problem) for problem in problems(self.schema, self.value)]


def field_keys(schema: Json) -> dict[str, str]:
    """Returns the key of each top-level field, by the field's name. A form posts these as `key.NAME`."""
    return {field.slot.name: field.slot.key for field in ValueForm.initial(schema).root.children}
