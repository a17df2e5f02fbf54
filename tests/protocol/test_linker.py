import random

import pytest

from inspector.protocol.catalog import catalog
from inspector.protocol.model import Frame, StateEdit
from inspector.protocol.observing import Linker, Sighting, conversations_in
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.jsontext import dump
from tests.support.records import accept, connection_of, exchange
from tests.support.scripted import asks, done, form, tool

NAME, AGE = form("Name?", name="string"), form("Age?", age="integer")


def linked(*exchanges):
    return conversations_in([Sighting(frame) for each in exchanges for frame in each], connection_of())


def call(result, request_id=1, **params):
    return exchange("tools/call", {"name": "wizard", **params}, result, request_id)


def message(sender, **members):
    return [Frame(sender, dump({"jsonrpc": "2.0", **members}).encode())]


def wizard(name):
    return [
        call(asks("start", name=NAME)),
        call(
            asks(f"for {name}", age=AGE), 2, requestState="start", inputResponses={"name": accept(name=name)}
        ),
        call(done(name), 3, requestState=f"for {name}", inputResponses={"age": accept(age=1)}),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_interleaved_calls_with_equal_ids_and_states_come_apart(seed):
    pending = [
        [Sighting(frame, (n, number)) for number, each in enumerate(wizard(f"n{n}")) for frame in each]
        for n in range(20)
    ]
    order = random.Random(seed).sample(range(20), counts=[6] * 20, k=120)
    found = conversations_in([pending[n].pop(0) for n in order], connection_of())
    assert len(found) == 20
    for first, second, third in (each.rounds for each in found):
        assert (second.parent_id, third.parent_id, third.guessed) == (first.id, second.id, False)
        assert sent(second).responses == {"name": accept(name=reply_text(third))}
    assert any(each.rounds[1].guessed for each in found)


def test_with_no_state_the_keys_and_arguments_decide():
    questions = [call(asks(name=NAME), arguments={"n": n}) for n in (1, 2)]
    one, two = linked(*questions, call(done(), arguments={"n": 1}, inputResponses={"name": accept()}))
    assert (len(one.rounds), len(two.rounds), one.rounds[1].guessed) == (2, 1, False)


def test_state_that_is_used_twice_makes_a_branch():
    first, second, _ = wizard("Ada")
    (found,) = linked(first, second, wizard("Grace")[1])
    assert [round.guessed for round in found.leaves()] == [False, False]


@pytest.mark.parametrize("carried", [{"requestState": "other"}, {}])
def test_changed_or_dropped_state_is_a_guess_and_an_edit(carried):
    (found,) = linked(wizard("Ada")[0], call(done(), inputResponses={"name": accept()}, **carried))
    assert (found.rounds[1].guessed, [type(edit) for edit in found.rounds[1].edits]) == (True, [StateEdit])


def test_a_retry_that_fits_nothing_begins_a_conversation():
    assert len(linked(wizard("Ada")[0], wizard("Ada")[2])) == 2


def test_a_legacy_session_with_its_lists_and_its_own_requests():
    offer = {"capabilities": {"roots": {}}, "clientInfo": {"name": "editor"}}
    request, reply = call(done())
    (found,) = linked(
        exchange("initialize", offer, {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}),
        exchange("tools/list", {}, {"tools": [tool("wizard")]}),
        [request],
        *(message("server", id=n, **ask) for n, ask in enumerate((NAME, AGE, {"method": "ping"}))),
        *(
            message("client", id=n, result=answer)
            for n, answer in ((2, {}), (1, accept(age=1)), (0, accept()))
        ),
        [reply],
    )
    first, second = found.rounds
    (connection,) = found.connections
    assert (len(outcome(first).asks), reply_text(second), first.live) == (2, "Done", False)
    assert sent(second).responses == {"request-0": accept(), "request-1": accept(age=1)}
    assert (connection.revision, connection.client, connection.capabilities) == (
        "2025-06-18",
        "editor",
        {"roots": {}},
    )
    assert catalog(connection).find("tool", "wizard")


def test_a_cancelled_call_and_one_that_the_recording_cuts_off():
    cancel = message("client", method="notifications/cancelled", params={"requestId": 1})
    found = linked(call(done(), 1)[:1], call(done(), 2)[:1], cancel)
    assert [outcome(each.rounds[0]).failure for each in found] == ["cancelled", "interrupted"]


def test_a_long_stream_is_reported_in_steps_and_loses_no_frame():
    request, reply = call(done())
    frames = [request, *message("server", method="notifications/message") * 3050, reply]
    linker = Linker(connection_of())
    grown = [growth for frame in frames for growth in linker.see(Sighting(frame, "exchange"))]
    assert [frame for growth in grown for frame in growth.frames] == frames
    assert len(grown) < 1100
