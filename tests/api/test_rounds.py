import pytest

import inspector
from tests.support.scripted import asks, done, error, form
from tests.support.scripted import scripted as scripted_server

WELCOME = "Welcome, Ada! You are 36 years old."
NAME = form("Name?", name="string")


@pytest.fixture(scope="module")
def playground(playground_url):
    with inspector.connect(playground_url) as server:
        yield server


@pytest.fixture
def scripted(server):
    with inspector.connect(server.url) as connected:
        yield connected


@pytest.mark.parametrize(
    ("tool", "protocol"), [("wizard", "2026-07-28"), ("wizard", "2025-11-25"), ("task_wizard", "2026-07-28")]
)
def test_a_second_answer_is_a_branch_on_every_revision_and_in_a_task(playground_url, tool, protocol):
    with inspector.connect(playground_url, protocol=protocol) as server:
        first = server.call(tool, {"seconds": 0} if tool == "task_wizard" else {})
        second = first.accept(name="Ada")
        assert (second.accept(age=36).text, server.protocol) == (WELCOME, protocol)
        assert second.accept(age=37).text == WELCOME.replace("36", "37")
        assert "Grace" in first.accept(name="Grace").ask.message
    assert [len(branch) for branch in first.conversation.branches] == [3, 3, 2]


def test_a_rerun_that_strays_says_so(server):
    with inspector.connect(server.url) as connected:
        task = {"resultType": "task", "taskId": "t", "status": "working", "pollIntervalMs": 1}
        polled = {"resultType": "complete", "taskId": "t", "pollIntervalMs": 1}
        asking = [
            polled | {"status": "input_required", "inputRequests": {"k": form(q)}} for q in ("A?", "B?")
        ]
        server.on("tools/call", task)
        server.on("tasks/update", {"resultType": "complete"})
        server.on("tasks/get", asking[0], polled | {"status": "completed", "result": done()}, asking[1])
        first = connected.call("echo")
        assert first.accept().text == "Done"
        with pytest.raises(inspector.InputError, match=r"Round 1 of echo: .* did not lead back here.*“B\?”"):
            first.decline()


def test_prompts_resources_and_templates_go_through_call():
    with scripted_server(prompts=[{"name": "greet"}], resources=[{"uri": "note://a", "name": "a"}]) as server:
        template = {"uriTemplate": "note://by/{who}", "name": "b"}
        server.on("resources/templates/list", {"resultType": "complete", "resourceTemplates": [template]})
        message = {"role": "user", "content": {"type": "text", "text": "Hi"}}
        server.on("prompts/get", asks(name=NAME), {"resultType": "complete", "messages": [message]})
        server.on("resources/read", lambda request: {"contents": [{"text": request.params["uri"]}]})
        with inspector.connect(server.url) as connected:
            assert (list(connected.prompts), list(connected.resources)) == (
                ["greet"],
                ["note://a", "note://by/{who}"],
            )
            assert connected.call("greet").accept(name="Ada").text == "Hi"
            assert connected.call("note://a").text == "note://a"
            assert connected.call("note://by/{who}", {"who": "Ada"}).text == "note://by/Ada"


def test_sampling_and_roots(playground, tmp_path):
    assert "A short one" in playground.call("summarize", {"text": "Long"}).sample("A short one").text
    assert tmp_path.as_uri() in playground.call("list_roots").roots(tmp_path, "file:///other").text


def test_rounds_of_only_state_are_retried_unless_stepping(playground):
    assert playground.call("deferred", {"steps": 2}).status == "complete"
    first = playground.call("deferred", {"steps": 2}, step=True)
    assert (first.asks, first.answer().number, bool(first.state)) == ((), 2, True)


def test_accept_spreads_fields_over_forms_and_their_defaults(server, scripted):
    other = form("More?", **{"e-mail": "string", "seats": {"type": "integer", "default": 2}})
    server.on("tools/call", asks("s", who=NAME, more=other), done())
    scripted.call("echo").accept({"e-mail": "a@b.c"}, name="Ada")
    assert server.received("tools/call")[1].params["inputResponses"] == {
        "who": inspector.accept(name="Ada"),
        "more": inspector.accept({"seats": 2, "e-mail": "a@b.c"}),
    }


def test_invalid_answers_and_edits_go_out_as_given(server, scripted):
    server.on("tools/call", asks("s", name=NAME), done())
    first = scripted.call("echo", {"n": 1})
    first.answer(
        {"name": inspector.accept(name=7), "odd": 1}, validate=False, state={"a": 1}, arguments={"n": 2}
    )
    first.answer({"name": "cancel"}, state=inspector.DROP, headers={"X-Try": "1"})
    first.answer(raw='{"jsonrpc":"2.0","id":9,"method":"tools/call"}')
    _, altered, dropped, raw = server.received("tools/call")
    assert (altered.params["requestState"], altered.params["arguments"]) == ({"a": 1}, {"n": 2})
    assert altered.params["inputResponses"] == {"name": inspector.accept(name=7), "odd": 1}
    assert ("requestState" in dropped.params, dropped.headers["X-Try"]) == (False, "1")
    assert raw.body == b'{"jsonrpc":"2.0","id":9,"method":"tools/call"}'
    assert "state dropped" in str(first.conversation)


@pytest.mark.parametrize(
    ("act", "said"),
    [
        (lambda round: round.accept(nmae="Ada"), "No form has the field “nmae”.* Did you mean “name”"),
        (lambda round: round.accept(name=7), "“name” is invalid.*validate=False"),
        (lambda round: round.accept(name={1}), "cannot be sent as JSON"),
        (lambda round: round.answer({"who": "decline"}), "did not ask for “who”"),
        (lambda round: round.answer(), "no answer for “name”"),
        (lambda round: round.sample("Hi"), r"sample\(\) does not answer .*“name” \(form\)"),
        (lambda round: round.text, r"has no result: it needs input for “Name\?”"),
    ],
)
def test_a_mistake_names_the_round_and_sends_nothing(server, scripted, act, said):
    server.on("tools/call", asks("s", name=NAME))
    with pytest.raises(inspector.InputError, match=f"^Round 1 of echo.*{said}"):
        act(scripted.call("echo"))
    assert len(server.received("tools/call")) == 1


def test_errors_failures_and_findings_are_values(server, scripted):
    server.on("tools/call", error(-32602, "No \x1b[2J"), [], done("Bad", isError=True), asks(7, name=NAME))
    refused, lost, failed, odd = (scripted.call("echo") for _ in range(4))
    assert (refused.status, refused.error["code"], refused.result) == ("error", -32602, None)
    assert (lost.status, list(lost.error)) == ("failed", ["message"])
    assert (failed.is_error, failed.text, failed.error) == (True, "Bad", None)
    assert [(each.rule, each.round) for each in odd.findings] == [("state-not-string", 1)]
    with pytest.raises(inspector.InputError, match=r"Round 1 of echo asks nothing: .*32602 No \\u001b"):
        refused.accept()
    assert repr(odd) == "<Round 1 of echo, input_required: 'Name?'>"
    assert repr(odd.conversation) == "<Conversation 'echo': 1 round, 1 branch>"


def test_a_saved_trace_is_redacted_and_loads_after_the_server_is_closed(server, tmp_path):
    server.on("tools/call", asks(login=form("Who?", password="string", city="string")), done("In"))
    with inspector.connect(server.url) as connected:
        last = connected.call("echo").accept(password="hunter2-hunter2", city="Zanzibar")
    text = last.conversation.save(tmp_path / "new/a.mrtr.json", redact="city").read_text()
    assert ("hunter2" in text, "Zanzibar" in text) == (False, False)
    assert "hunter2" in last.conversation.save(tmp_path / "a.html", redact=False).read_text()
    (loaded,) = inspector.load(tmp_path / "new")
    assert [round.status for round in loaded.rounds] == ["input_required", "complete"]
    with pytest.raises(inspector.InputError, match="closed"):
        connected.call("echo")
