"""The tries that come from another kind of client: other capabilities, another revision, a bad request."""

from collections.abc import Iterator
from dataclasses import replace

from inspector.check.baseline import Baseline
from inspector.check.report import Compatibility
from inspector.check.runs import AT_URL, Run, quoted, was_turned_away
from inspector.check.tries.consent import done_unasked
from inspector.check.tries.state import STICKY
from inspector.check.tries.trial import Case, Context, Trial, Verdict, define_try, not_judged, reaction
from inspector.client.connecting import ConnectError
from inspector.errors import UnreachableError
from inspector.lint import tries as rules
from inspector.lint.rule import Rule
from inspector.protocol.capabilities import SWITCHES, declares, declaring, needed_by
from inspector.protocol.drafts import with_edit
from inspector.protocol.model import (
    Branch,
    CapabilitiesEdit,
    Connection,
    Edit,
    HeadersEdit,
    RawEdit,
    RevisionEdit,
)
from inspector.protocol.negotiation import last_status
from inspector.protocol.reading import call_of, outcome
from inspector.protocol.rejection import crashed, refused
from inspector.protocol.revisions import LEGACY, META_REVISION, MISSING_CAPABILITY, MODERN, REVISIONS
from inspector.protocol.summary import clip, reply_text
from inspector.protocol.tasks import SWITCH as TASKS
from inspector.protocol.wire.jsontext import dump

_TABLE_REVISIONS = REVISIONS[:3]
_ASK_WITH_ROUNDS = (
    "Return input_required with inputRequests there, as that revision forbids requests of the server's own."
)


def without(connection: Connection, *switches: str) -> CapabilitiesEdit:
    """Returns the edit for a client that declares all that this one does, except these capabilities."""
    declared = {switch for switch in SWITCHES if declares(connection.capabilities, switch)}
    return CapabilitiesEdit(declaring(declared - set(switches)))


def _needed_capabilities(context: Context) -> Iterator[Case]:
    """Yields a case for each capability that the good run's questions need."""
    needed = set[str]()
    for round in context.baseline.yes.rounds.values():
        needed.update(switch for ask in outcome(round).asks for switch in needed_by(ask))
        if outcome(round).task and declares(context.connection.capabilities, TASKS):
            needed.add(TASKS)
    for switch in sorted(needed):
        # A client with no forms usually has no elicitation at all.
        unneeded = {"elicitation.url"} - needed if switch == "elicitation.form" else set()
        yield Case(None, f"without {switch}", without(context.connection, switch, *unneeded))


@define_try("capability", "Capability withheld", "consent", _needed_capabilities)
async def capability(trial: Trial) -> Verdict:
    """Calls as a client that lacks what the tool asks with. Lint judges what it then asks."""
    run = await trial.run(edits=[trial.case.value])
    if unasked := done_unasked(trial, run, f"A client {trial.case.detail}"):
        return unasked
    code = outcome(run.last).error.get("code")
    if trial.context.connection.revision not in LEGACY and code not in (None, MISSING_CAPABILITY):
        sentence = (
            f"A client {trial.case.detail} called {trial.tool}, and got {quoted(run.last)}, not error -32021."
        )
        return Verdict(sentence, rules.CAPABILITY_ERROR_WRONG)
    return Verdict(reaction(run.last))


def _other_revisions(context: Context) -> Iterator[Case]:
    """Yields a case for each other revision, and notes in the report how the good run's own went."""
    context.report.compatibility.setdefault(
        context.connection.revision, compatibility(context.baseline.yes.branch, context.baseline.yes.branch)
    )
    return (Case(None, revision) for revision in _TABLE_REVISIONS if revision != context.connection.revision)


@define_try("revision", "Other revision", "clients", _other_revisions, judges_crashes=True)
async def revision(trial: Trial) -> Verdict:
    """Makes the call on another revision of the protocol."""
    name, report, shared = trial.case.detail, trial.context.report, trial.executor.shared
    remedy = _ASK_WITH_ROUNDS if name == MODERN else ""
    try:
        if name in shared.refused_revisions:
            raise shared.refused_revisions[name]
        run = await trial.run(edits=[RevisionEdit(name)])
    except UnreachableError as error:
        frames = error.frames if isinstance(error, ConnectError) else ()
        said = clip(error.received if isinstance(error, ConnectError) else str(error), 200)
        if not any(frame.sender == "server" and not frame.stderr for frame in frames):
            return not_judged(f"The connection failed. {said}")
        shared.refused_revisions[name], report.compatibility[name] = error, "fails"
        sentence = f"The server does not connect on {name}: {said}"
        return Verdict(
            sentence,
            rules.REVISION_FAILS,
            place=name,
            remedy=remedy and "Serve that revision too.",
            of_server=True,
        )
    got = outcome(run.last)
    is_unfinished = got.waiting and run.stop != AT_URL and (name == MODERN or got.by_reply)
    if is_unfinished or was_turned_away(run.last) or got.failure not in (None, "closed"):
        return not_judged(f"The run could not be finished. {reaction(run.last)}")
    kind = report.compatibility[name] = compatibility(
        run.branch, trial.baseline.yes.branch, _ends_otherwise(trial.baseline, run)
    )
    if unasked := done_unasked(trial, run, f"A client on {name}"):
        report.compatibility[name] = "no questions"
        return unasked
    if kind == "bridged" and shared.plan.second and STICKY not in report.remarks:
        report.remarks.append(STICKY)
    if kind == "fails":
        sentence = f"A client on {name} called {trial.tool}, and got {quoted(run.last)}."
        return Verdict(sentence, rules.REVISION_FAILS, place="call", remedy=remedy)
    return Verdict(f"{kind.capitalize()}. {reaction(run.last)}")


def _ends_otherwise(baseline: Baseline, run: Run) -> bool:
    """Says whether a tool that asks ended this run in other words than it does after a yes."""
    return baseline.yes.asked and not baseline.ends_alike(run, loosely=True)


def compatibility(branch: Branch, good: Branch, ends_otherwise: bool = False) -> Compatibility:
    """Says how a call went for its client. `ends_otherwise` says that its result is not that of a yes."""
    got = outcome(branch.leaf)
    asked = any(outcome(round).asks or outcome(round).waiting for round in branch.rounds)
    finished = got.status == "complete" and not got.tool_failed
    if asked and (finished or any(ask.kind == "url" for ask in got.asks)):
        if any(outcome(round).by_reply for round in branch.rounds):
            return "bridged"
        return "fails" if branch.connection.revision in LEGACY else "native"
    ours, theirs = (reply_text(compared.leaf)[:2000] for compared in (branch, good))
    names_a_revision = any(name in ours and name not in theirs for name in REVISIONS)
    if (names_a_revision and not crashed(branch.leaf)) or (finished and ends_otherwise):
        return "guidance"
    return "no questions" if finished else "fails"


def _foreign_origin(context: Context) -> Iterator[Case]:
    if context.connection.transport != "stdio":
        yield Case(value=HeadersEdit({"Origin": "https://another-site.invalid"}))


def _wrong_header(context: Context) -> Iterator[Case]:
    if context.connection.transport != "stdio" and context.connection.revision not in LEGACY:
        yield Case(value=HeadersEdit({"Mcp-Name": "mrtr-another-name"}))


def _no_meta(context: Context) -> Iterator[Case]:
    connection, branch = context.connection, context.baseline.yes.branch
    if connection.revision not in LEGACY:
        call = call_of(branch.conversation, branch.rounds[0])
        # On stdio nothing else names the revision, and a server may rightly take it for a legacy request.
        meta = {"_meta": {META_REVISION: connection.revision}} if connection.transport == "stdio" else {}
        message = {
            "jsonrpc": "2.0",
            "id": "mrtr-meta-missing",
            "method": call.method,
            "params": call.params | meta,
        }
        yield Case(value=RawEdit(dump(message)))


@define_try("header-mismatch", "Wrong header", "requests", _wrong_header, once=True, judges_crashes=True)
async def header_mismatch(trial: Trial) -> Verdict:
    """Sends an `Mcp-Name` header that disagrees with the body. The server must refuse it."""
    return await _bad_request(
        trial, rules.HEADER_MISMATCH_ACCEPTED, "whose Mcp-Name header disagrees with its body"
    )


@define_try("meta-missing", "No _meta", "requests", _no_meta, once=True, judges_crashes=True)
async def meta_missing(trial: Trial) -> Verdict:
    """Sends a request without the `_meta` that it needs. The server must refuse it."""
    return await _bad_request(
        trial, rules.META_MISSING_ACCEPTED, "without the _meta that this revision requires"
    )


@define_try("foreign-origin", "Foreign origin", "requests", _foreign_origin, once=True, judges_crashes=True)
async def foreign_origin(trial: Trial) -> Verdict:
    """Sends a request with another site's `Origin`. The server must refuse it."""
    return await _bad_request(trial, rules.FOREIGN_ORIGIN_ACCEPTED, "from a web page of another site")


async def _bad_request(trial: Trial, rule: Rule, which: str) -> Verdict:
    """Any refusal is right here, even a bare status such as 403."""
    edit: Edit = trial.case.value
    reply = trial.reply(await trial.vary(lambda draft: with_edit(draft, edit)))
    got, status = outcome(reply), last_status(reply.frames)
    if got.status in ("complete", "input_required") and not got.tool_failed:
        return Verdict(f"The server served a request {which}.", rule, of_server=True)
    if crashed(reply) and not was_turned_away(reply):
        return Verdict(f"The server crashed on a request {which}: {quoted(reply)}.", rule, of_server=True)
    refusal = Verdict(f"The server refused with HTTP {status}." if status >= 400 else reaction(reply))
    return replace(refusal, judged=not was_turned_away(reply) and (status >= 400 or refused(reply)))
