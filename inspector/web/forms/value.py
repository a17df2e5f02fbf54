"""The form for the arguments of a call."""

from typing import Self

from inspector.protocol.wire.jsontext import ABSENT, Json
from inspector.schema.fields import JSON, Field, Slot
from inspector.schema.filling import Filler, as_json
from inspector.schema.posting import Posted, Reader
from inspector.schema.validation import Problem, problems
from inspector.web.forms.base import Form, object_slot


class ValueForm(Form):
    """Edits the arguments of a call, in fields made from their schema or as JSON."""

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
        """An empty object when the JSON editor is blank or does not parse."""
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
    """By field name. A form posts these back as `key.NAME`."""
    return {field.slot.name: field.slot.key for field in ValueForm.initial(schema).root.children}
