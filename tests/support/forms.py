"""A rendered form that can be filled in and posted the way a browser would."""

from html.parser import HTMLParser

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from inspector.protocol.wire.jsontext import ABSENT
from inspector.web.forms.answers import AnswersForm
from inspector.web.forms.base import ValueForm
from tests.support.processes import ROOT

TEMPLATES = Environment(
    loader=FileSystemLoader(ROOT / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def html_of(form):
    kind = "value" if isinstance(form, ValueForm) else "answers"
    macros = TEMPLATES.get_template(f"forms/{kind}.html").module
    return str(getattr(macros, f"{kind}_form")(form) + getattr(macros, f"{kind}_links")(form))


class Elements(HTMLParser):
    """Every element, as its attributes plus `tag`, `text` and, for a select, `options`."""

    def __init__(self, html):
        super().__init__()
        self.all = []
        self.open = {"text": ""}
        self.feed(html.encode().decode().replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd"))

    def handle_starttag(self, tag, attrs):
        self.open = dict(attrs) | {"tag": tag, "text": "", "options": []}
        if tag == "option":
            next(each for each in reversed(self.all) if each["tag"] in ("select", "datalist"))[
                "options"
            ].append(self.open)
        self.all.append(self.open)

    def handle_endtag(self, tag):
        if tag == "textarea":
            self.open["value"] = self.open["text"].removeprefix("\n")
        self.open = {"text": ""}

    def handle_data(self, data):
        self.open["text"] += data


class Controls:
    """What a person can do with `elements` before the form is posted."""

    def having(self, **attributes):
        return [each for each in self.elements if attributes.items() <= each.items()]

    def control(self, label):
        by_label = [self.having(id=each["for"])[0] for each in self.having(tag="label", text=label)]
        (found,) = by_label or self.having(**{"aria-label": label})
        return found

    def type(self, label, text):
        self.control(label)["value"] = text
        return self

    def tick(self, label):
        self.control(label)["checked"] = None
        return self

    def act(self, text, ask=0):
        for radio in self.having(name=f"answers-{ask}-action"):
            radio.pop("checked", None)
        self.having(name=f"answers-{ask}-action", text=text)[0]["checked"] = None
        return self

    def button(self, name):
        (button,) = (
            each for each in self.having(tag="button") if each.get("aria-label", each["text"]) == name
        )
        return button

    def fields(self):
        posted = {}
        for each in self.elements:
            unticked = each.get("type") in ("checkbox", "radio") and "checked" not in each
            if "name" in each and each["tag"] != "button" and not unticked:
                assert each["name"] not in posted
                selected = [option for option in each["options"] if "selected" in option] or each["options"]
                value = each.get("value", selected[0]["value"] if selected else "on")
                posted[each["name"]] = value.replace("\n", "\r\n")
        return posted


class Page(Controls):
    def __init__(self, kind, source, value=ABSENT):
        self.kind, self.source = kind, source
        self.draw(kind.initial(source, value))

    def draw(self, form):
        self.form, self.html = form, html_of(form)
        self.elements = Elements(self.html).all

    def choose(self, label, text):
        control = self.control(label)
        (chosen,) = (option for option in control["options"] if option["text"] == text)
        control["value"] = chosen["value"]
        return self.post("redraw") if "data-redraw" in control else self

    def send_as(self, label, mode):
        return self.choose(f"{label}: send as", mode)

    def press(self, name):
        return self.post(self.button(name)["value"])

    def post(self, do):
        self.draw(self.kind.posted(self.source, self.fields() | {"do": do}))
        return self

    def sent(self):
        assert self.post("send").form.ready, self.problems()
        return self.form.value

    def problems(self):
        return [each["text"] for each in self.having(**{"class": "problem"})]

    def problem_beside(self, label):
        control = self.control(label)
        assert control["aria-invalid"] == "true"
        (box,) = self.having(id=control["aria-describedby"].split()[0])
        return self.elements[self.elements.index(box) + 1]["text"]


def arguments(properties, required=(), value=ABSENT, **more):
    schema = {"type": "object", "properties": properties, "required": list(required)} | more
    return Page(ValueForm, schema, value)


def answers(*asks, responses=ABSENT):
    return Page(AnswersForm, asks, responses)
