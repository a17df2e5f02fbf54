"""A model drafts answers in the page, a command and the library. The endpoint replies as OpenAI documents."""

import json
import sys

import pytest

import inspector
from inspector.answers.chat import chat_request
from inspector.app.sampling import model_to_ask
from inspector.client.model import Model
from inspector.errors import ModelError
from inspector.protocol.model import Ask
from tests.support.scripted import http, redirect, scripted
from tests.support.tab import Tab

PATH, KEY = "/v1/chat/completions", "sk-the-models-key"
COUNT = {
    "id": "call_1",
    "type": "function",
    "function": {"name": "count_words", "arguments": '{"text": "a b"}'},
}
HELLO = Ask(
    "a",
    "sampling/createMessage",
    {"messages": [{"role": "user", "content": {"type": "text", "text": "Hi"}}], "maxTokens": 9},
)


def asking(**params):
    return Ask("a", HELLO.method, HELLO.params | params)


def says(content, finish="stop", **more):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **more},
        "finish_reason": finish,
    }
    return http({"id": "chatcmpl-1", "object": "chat.completion", "model": "tiny-1", "choices": [choice]})


def refuses(status, message, param=None):
    return http(
        {"error": {"message": message, "type": "invalid_request_error", "param": param, "code": None}}, status
    )


@pytest.fixture
def endpoint():
    with scripted() as started:
        started.base, started.seen = f"{started.origin}/v1", []

        def replies(*given):
            started.on(
                PATH, *(lambda request, each=each: started.seen.append(request) or each for each in given)
            )

        started.replies = replies
        yield started


def test_a_call_uses_the_models_tool_calls_and_its_replay_needs_no_model(
    mrtr, endpoint, playground_url, tmp_path, monkeypatch
):
    monkeypatch.setenv("MRTR_MODEL_KEY", KEY)
    endpoint.replies(
        says(None, "tool_calls", tool_calls=[COUNT]), says("Two words."), refuses(429, "Slow down.")
    )
    call, trace = (
        ("call", "summarize", "-t", playground_url, "--args", '{"useTools": true}'),
        tmp_path / "a.mrtr.json",
    )
    model = ("--model-url", endpoint.base, "--model", "tiny")
    assert "Two words." in mrtr(*call, *model, "--save", trace).stdout
    first, second = endpoint.seen
    assert first.headers["Authorization"] == f"Bearer {KEY}" and KEY not in trace.read_text()
    assert (first.message["model"], first.message["tools"][0]["function"]["name"]) == ("tiny", "count_words")
    used, result = second.message["messages"][-2:]
    assert json.loads(used["tool_calls"][0]["function"]["arguments"]) == {"text": "a b"}
    assert (result["role"], result["tool_call_id"], "2" in result["content"]) == ("tool", "call_1", True)
    mrtr("replay", trace, "-t", playground_url)
    mrtr(*call, "--auto")
    assert len(endpoint.seen) == 2
    assert "HTTP 429: Slow down." in mrtr(*call, *model, "--auto", code=1).stderr
    assert "go together" in mrtr(*call, "--model", "tiny", code=2).stderr


def test_the_library_drafts_and_does_not_send(endpoint, playground_url):
    endpoint.replies(says("Short", "length"))
    with inspector.connect(playground_url) as server:
        asked = server.call("summarize")
        drafts = asked.ask_model(endpoint.base, "tiny")
        (draft,) = drafts.values()
        assert (draft["model"], draft["stopReason"]) == ("tiny-1", "maxTokens")
        assert "Short" in asked.answer(drafts).text
        assert "Authorization" not in endpoint.seen[0].headers
        with pytest.raises(inspector.InputError, match="no sampling request"):
            server.call("wizard").ask_model(endpoint.base, "tiny")


@pytest.mark.anyio
async def test_the_page_asks_only_when_pressed_and_keeps_the_key_to_its_url(
    driver, endpoint, playground_url, monkeypatch
):
    tab, settings = Tab(driver), {"url": endpoint.base, "name": "tiny", "key": KEY}
    endpoint.replies(refuses(401, f"Incorrect API key provided: {KEY}."), says("A draft"))
    await tab.connect(playground_url)
    await tab.call("summarize")
    assert "Ask the model" not in tab.html
    assert "must look like" in (await driver.user.post("/model", data=settings | {"url": "nowhere"})).text
    await driver.user.post("/model", data=settings)
    await driver.user.post("/model", data=settings | {"key": ""})
    assert KEY not in (await driver.user.get("/model")).text
    await tab.call("summarize")
    assert endpoint.seen == []
    await tab.press("Ask the model")
    assert "[secret:key]. Check the key." in tab.html
    await tab.press("Ask the model")
    assert "A draft" in tab.card(1) and "Round 2" not in tab.html
    await tab.press("Send")
    assert "A draft" in tab.result(2)
    await driver.user.post("/model", data={"url": f"{endpoint.base}/other", "name": "tiny"})
    monkeypatch.setenv("MRTR_MODEL_KEY", KEY)
    assert model_to_ask(driver.store, endpoint.base).key == ""
    assert model_to_ask(driver.store, f"{endpoint.base}/other").key == KEY


@pytest.mark.anyio
async def test_failures_name_their_cause(endpoint):
    unparsed = COUNT | {"function": {"name": "count_words", "arguments": '{"text": '}}
    cases = {
        "HTTP 404: No such model. Check the model's name": refuses(404, "No such model"),
        "HTTP 502: <html>": http("<html>", 502, "text/html"),
        "HTTP 307": redirect(f"{endpoint.origin}/elsewhere"),
        "has no message": http({"choices": []}),
        "no JSON object": says(None, "tool_calls", tool_calls=[unparsed]),
        "used up the server's maxTokens": says("", "length"),
    }
    endpoint.replies(*cases.values())
    for cause in cases:
        with pytest.raises(ModelError, match=cause):
            await Model(endpoint.base, "tiny").draft(asking(tools=[{"name": "count_words"}]))


@pytest.mark.anyio
async def test_the_newer_name_of_the_limit_and_a_refusal(endpoint):
    endpoint.replies(refuses(400, "Unsupported parameter", "max_tokens"), says(None, refusal="I cannot."))
    assert (await Model(endpoint.origin + PATH, "tiny").draft(HELLO))["content"]["text"] == "I cannot."
    assert endpoint.seen[1].message.keys() == {"model", "messages", "max_completion_tokens"}


def test_media_and_settings_are_translated():
    media = [
        {"type": "image", "data": "AA==", "mimeType": "image/png"},
        {"type": "audio", "data": "AA==", "mimeType": "audio/mpeg"},
    ]
    params = {
        "systemPrompt": "Be brief",
        "temperature": 0,
        "stopSequences": ["."],
        "messages": [{"role": "user", "content": media}],
    }
    parts = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}},
        {"type": "input_audio", "input_audio": {"data": "AA==", "format": "mp3"}},
    ]
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": parts}]
    assert chat_request(Ask("a", HELLO.method, params), "m") == {
        "model": "m",
        "messages": messages,
        "temperature": 0,
        "stop": ["."],
    }


@pytest.mark.anyio
async def test_settings_that_a_reasoning_model_refuses_are_left_out(endpoint):
    refusals = [refuses(400, "Unsupported", name) for name in ("temperature", "stop", "max_tokens")]
    endpoint.replies(*refusals, says("One. Two."))
    draft = await Model(endpoint.base, "tiny").draft(asking(temperature=0.2, stopSequences=["."]))
    assert endpoint.seen[-1].message.keys() == {"model", "messages", "max_completion_tokens"}
    assert (draft["content"]["text"], draft["stopReason"]) == ("One", "stopSequence")


@pytest.mark.anyio
async def test_a_tool_name_with_a_dot_goes_there_and_back_unless_tools_are_forbidden(endpoint):
    def calls_it(request):
        name = request.message["tools"][0]["function"]["name"]
        assert name.replace("_", "").isalnum()
        return says(None, "tool_calls", tool_calls=[COUNT | {"function": {"name": name}}])

    endpoint.on(PATH, calls_it)
    model, tools = Model(endpoint.base, "tiny"), [{"name": "files.read"}]
    assert (await model.draft(asking(tools=tools)))["content"]["name"] == "files.read"
    with pytest.raises(ModelError, match="allows no tool"):
        await model.draft(asking(tools=tools, toolChoice={"mode": "none"}))


def test_an_image_in_a_tool_result_is_sent_as_an_image():
    image = {"type": "image", "data": "QUJD", "mimeType": "image/png"}
    result = {"type": "tool_result", "toolUseId": "1", "content": [image]}
    tool, user = chat_request(asking(messages=[{"role": "user", "content": result}]), "m")["messages"]
    assert "QUJD" not in tool["content"]
    assert user["content"] == [{"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}]


@pytest.mark.anyio
async def test_a_proxy_that_cannot_be_used_is_named(monkeypatch):
    monkeypatch.setattr("inspector.client.transports.addresses.is_loopback", lambda host: False)
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    monkeypatch.setitem(sys.modules, "socksio", None)
    with pytest.raises(ModelError, match="The proxy that the environment names cannot be used"):
        await Model("http://127.0.0.1:1/v1", "tiny").draft(HELLO)


@pytest.mark.anyio
async def test_a_reply_that_a_stop_sequence_cuts_to_nothing_is_no_answer(endpoint):
    endpoint.replies(says("\n\nParis"))
    with pytest.raises(ModelError, match=r"empty.*stop sequence"):
        await Model(endpoint.base, "tiny").draft(asking(stopSequences=["\n"]))
