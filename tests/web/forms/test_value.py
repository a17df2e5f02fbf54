import pytest

from inspector.protocol.wire.jsontext import dump, parse
from inspector.web.forms.base import ValueForm
from tests.support.forms import Page, arguments

TEXT, NUMBER, WHOLE, FLAG = ({"type": name} for name in ("string", "number", "integer", "boolean"))
POINT = {"type": "object", "properties": {"x": NUMBER}, "required": ["x"]}


def test_nullable_string_sends_text_and_keeps_null_as_a_choice():
    page = arguments({"way": {"anyOf": [TEXT, {"type": "null"}], "default": None}})
    assert page.sent() == {}
    assert page.type("way", "north").sent() == {"way": "north"}
    assert page.send_as("way", "null").sent() == {"way": None}
    assert page.send_as("way", "string").sent() == {"way": "north"}


def test_union_sends_either_type_and_keeps_sibling_keywords():
    page = arguments({"n": {"anyOf": [TEXT, WHOLE], "maximum": 9, "description": "How many"}})
    assert "How many" in page.html
    assert page.type("n", "7").sent() == {"n": "7"}
    assert page.send_as("n", "integer").sent() == {"n": 7}
    for text, problem in (("10", "Must be at most 9."), ("seven", "Must be a number.")):
        assert page.type("n", text).post("send").problem_beside("n") == problem


def test_references_resolve_and_values_keep_their_type():
    properties = {"level": {"$ref": "#/$defs/a~1b"}, "from": POINT, "to": {"$ref": "#/properties/from"}}
    page = arguments(properties, ["to"], **{"$defs": {"a/b": {"enum": [1, "1", True]}}})
    assert dump(page.choose("level", "1").type("x", "2").sent()) == '{"level":1,"to":{"x":2}}'
    assert page.choose("level", '"1"').sent()["level"] == "1"
    assert page.choose("level", "true").sent()["level"] is True


def test_recursive_definition_expands_a_level_per_click():
    page = arguments({"next": {"$ref": "#"}})
    assert page.sent() == {}
    assert page.press("Fill in next").press("Fill in next").sent() == {"next": {"next": {}}}


def test_rows_are_added_and_removed_and_keep_their_ids():
    page = arguments({"points": {"type": "array", "items": POINT}, "any": {}})
    page.press("Add a row to points").type("x", "1").press("Add a row to points").type("any", "[null]")
    page.having(id="args-0-1-0")[0]["value"] = "2"
    assert page.sent() == {"points": [{"x": 1}, {"x": 2}], "any": [None]}
    assert page.press("Remove points 1").sent()["points"] == [{"x": 2}]
    assert page.control("x")["id"] == "args-0-1-0"


def test_blank_row_is_pointed_out():
    page = arguments({"n": {"type": "array", "items": NUMBER}}).press("Add a row to n").post("send")
    assert page.problem_beside("n 1") == "Fill in this row or remove it."


def test_omitted_null_empty_and_false_are_four_things():
    page = arguments({"n": NUMBER, "list": {"type": "array", "items": TEXT}, "s": TEXT, "b": FLAG})
    assert page.type("n", "3").post("redraw").type("n", "").sent() == {}
    page.send_as("list", "empty []").send_as("s", 'empty ""').choose("b", "false")
    assert dump(page.sent()) == '{"list":[],"s":"","b":false}'
    assert page.send_as("n", "null").post("force").form.value["n"] is None


def test_required_blank_string_and_unticked_checkbox():
    page = arguments({"s": TEXT, "b": FLAG}, ["s", "b"])
    assert dump(page.sent()) == '{"s":"","b":false}'
    assert page.tick("b").sent()["b"] is True


@pytest.mark.parametrize("digits", ["9223372036854775801", "1.50", "1e400", "-0"])
def test_numbers_keep_their_digits(digits):
    page = arguments({"n": NUMBER}).type("n", digits).press("Edit as JSON").press("Edit as fields")
    assert page.control("n")["type"] == "text"
    assert dump(page.sent()) == f'{{"n":{digits}}}'


@pytest.mark.parametrize("do", ["send", "force", "verbatim", "fields", "examples"])
def test_broken_json_is_kept_and_never_ready(do):
    page = arguments({"n": NUMBER}).press("Edit as JSON").type("Arguments", '{"n":').post(do)
    assert not page.form.ready
    assert page.form.unparsed == page.control("Arguments")["value"] == '{"n":'
    assert "not JSON" in page.problem_beside("Arguments")
    assert page.having(value="verbatim", text="Send as it is")


@pytest.mark.parametrize("do", ["force", "json", "examples"])
def test_broken_json_in_one_field_is_kept(do):
    page = arguments({"any": {}}).type("any", "[1,").post(do)
    assert (page.form.ready, page.form.unparsed, page.control("any")["value"]) == (False, None, "[1,")


def test_send_anyway_is_offered_once_problems_show():
    page = arguments({"n": WHOLE}, ["n"])
    assert "Send anyway" not in page.html
    assert page.post("send").problem_beside("n") == "A value is required."
    assert not page.form.ready
    form = page.press("Send anyway").form
    assert (form.ready, form.forced, form.value) == (True, True, {})
    assert not page.type("n", "1").post("force").form.forced
    assert not page.post("something else").form.ready


def test_unchecked_schema_does_not_block():
    assert arguments({"n": {"$ref": "#/nowhere"}}).type("n", "1").sent() == {"n": 1}


def test_examples_fill_only_what_is_blank():
    page = arguments({"s": TEXT, "n": WHOLE | {"minimum": 18}, "p": POINT}).type("s", "mine")
    assert page.press("Fill with examples").sent() == {"s": "mine", "n": 18, "p": {"x": 1}}


def test_line_breaks_are_sent_as_line_feeds():
    assert arguments({"s": TEXT}).type("s", "\na\nb").post("redraw").sent() == {"s": "\na\nb"}


@pytest.mark.parametrize(
    "text", ['{"s":"a\\r\\nb\\u0000\\ud800"}', '{"s":5}', '{"z":1}', '{"s":"a","s":"b"}', "null", "[]"]
)
def test_what_widgets_cannot_hold_is_not_lost(text):
    page = arguments({"s": TEXT}, value=parse(text))
    assert dump(page.post("fields").post("force").form.value) == text


def test_outside_text_stays_text():
    name = '"><script>'
    page = arguments({name: {"enum": [name], "description": name}})
    assert not page.having(tag="script")
    assert page.choose(name, name).sent() == {name: name}


def test_explosive_schema_gives_a_small_form():
    names = list("abcdefghij")
    level = {"properties": {name: {"$ref": "#"} for name in names}, "required": names}
    assert len(Page(ValueForm, level).press("Fill with examples").fields()) < 2000


def test_blank_json_editor_sends_no_arguments():
    assert arguments({"s": TEXT}).press("Edit as JSON").type("Arguments", "").sent() == {}


def record(title, **properties):
    return {"type": "object", "title": title, "properties": properties, "required": list(properties)}


@pytest.mark.parametrize(
    ("typed", "sent"),
    [(".5", "0.5"), ("-.50e1", "-0.50e1"), ("5.", "5"), ("+007", "7"), ("0", "0"), ("1.0", "1.0")],
)
def test_numbers_may_be_written_as_people_do(typed, sent):
    assert dump(arguments({"n": NUMBER}).type("n", typed).sent()["n"]) == sent


def test_a_blank_text_says_what_it_sends():
    page = arguments({"must": TEXT, "may": TEXT}, ["must"])
    assert [page.control(name)["placeholder"] for name in ("must", "may")] == [
        'sends empty text ""',
        "left out",
    ]
    assert page.sent() == {"must": ""}


def test_empty_defaults_have_a_box_and_a_reference_keeps_the_fields_name():
    properties = {
        "note": TEXT | {"default": ""},
        "ids": {"type": "array", "items": WHOLE, "default": []},
        "address": {"$ref": "#/$defs/Addr"},
    }
    page = arguments(properties, **{"$defs": {"Addr": record("Addr", street=TEXT)}})
    assert page.sent() == {}
    page.type("note", "hi").press("Add a row to ids").type("ids 1", "4").press("Fill in address")
    assert page.type("street", "High").sent() == {"note": "hi", "ids": [4], "address": {"street": "High"}}


def test_each_alternative_keeps_what_was_typed():
    page = arguments({"pay": {"anyOf": [record("Card", digits=WHOLE), record("Bank", iban=TEXT)]}}, ["pay"])
    page.type("digits", "12x").send_as("pay", "Bank").type("iban", "NO93").send_as("pay", "null")
    assert page.send_as("pay", "Card").control("digits")["value"] == "12x"
    assert page.send_as("pay", "Bank").sent() == {"pay": {"iban": "NO93"}}


@pytest.mark.parametrize(
    ("first", "second", "value"),
    [
        (record("", a=TEXT, b=TEXT), record("", a=TEXT), {"a": "x"}),
        (record("", a=TEXT), record("", a=WHOLE), {"a": 1}),
        (record("", a={"enum": ["x"]}), record("", a={"enum": ["y"]}), {"a": "y"}),
        ({"type": "array", "items": TEXT}, {"type": "array", "items": WHOLE}, [1]),
        (WHOLE, NUMBER, 1.5),
    ],
)
def test_an_untagged_union_shows_the_alternative_that_fits(first, second, value):
    page = arguments({"u": {"anyOf": [first, second]}}, value={"u": value})
    assert (page.form.root.children[0].mode, page.sent()) == ("1", {"u": value})


def test_examples_fill_only_what_is_untouched():
    properties = {"out": TEXT, "cleared": TEXT | {"default": "x"}, "n": {"anyOf": [TEXT, WHOLE]}, "at": POINT}
    page = arguments(properties).send_as("out", "left out").type("cleared", "").send_as("n", "integer")
    assert page.press("Fill with examples").sent() == {"n": 1, "at": {"x": 1}}
