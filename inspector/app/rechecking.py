"""Looks again for the bugs that a trace holds, with the try and the judge that found them."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.answers.source import AnswerSource
from inspector.app.checking import Check, plan_for, project_settings
from inspector.app.project import FILE_NAME, Project
from inspector.app.reports import fault_lines
from inspector.app.workspace import Workspace
from inspector.check.plan import BUDGET, Subject
from inspector.check.report import EVERY_PATH, GOOD_RUN, REPEAT, Fault, Report
from inspector.check.tries import TRIES
from inspector.client.changes.probes import named_probe
from inspector.errors import UnreachableError
from inspector.lines import plain
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Branch, Call, Conversation, RecordedFault, Server
from inspector.protocol.reading import call_of
from inspector.protocol.wire.jsontext import as_object
from inspector.replay.verdicts import Stop, judge
from inspector.store.reports import CheckOrigin

_ALWAYS_MADE = (GOOD_RUN, REPEAT, EVERY_PATH)


async def look_again(
    workspace: Workspace,
    server: Server,
    branch: Branch,
    faults: Sequence[RecordedFault],
    given: AnswerSource,
    setup: str,
    project: Project,
) -> Stop:
    """Checks the tool on the server's own data, and says whether those bugs are still there."""
    session = await workspace.connect(server)
    offered, fault = catalog(session.connection), faults[0]
    subject = _subject_of(branch, fault, given)
    helpers = [offered.find("tool", name) for found in faults for name in found.helpers]
    if subject.call.method == "tools/call" and not offered.find("tool", subject.call.target):
        return Stop("blocked", f"The server lists no tool “{subject.call.target}”, so nothing was tested.")
    if unknown := [found.try_name for found in faults if found.try_name not in (*TRIES, *_ALWAYS_MADE)]:
        return Stop("blocked", f"This inspector has no try “{unknown[0]}”. Upgrade it.")
    searches = {EVERY_PATH for found in faults if found.seed is not None}
    answers = AnswerSource(given.given, examples=True)
    helping = (Subject(tool.call({}), only_helps=True) for tool in dict.fromkeys(helpers) if tool)
    settings = project_settings(project, workspace.store.servers)
    plan = replace(
        plan_for(session, [subject, *helping], replace(settings, answers=answers, workers=1)),
        budget=BUDGET,
        seed=fault.seed or 0,
        probe=named_probe(server.effects, server.effects_command, offered),
        setup=setup,
        tries=frozenset({*(found.try_name for found in faults), *searches}),
        skipped_tries=frozenset(),
    )
    if not plan.lifetime and any(found.try_name == "state-expired" for found in faults):
        return Stop("blocked", f"The bug could not be looked for. Set state-lifetime in {FILE_NAME}.")
    check = Check(workspace, server, plan)
    await check.run()
    report = check.redacted().reports[0]
    if report.unreachable:
        raise UnreachableError(report.obstacle)
    stop = _judged(report, branch, faults, project)
    if not workspace.store.reports.check(check.id):
        return stop
    verdict = judge(branch, None, stop).verdict
    await workspace.store.reports.save_origin(
        check.id, CheckOrigin(status=verdict.status, sentence=stop.reason)
    )
    return replace(stop, check_id=check.id)


def _judged(report: Report, branch: Branch, faults: Sequence[RecordedFault], project: Project) -> Stop:
    """Returns the verdict of the new check: the bug is still there, is gone, or could not be looked for."""
    if again := [found for found in report.faults if any(_is_the_same(found, old) for old in faults)]:
        lines = (line for found in again for line in fault_lines(report, found))
        if all(found.accepted for found in again):
            return Stop("accepted", f"The finding is still there, and is accepted.\n{plain(lines)}")
        return Stop("found", f"The bug is still there.\n{plain(lines)}")
    if reason := next(
        filter(None, (_why_untested(report, branch.conversation, found) for found in faults)), ""
    ):
        return Stop("blocked", f"The bug could not be looked for. {reason}")
    needless = "".join(
        f" You can remove its acceptance, {found.id}, from {project.name}."
        for found in faults
        if found.id in project.accepted
    )
    return Stop("mended", f"The bug is gone: {'; '.join(found.title for found in faults)}.{needless}")


def _subject_of(branch: Branch, fault: RecordedFault, given: AnswerSource) -> Subject:
    """Returns what to check again, with the arguments that the user gave and the good run's answers.

    Other values are found anew.
    """
    runs = branch.conversation
    good = runs.branch(runs.round(fault.good_run)) if fault.good_run else None
    call = given.call(call_of(runs, (good or branch).rounds[0]))
    if call.method == "resources/read":
        return Subject(call, good)
    kept = {name: value for name, value in as_object(call.arguments).items() if name in fault.given}
    return Subject(Call(call.method, call.params | {"arguments": kept}), good, finds_arguments=True)


def _is_the_same(found: Fault, old: RecordedFault) -> bool:
    """Says whether a fault is the recorded one.

    It goes by the rule, as a fix that did not work may have renamed the question, which changes the id.
    """
    is_alike = found.finding.rule == old.finding.rule and found.id not in old.siblings
    return is_alike and found.finding.severity != "info"


def _why_untested(report: Report, runs: Conversation, fault: RecordedFault) -> str:
    """Says why the absence of a finding means nothing. It is empty if the try was made and judged."""
    if not (report.had_good_run and report.finished) or report.obstacle:
        return report.obstacle or report.shortfall
    if fault.try_name in _ALWAYS_MADE:
        return "" if report.complete or fault.seed is None else " ".join(report.notes)
    if not report.asked:
        return report.shortfall
    leaves = (runs.path(runs.round(leaf)) for leaf in fault.leaves)
    if any(round.changes for rounds in leaves for round in rounds) and not report.saw_changes:
        return "It showed in the server's data, and no change is seen there now. Watch it as the check did."
    results = [result for result in report.results if result.name == fault.try_name]
    # A mend may well leave nothing to try, as when the tool no longer has readable state.
    unjudged = [result.sentence for result in results if not result.judged]
    return unjudged[0] if unjudged and len(unjudged) == len(results) else ""
