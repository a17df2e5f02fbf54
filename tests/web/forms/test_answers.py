import pytest

from inspector.protocol.model import Ask
from inspector.protocol.wire.jsontext import dump
from inspector.web.forms.answers import AnswersForm
from inspector.web.forms.base import following_keys
from tests.support.forms import answers, arguments

TITLED = [{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]
WEATHER = {"$defs": {"City": {"enum": ["Oslo"]}}, "properties": {"city": {"$ref": "#/$defs/City"}}}
MESSAGES = [{"role": "user", "content": {"type": "text", "text": "Rain?"}}]
SAMPLING = Ask(
    "llm",
    "sampling/createMessage",
    {
        "messages": MESSAGES,
        "systemPrompt": "Be brief",
        "tools": [{"name": "weather", "inputSchema": WEATHER}],
    },
)
ROOTS = Ask("where", "roots/list", {})


def form_ask(properties, required=()):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return Ask("q", "elicitation/create", {"message": "Well?", "requestedSchema": schema})


def url_ask(url):
    return Ask("go", "elicitation/create", {"mode": "url", "url": url})


AGE = form_ask({"age": {"type": "integer"}}, ["age"])


def test_every_kind_of_enum_renders_with_its_default():
    properties = {
        "one": {"type": "string", "oneOf": TITLED, "default": "g"},
        "old": {"type": "string", "enum": ["s", "l"], "enumNames": ["Small", "Large"], "default": "l"},
        "tags": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}, "default": ["b"]},
        "many": {"type": "array", "items": {"anyOf": TITLED}, "default": ["r"]},
    }
    page = answers(form_ask(properties))
    assert page.sent()["q"]["content"] == {"one": "g", "old": "l", "tags": ["b"], "many": ["r"]}
    page.choose("one", "Red").choose("old", "Small").tick("tags: a").tick("many: Green")
    assert page.sent()["q"]["content"] == {"one": "r", "old": "s", "tags": ["a", "b"], "many": ["r", "g"]}


def test_schema_with_no_properties_accepts_with_empty_content():
    assert answers(form_ask({})).sent() == {"q": {"action": "accept", "content": {}}}


def test_only_accept_is_validated_and_text_outlives_the_other_actions():
    page = answers(AGE).type("age", "old")
    assert page.act("Decline").sent() == {"q": {"action": "decline"}}
    assert page.act("Cancel").sent() == {"q": {"action": "cancel"}}
    assert page.act("Leave out").sent() == {}
    assert page.act("Accept").post("send").problem_beside("age") == "Must be a whole number."
    assert page.press("Send anyway").form.value["q"]["content"] == {"age": "old"}


@pytest.mark.parametrize(
    ("url", "host", "warning", "is_link"),
    [
        ("https://example.com:8/a?b", "example.com", None, True),
        ("http://[::1]/", "[::1]", "not https", True),
        ("https://bank.example@other.example/", "other.example", "user name", True),
        ("https://other.example\\@bank.example/", "other.example", None, True),
        ("https://xn--pple-43d.example/", "xn--pple-43d.example", "punycode", True),
        ("javascript://a/%0Aalert(1)", "a", "cannot be opened", False),
        ("https://a.example/\u202e", None, "cannot be opened", False),
    ],
)
def test_url_shows_its_host_and_warns(url, host, warning, is_link):
    page = answers(url_ask(url))
    assert [mark["text"] for mark in page.having(tag="mark")] == ([host] if host else [])
    notices = [each["text"] for each in page.having(**{"class": "notice ask"})]
    assert [warning in notice for notice in notices] == ([True] if warning else [])
    links = [(each["href"], each["rel"]) for each in page.having(tag="a")]
    assert links == ([(url, "noopener noreferrer")] if is_link else [])
    assert page.sent() == {"go": {"action": "accept"}}


def test_sampling_reply_is_text_a_tool_use_or_an_image():
    page = answers(SAMPLING)
    assert all(text in page.html for text in ("Rain?", "Be brief", "weather"))
    assert page.type("text", "No").sent()["llm"]["content"] == {"type": "text", "text": "No"}
    reply = page.send_as("content", "tool use: weather").choose("city", "Oslo").sent()["llm"]
    assert reply["content"] == {
        "type": "tool_use",
        "id": "call_1",
        "name": "weather",
        "input": {"city": "Oslo"},
    }
    assert reply["stopReason"] == "toolUse"
    (upload,) = page.send_as("content", "image").having(type="file")
    assert upload["data-base64-into"] == page.control("data")["id"]
    assert upload["data-type-into"] == page.control("mimeType")["id"]
    reply = page.type("data", "AA==").sent()["llm"]
    assert reply["content"] == {"type": "image", "data": "AA==", "mimeType": "image/png"}
    assert reply["stopReason"] == "endTurn"


def test_roots_are_an_editable_list():
    page = answers(ROOTS).press("Remove roots 1")
    assert page.sent() == {"where": {"roots": []}}
    assert "file://" in page.press("Add a row to roots").type("uri", "http://a").post("send").problem_beside(
        "uri"
    )
    assert page.type("uri", "file:///a").sent() == {"where": {"roots": [{"uri": "file:///a"}]}}


def test_unknown_ask_takes_json():
    page = answers(Ask("odd", "x/y", {}))
    assert page.type("odd", '{"a": 1}').sent() == {"odd": {"a": 1}}
    assert page.type("odd", "{").act("Leave out").sent() == {}


@pytest.mark.parametrize(
    "responses",
    [
        {"where": {"roots": []}},
        {"q": {"action": "accept"}},
        {"q": {"action": "decline", "content": {}}},
        {"q": {"action": "accept", "content": None}},
        {"q": {"action": ["x"]}, "where": None},
        {"extra": 1},
        [],
    ],
)
def test_prefilled_responses_come_back(responses):
    page = answers(AGE, ROOTS, responses=responses)
    assert dump(page.post("force").form.value) == dump(responses)
    assert dump(page.post("json").post("fields").post("force").form.value) == dump(responses)


def test_json_editor_is_checked_against_the_asks():
    page = answers(AGE).press("Edit as JSON").post("send")
    assert page.problem_beside("inputResponses") == "q.content.age: A value is required."
    assert page.type("inputResponses", "{").post("send").form.unparsed == "{"


def test_two_forms_share_nothing_but_the_sending_buttons():
    first, second = arguments({"age": {"type": "integer"}}), answers(AGE)
    for attribute in ("id", "name"):
        ours, theirs = ({each.get(attribute) for each in page.elements} for page in (first, second))
        assert ours & theirs <= {None, "do"}
    (button,) = first.having(text="Edit as JSON")
    assert second.post(button["value"]).control("age")["data-first"] is None


def test_what_was_typed_follows_its_key_into_a_changed_question():
    def asked(key, *names):
        schema = {"properties": {name: {"type": "string"} for name in names}}
        return Ask(key, "elicitation/create", {"message": "?", "requestedSchema": schema})

    before = answers(asked("who", "name", "city")).type("name", "Ada").type("city", "Oslo")
    posted = before.fields() | {f"key.{name}": key for name, key in before.form.field_keys.items()}
    after = answers(asked("why", "name"), asked("who", "title", "name")).form
    moved = AnswersForm.posted(after.asks, following_keys(after.field_keys, posted))
    assert [answer["content"] for answer in moved.value.values()] == [{}, {"name": "Ada"}]
