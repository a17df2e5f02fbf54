"""What Explore tries, what it makes of the replies, and what it leaves alone."""

import json
import re
import secrets
import threading
import uuid

import pytest

import inspector
from inspector.schema.validation import problems
from tests.check.flows import Flow, explored, serving
from tests.support import warm
from tests.support.processes import ROOT
from tests.support.scripted import asks, done, error, form, http, scripted, tool

CRASH = error(-32603, "Internal error")


def required(message, **fields):
    ask = form(message, **fields)
    ask["params"]["requestedSchema"]["required"] = list(fields)
    return ask


def one_form(ask, reply, key=lambda: "question"):
    """A tool with one question. `reply` takes the accepted content."""

    def handle(request):
        if not (responses := request.params.get("inputResponses")):
            return asks(**{key(): ask() if callable(ask) else ask})
        (response,) = responses.values()
        return (
            reply(response.get("content", response))
            if response.get("action", "accept") == "accept"
            else done("No.")
        )

    return handle


def arrows(report):
    names = {node.id: node.name for node in report.steps} | {each.id: each.message for each in report.endings}
    return {(edge.label, names[edge.target]) for edge in report.edges}


def last_answer(report):
    """That of the run which shows the only finding."""
    (finding,) = report.findings
    return re.search(r"With valid input \((.*)\), order", finding.message)[1]


@pytest.mark.parametrize("seed", [2])
def test_a_planted_fault_is_found_once_and_a_sound_flow_is_left_alone(seed):
    flow = Flow(seed, planted=True)
    assert len(explored(flow).findings) == 1, flow.fault
    sound = explored(Flow(seed, planted=False))
    assert (sound.findings, sound.complete, len(sound.steps)) == ((), True, len(flow.questions))
    assert len(sound.conversation.branches) < sound.runs / 2


def test_a_threshold_is_found_and_a_fault_is_shrunk_to_it():
    ask = required("How much?", amount={"type": "integer", "minimum": 1, "maximum": 5000})

    def replies(got):
        return CRASH if got["amount"] > 4321 else done("Big" if got["amount"] > 37 else "Small")

    report = explored(one_form(ask, replies))
    assert {("amount ≤ 37", "Small"), ("38 ≤ amount ≤ 4321", "Big")} < arrows(report)
    assert last_answer(report) == "call → question (amount = 4322)"


def test_faults_in_the_same_words_are_told_apart_and_text_is_shrunk():
    ask = required("Who?", name="string", vip="boolean")
    report = explored(one_form(ask, lambda got: CRASH if "'" in got["name"] or not got["vip"] else done()))
    assert len(report.findings) == 2
    assert "question (vip = false)" in str(report)
    assert """question (name = "'")""" in str(report)


@pytest.mark.parametrize("way", ["gift", "express"])
def test_a_no_is_tried_on_each_route_and_after_each_choice(way):
    def order(request):
        ((key, answer),) = request.params.get("inputResponses", {"": {}}).items()
        if not key:
            return asks(how=required("How?", way={"type": "string", "enum": ["plain", "express", "gift"]}))
        chosen = request.params.get("requestState") or answer.get("content", {}).get("way")
        if answer["action"] != "accept":
            return CRASH if (key, chosen) == ("sure", way) else done("No.")
        if key == "sure":
            return done(f"Order BK-{secrets.choice('-_a')}{secrets.token_hex(4)}1 is placed.")
        return asks(chosen, **{"card" if (key, chosen) == ("how", "gift") else "sure": form("Go on?")})

    report = explored(order)
    assert [finding.rule for finding in report.findings].count("decline-crashes") == 1
    assert len(report.endings) == 3


def test_a_crash_on_the_way_to_a_step_is_one_fault_and_hides_no_arrow():
    with inspector.connect(warm.python(ROOT / "tests/servers/sdk_bulk_order.py")) as connected:
        report = connected.explore("order")
    assert [each.rule for each in report.findings] == ["internal-error", "decline-ignored"]
    outcomes = {each.id: each.name for each in report.endings}
    ends = {(edge.label, outcomes.get(edge.target)) for edge in report.edges}
    for action in ("decline", "cancel"):
        assert {(f"{action}, after count = 100", "fault"), (f"{action}, after count = 99", "result")} <= ends


def test_only_valid_input_is_sent_and_the_same_seed_sends_the_same():
    ask = form(
        "All?",
        price={"type": "number", "exclusiveMinimum": 0, "maximum": 9.5},
        dozens={"type": "integer", "multipleOf": 12, "minimum": 5, "maximum": 100},
        code={"type": "string", "pattern": "^[A-Z]{3}$"},
        tags={"type": "array", "items": {"type": "string", "enum": ["a", "b", "c"]}, "minItems": 1},
    )

    def sent():
        with serving(one_form(ask, lambda got: done())) as (connected, server):
            connected.explore("order", seed=7)
            answers = (each.params.get("inputResponses") for each in server.received("tools/call"))
            return [each["question"]["content"] for each in answers if each and "content" in each["question"]]

    first = sent()
    assert first == sent()
    assert not any(problems(ask["params"]["requestedSchema"], each) for each in first)
    assert {0.01, 9.5, None} <= {each.get("price") for each in first}
    assert {12, 96} <= {each.get("dozens") for each in first}
    assert ["a", "b", "c"] in [each.get("tags") for each in first]


def test_fresh_keys_choices_and_echoes_make_no_new_steps():
    def ask():
        return required(
            "Which?",
            order={"type": "string", "enum": [f"{n}{secrets.token_hex(5)}" for n in "123"]},
            note="string",
        )

    def key():
        return "".join(secrets.choice("ghijklmnop") for _ in range(12))

    report = explored(
        one_form(ask, lambda got: done(f"Noted {got['note']} on {got['order']}, as {key()}."), key)
    )
    assert (len(report.steps), len(report.endings), report.complete) == (1, 2, True)


def test_a_menu_is_left_and_gone_round_several_times():
    def menu(request):
        count, answers = int(request.params.get("requestState", 0)), request.params.get("inputResponses", {})
        (answer,) = answers.values() or [{"content": {"do": ""}}]
        if answer.get("content", {"do": "finish"})["do"] == "finish":
            return CRASH if count > 5 else done("Finished")
        return asks(
            str(count + 1),
            **{f"menu{count}": required("Next?", do={"type": "string", "enum": ["add", "finish"]})},
        )

    report = explored(menu)
    assert ("do = add", "menu#") in arrows(report)
    assert len(report.steps) == len(report.findings) == 1


def test_a_model_and_roots_are_answered_in_other_ways():
    sampling = {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 9}}
    report = explored(one_form(sampling, lambda got: done() if got["type"] == "text" else CRASH))
    assert last_answer(report) == "call → question (an image)"
    report = explored(one_form({"method": "roots/list"}, lambda got: done() if got["roots"] else CRASH))
    assert last_answer(report) == "call → question (no roots)"


def test_arguments_vary_and_a_polite_refusal_is_an_ending():
    def handle(request):
        count = request.params["arguments"].get("count", 1)
        return CRASH if count == 0 else done("Too few", isError=True) if count < 0 else done()

    with serving(handle, [tool("order", count={"type": "integer"})]) as (connected, _):
        report = connected.explore("order", workers=3)
    assert last_answer(report) == "call (count = 0)"
    assert {each.name for each in report.endings} == {"result", "refusal", "fault"}
    with pytest.raises(inspector.FindingsError, match="internal-error"):
        report.raise_for_findings()


def test_a_hang_and_a_lint_error_are_findings():
    ask = required("Which?", way={"type": "string", "enum": ["fine", "silent", "wrong"]})
    replies = {"fine": done(), "silent": [threading.Event()], "wrong": {"resultType": "input_required"}}
    with scripted(["order"]) as server:
        server.on("tools/call", one_form(ask, lambda got: replies[got["way"]]))
        with inspector.connect(server.url, timeout=1) as connected:
            rules = [each.rule for each in connected.explore("order", budget=20).findings]
    assert rules == ["call-hangs", "input-required-empty"]


def test_honest_work_on_a_large_number_is_stopped_and_is_no_hang(monkeypatch):
    monkeypatch.setattr("inspector.check.executor.PATIENCE_SECONDS", 0.2)

    def handle(request):
        large = request.params["arguments"].get("count", 1) == 5
        return [request.progress(1), threading.Event()] if large else done()

    with serving(handle, [tool("order", count={"type": "integer", "minimum": 1, "maximum": 5})]) as (
        connected,
        _,
    ):
        report = connected.explore("order")
    assert not report.findings
    assert "With count = 5 it works for long" in str(report)


def test_a_rate_limit_ends_the_search_and_is_no_fault():
    with serving(None) as (connected, server):
        server.on("tools/call", asks(go=form("Go?")), done(), error(-32603, "Slow down", 429))
        report = connected.explore("order")
    assert (report.findings, report.complete, report.runs) == ((), False, 2)
    with pytest.raises(inspector.UnreachableError, match="Slow down"):
        report.raise_for_findings()


def test_a_small_budget_is_kept_and_spent_on_the_shape():
    flow = Flow(2, planted=False)
    report = explored(flow, budget=14)
    assert (report.runs, report.complete, len(report.steps)) == (14, False, len(flow.questions))


def test_the_suite_replays_and_covers_every_arrow(tmp_path):
    ask = required("Size?", size={"type": "string", "enum": ["S", "L"]}, password="string")
    with serving(
        one_form(ask, lambda got: done(json.dumps({"big" if got["size"] == "L" else "small": 1})))
    ) as (connected, _):
        path = connected.explore("order").suite.save(tmp_path / "suite.mrtr.json")
        assert connected.replay(path).passed
        assert all(edge.covered for edge in connected.explore("order", covered_by=path).edges)
        declined = connected.call("order").decline().conversation
        covered = [
            edge.label for edge in connected.explore("order", covered_by=declined).edges if edge.covered
        ]
    assert covered == ["call", "decline"]


def test_a_value_that_the_description_quotes_is_tried():
    ask = required("Code?", code={"type": "string", "description": "Don't guess: staff use 'VIP-1'."})
    report = explored(one_form(ask, lambda got: CRASH if got["code"] == "VIP-1" else done()))
    assert last_answer(report) == 'call → question (code = "VIP-1")'


def test_a_legacy_call_that_waits_at_a_url_is_an_ending(playground_url):
    with inspector.connect(playground_url, protocol="2025-11-25") as connected:
        report = connected.explore("connect_account")
    assert (report.passed, {each.name for each in report.endings}) == (True, {"stopped", "result"})


def test_an_arrow_names_a_choice_by_its_title_when_its_value_is_an_id():
    options = [{"const": "sku_1a2b3c", "title": "Mug"}, {"const": "sku_4d5e6f", "title": "Cap"}]
    ask = required("Which?", item={"type": "string", "oneOf": options})
    report = explored(one_form(ask, lambda got: done("Sold" if got["item"] == "sku_1a2b3c" else "Gone")))
    assert {("item = Mug", "Sold"), ("item = Cap", "Gone")} < arrows(report)


def test_a_good_result_with_a_wrong_status_is_no_crash():
    def handle(request):
        return http(request.response(done()), 500)

    assert [finding.rule for finding in explored(handle).findings] == ["result-status"]


@pytest.mark.parametrize("use", ["explore", "check"])
def test_the_runs_of_a_fault_replay_clean_though_ids_are_new(use):
    handle = one_form(
        lambda: required(f"Order {uuid.uuid4()}?", gift="boolean"),
        lambda got: done() if got.get("gift") else CRASH,
    )
    with serving(handle) as (connected, _):
        report = getattr(connected, use)("order")
        assert "internal-error" in {each.rule for each in report.findings}
        assert connected.replay(report.conversation, branch=1).passed
