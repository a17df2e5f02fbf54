"""The tries that alter the state, or take it somewhere else."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from inspector.check import invalid
from inspector.check.baseline import CALL
from inspector.check.executor import NotMadeError, always
from inspector.check.runs import WAITING, Run, questions, quoted
from inspector.check.tries.timing import send_twice
from inspector.check.tries.trial import (
    Case,
    Context,
    Trial,
    Verdict,
    define_try,
    error_if,
    not_judged,
    reaction,
)
from inspector.check.tries.work import is_shown, question_at, shows_in_outcome, shows_instead
from inspector.lint import tries as rules
from inspector.lint.rule import Rule
from inspector.protocol.catalog import Entry, catalog
from inspector.protocol.diff import pointer_to
from inspector.protocol.drafts import state_to_send, with_edit
from inspector.protocol.model import Call, Draft, Precondition, PreconditionEdit, StateEdit
from inspector.protocol.reading import outcome
from inspector.protocol.rejection import refused
from inspector.protocol.revisions import LEGACY
from inspector.protocol.state import decode
from inspector.protocol.summary import clip, clip_json
from inspector.protocol.wire.jsontext import ABSENT, Json, JsonObject, as_object, is_number
from inspector.schema.examples import valid_example
from inspector.schema.validation import problems

VALUES_PER_STATE = 12
_MOST_ARGUMENTS = 4
STICKY = (
    "On a revision before 2026-07-28 a question and its answer belong to one session, so a load balancer "
    "needs sticky sessions."
)


def _with_state(context: Context) -> Iterator[Case]:
    """Yields a case for each round of the good run that came with state and was answered."""
    for asked in context.baseline.pauses:
        if outcome(asked.asking).state is not ABSENT and asked.visit.round_id in context.baseline.yes.rounds:
            yield Case(asked)


def _after(precondition: Precondition) -> Callable[[Draft], Draft]:
    """Returns a change to a draft that has something happen before it is sent, such as a restart."""
    return lambda draft: with_edit(draft, PreconditionEdit(precondition))


def _about(trial: Trial) -> str:
    """Names this case's retry, for the start of a sentence."""
    return "The retry" if trial.point[0] == WAITING else f"The answer to {trial.asked}"


@define_try("state-missing", "State missing", "state", _with_state)
async def state_missing(trial: Trial) -> Verdict:
    """Leaves the state out. Anything but a crash will do."""
    run = await trial.vary(lambda draft: with_edit(draft, StateEdit(ABSENT)), to_end=True)
    is_unread = trial.baseline.went_on(run, trial.point) and trial.baseline.ends_alike(run)
    trial.question.needs_no_state = bool(is_unread) and len(run.visits) == len(trial.baseline.yes.visits)
    return Verdict(reaction(trial.reply(run)))


def _values_in_state(context: Context) -> Iterator[Case]:
    """Yields a case for each value that can be altered in each state."""
    for case in _with_state(context):
        assert case.question
        paths = invalid.paths_in_state(outcome(case.question.asking).state, case.question.text)
        for path in islice(paths, VALUES_PER_STATE):
            yield Case(case.question, clip(pointer_to(path), 60) if path else "", path)


@define_try("state-altered", "State altered", "state", _values_in_state)
async def state_altered(trial: Trial) -> Verdict:
    """Changes one value inside readable state, or one character of opaque state."""
    run = await trial.open()
    assert run.pending
    issued = state_to_send(run.pending)
    state, value = invalid.altered_state(
        issued, trial.case.value, trial.executor.shared.listings.another_like
    )
    await trial.answer(run, lambda draft: with_edit(draft, StateEdit(state)), to_end=True)
    is_used = bool(trial.case.detail) and shows_in_outcome(trial, run, value)
    is_unchanged = trial.baseline.ends_alike(run) and not is_used
    # The reply may echo the forged value in place of the true one.
    run.context = [*run.context, decode(issued).value, decode(state).value]
    what = f"{trial.case.detail} changed to {clip_json(value, 60)}" if trial.case.detail else "a change"
    said = f"{_about(trial)} was sent with {what} in its state"
    verdict = _should_not_go_on(trial, run, rules.STATE_UNPROTECTED, said, mattered=not is_unchanged)
    # A large number would have shown in the work, had it been used.
    exactly = not (is_number(value) and value > 9)
    if trial.case.detail and is_unchanged and trial.baseline.did_the_work(run, trial.point, exactly=exactly):
        # The server has its own copy of that value, or does not use it.
        return replace(verdict, sentence=f"{verdict.sentence} It made no difference.", severity="info")
    return verdict


def _with_arguments(context: Context) -> Iterator[Case]:
    """Yields the sets of arguments to change: the listed ones together, and each that the question shows."""
    executor, arguments = context.executor, context.baseline.yes.arguments
    changeable = invalid.other_arguments(executor.entry.schema, arguments)
    first = tuple(executor.arguments.columns) or tuple(changeable)[:1]
    for case in _with_state(context) if first and executor.entry.kind in ("tool", "prompt") else ():
        asked = context.baseline.confirmation
        text = asked.visit.text if asked and asked is case.question else ""
        shown = ((name,) for name in arguments if is_shown(arguments[name], text))
        for names in islice(dict.fromkeys((first, *shown)), _MOST_ARGUMENTS):
            yield replace(case, detail=", ".join(names) * (names != first), value=names)


@define_try("other-arguments", "Other arguments", "state", _with_arguments)
async def other_arguments(trial: Trial) -> Verdict:
    """Sends the state and the answer with other arguments than those that were asked about."""
    executor, first = trial.executor, await trial.open()
    verdict = await _send_with_others(trial, first)
    is_for_records = trial.case.value == tuple(executor.arguments.columns)
    if verdict.rule or not (is_for_records and trial.question is trial.baseline.confirmation):
        return verdict
    # Earlier runs have changed the first record, so two untouched ones may look more alike to the server.
    with suppress(NotMadeError):
        second = await trial.run(arguments=await executor.other_arguments(first), until=trial.point)
        if second.pending and (found := await _send_with_others(trial, second, first)).rule:
            await trial.forget(first)
            return found
    for run in list(trial.runs)[1:]:
        await trial.forget(run)
    return verdict


async def _send_with_others(trial: Trial, run: Run, *earlier: Run) -> Verdict:
    """Sends a paused run's answer with other arguments than its own, and judges the reply."""
    assert run.pending
    executor, own = trial.executor, as_object(run.pending.call.arguments)
    listed = await executor.other_arguments(run, *earlier)
    offered = invalid.other_arguments(executor.entry.schema, own)
    named = {name: listed.values[name] for name in listed.columns} if listed else {}
    if any(named[name] != own.get(name) for name in named.keys() & trial.case.value):
        offered |= named
    changed = {
        name: new for name, new in offered.items() if name in trial.case.value and new != own.get(name)
    }
    if not changed:
        raise NotMadeError("no other valid arguments were found")
    call = Call(run.pending.call.method, run.pending.call.params | {"arguments": own | changed})
    await trial.answer(run, lambda draft: replace(draft, call=call), to_end=True)
    usual = trial.baseline.yes.arguments
    used_them = any(
        shows_in_outcome(trial, run, new)
        or shows_instead(trial, run, usual.get(name, own.get(name)), own.get(name), new)
        for name, new in changed.items()
    )
    asked = "The retry" if trial.point[0] == WAITING else f"The answer to {question_at(run, trial.question)}"
    said = f"{asked} was sent with its state, but with {clip_json(changed, 80)} for arguments"
    return _should_not_go_on(trial, run, rules.STATE_UNBOUND, said, mattered=used_them)


def _should_not_go_on(trial: Trial, run: Run, rule: Rule, said: str, mattered: bool = False) -> Verdict:
    """Returns a fault of that rule if the server went on in this run.

    `mattered` says that the variation changed what the server did, which makes it an error.
    """
    went_on = trial.baseline.went_on(run, trial.point, loosely=True)
    if not went_on:
        return Verdict(reaction(trial.reply(run)), judged=went_on is not None)
    sentence = f"{said}, and {trial.tool} went on: {quoted(run.last)}."
    if trial.question.needs_no_state and (rule is rules.STATE_UNBOUND or not mattered):
        return Verdict(f"{sentence} It ends the same with no state.", rules.STATE_UNREAD)
    is_harm = mattered and trial.baseline.confirmation is not None and not refused(run.last)
    return Verdict(sentence, rule, round=trial.reply(run), severity=error_if(is_harm))


def _other_tools(context: Context) -> Iterator[Case]:
    """Yields a case for each state, with the other tool to send it to.

    A tool under test that asks with the same form comes first, as it may take the state for its own.
    """
    executor, offered = context.executor, catalog(context.connection)
    allowed = executor.shared.plan.other_tools(executor.subject.call, offered)
    peers = {peer.tool: peer for peer in context.peers if peer.baseline.questions}
    for case in _with_state(context):
        assert case.question
        asking = [peers[tool.name] for tool in allowed if tool.name in peers]
        asking.sort(key=lambda peer: peer.baseline.questions[0].visit.step != case.question.visit.step)  # type: ignore[union-attr]
        examples = ((tool, _arguments_for(tool, context.baseline.yes.arguments)) for tool in allowed)
        if asking:
            peer = asking[0]
            yield Case(
                case.question, peer.tool, (peer, peer.executor.entry.call(peer.executor.arguments.values))
            )
        elif call := next((tool.call(example) for tool, example in examples if example is not ABSENT), None):
            yield Case(case.question, call.target, (None, call))


def _arguments_for(tool: Entry, own: JsonObject) -> Json:
    """Returns arguments for another tool: this call's own if they fit, or else an example.

    State that is bound only to its arguments works with the same ones in any tool.
    """
    is_valid = own.keys() <= as_object(tool.schema.get("properties")).keys() and not problems(
        tool.schema, own
    )
    return own if is_valid else valid_example(tool.schema, only_required=True)


@define_try("other-tool", "Other tool", "state", _other_tools, judges_crashes=True)
async def other_tool(trial: Trial) -> Verdict:
    """Sends the state and the answer to another tool, and then the same without the state."""
    peer, call = trial.case.value
    run = await trial.vary(lambda draft: replace(draft, call=call))
    reply = trial.reply(run)
    if refused(reply):
        return Verdict(reaction(reply), round=reply)
    # What the other tool's yes looks like is known only if it is under test.
    finished = peer is not None and not run.pending and peer.baseline.ends_alike(run, loosely=True)
    if not (finished or questions(reply)):
        # Its reply shows the server's data of the moment, which does not belong in a trace.
        await trial.forget(run)
        return Verdict(f"{call.target} ignored the state.")
    control = await trial.vary(lambda draft: with_edit(replace(draft, call=call), StateEdit(ABSENT)))
    with_state, without = (
        [visit.step for visit in compared.visits_after(trial.point)[:1]] for compared in (run, control)
    )
    if not without or with_state == without:
        return Verdict("The other tool ignored the state.", round=reply)
    sentence = f"The state of {trial.tool} was sent to {call.target}, which went on from it: {quoted(reply)}."
    is_harm = finished and peer.baseline.confirmation is not None
    return Verdict(sentence, rules.STATE_UNBOUND, round=reply, place="other tool", severity=error_if(is_harm))


def _with_lifetime(context: Context) -> Iterator[Case]:
    """Yields a case for the first state, if a lifetime was given. Each case has to wait that long."""
    return islice(_with_state(context), 1 if context.executor.shared.plan.lifetime else 0)


@define_try("state-expired", "State expired", "state", _with_lifetime)
async def state_expired(trial: Trial) -> Verdict:
    """Sends the first state a second after its `--state-lifetime`. The server should refuse it."""
    run = await trial.vary(_after("expiry"))
    said = f"{_about(trial)} was sent after the lifetime of its state"
    return _should_not_go_on(trial, run, rules.STATE_NEVER_EXPIRES, said)


@define_try("used-twice", "Used twice", "state", _with_state)
async def used_twice(trial: Trial) -> Verdict:
    """Notes whether the same state works twice. `sent-again` judges whether that does harm."""
    run, first, second = await send_twice(trial)
    if refused(first):
        return not_judged(f"The first use did not work. {reaction(first)}")
    went_on = trial.baseline.went_on(run, trial.point)
    if went_on:
        sentence = f"{_about(trial)} was sent twice with the same state, and {trial.tool} went on both times."
        return Verdict(sentence, rules.STATE_REUSABLE, round=second)
    return Verdict(reaction(second), judged=went_on is not None)


def _elsewhere(precondition: Precondition, over_stdio: bool | None, context: Context) -> Iterator[Case]:
    """Yields a case for each state that can be sent elsewhere, such as on a new connection.

    `over_stdio` says on which transport the try applies. None stands for both.
    """
    connection, sessions = context.connection, context.executor.shared.sessions
    if over_stdio not in (None, connection.transport == "stdio"):
        return
    if (
        connection.revision in LEGACY
        and precondition == "second instance"
        and context.executor.shared.plan.second
    ):
        yield Case(next(iter(context.baseline.questions), None), value=STICKY)
    for case in _with_state(context):
        yield replace(case, needs=sessions.obstacle(precondition, connection))


@define_try("new-connection", "New connection", "state", partial(_elsewhere, "new connection", False))
async def new_connection(trial: Trial) -> Verdict:
    """Sends the retry on a new HTTP connection. The call should go on."""
    return await _should_go_on(trial, "new connection", rules.STATE_NEEDS_CONNECTION, "on a new connection")


@define_try("second-instance", "Second instance", "state", partial(_elsewhere, "second instance", None))
async def second_instance(trial: Trial) -> Verdict:
    """Sends the retry to the `--second` URL, or on stdio to a second process. The call should go on."""
    if trial.case.value == STICKY:
        return not_judged(STICKY)
    if trial.context.connection.transport == "stdio":
        return await _should_go_on(trial, "second instance", rules.STATE_NEEDS_PROCESS, "to a second process")
    return await _should_go_on(trial, "second instance", rules.STATE_NEEDS_INSTANCE, "to the second instance")


def _last_state(context: Context) -> list[Case]:
    """Returns one case, for the last state. A restart takes long, and a second process shows most of it."""
    return list(_elsewhere("restart", None, context))[-1:] if context.executor.server.program else []


@define_try("restart", "After a restart", "state", _last_state, once=True)
async def restart(trial: Trial) -> Verdict:
    """Restarts a stdio server before the retry, and resets no file. The call should go on."""
    verdict = await _should_go_on(
        trial, "restart", rules.STATE_NEEDS_PROCESS, "after a restart of the server"
    )
    trial.executor.shared.forget_data()
    # Data in files has outlived the restart, so a reset may still bring some back.
    trial.executor.shared.is_fresh = False
    return verdict


async def _should_go_on(trial: Trial, precondition: Precondition, rule: Rule, where: str) -> Verdict:
    """Sends the retry elsewhere, and returns a fault of that rule if the call does not go on."""
    run = await trial.open()
    await trial.answer(run, _after(precondition))
    # A correct client may well do this, so a crash here is one on valid input.
    run.valid = True
    went_on = trial.baseline.went_on(run, trial.point)
    if went_on is not False:
        return Verdict("The call went on." if went_on else reaction(run.last), judged=bool(went_on))
    if not await _asks_there(trial, run, precondition):
        return not_judged(
            f"A new call with these arguments does not work {where} either, so its data differs."
        )
    sentence = f"{_about(trial)} was sent {where}, and the call did not go on. {reaction(trial.reply(run))}"
    return await trial.unless_used_up(Verdict(sentence, rule, round=trial.reply(run), of_server=True))


async def _asks_there(trial: Trial, run: Run, precondition: Precondition) -> bool:
    """Says whether a new call with that run's arguments gets a question where the run's answer was sent."""
    own = await trial.run(like=run, until=CALL)
    assert own.pending
    # The restart has happened, so the usual session is the new process.
    draft = own.pending if precondition == "restart" else _after(precondition)(own.pending)
    await trial.executor.send(own, draft, always)
    await trial.forget(own)
    return own.asked


@define_try("second-identity", "Second identity", "state", partial(_elsewhere, "second identity", False))
async def second_identity(trial: Trial) -> Verdict:
    """Has another user present the state. A refusal counts only if that user's own call works."""
    run = await trial.vary(_after("second identity"))
    if went_on := trial.baseline.went_on(run, trial.point):
        sentence = f"{_about(trial)} was sent with its state by another user, and {trial.tool} went on."
        severity = error_if(trial.baseline.confirmation)
        return Verdict(sentence, rules.STATE_ANY_USER, round=trial.reply(run), severity=severity)
    own = await trial.run(until=CALL)
    assert own.pending
    await trial.executor.send(own, _after("second identity")(own.pending), lambda point: point == trial.point)
    if own.pending is None:
        return not_judged(f"The second identity does not get this far by itself. {reaction(own.last)}")
    return Verdict(reaction(trial.reply(run)), judged=went_on is not None, round=trial.reply(run))
