"""Decides which branches of a check's runs are replayed as recorded, and which stand for a bug.

A run that shows a bug is never compared with its recording, as that would pass while the bug is there.
"""

from collections.abc import Iterable
from dataclasses import replace

from inspector.protocol.model import Branch, Conversation, RecordedFault
from inspector.protocol.summary import branches_in_order


def is_only_findings(conversation: Conversation) -> bool:
    """Says whether a conversation holds only bugs and their good run, like one finding's export."""
    own = {leaf for fault in conversation.faults for leaf in (*fault.leaves, *fault.repeats, fault.good_run)}
    return bool(own) and all(leaf.id in own for leaf in conversation.leaves())


def tested_faults(conversation: Conversation) -> list[RecordedFault]:
    """Returns the bugs that fail a replay. A warning does so only where it was exported by itself."""
    with_warnings = is_only_findings(conversation)
    return [fault for fault in conversation.faults if with_warnings or fault.finding.severity == "error"]


def faults_of(branch: Branch) -> list[RecordedFault]:
    """Returns the bugs that this branch stands for."""
    return [fault for fault in tested_faults(branch.conversation) if fault.leaves[0] == branch.leaf.id]


def branches_to_replay(conversation: Conversation) -> list[Branch]:
    """Returns the branches that show no bug, and then one branch for each bug.

    The bugs come last, because looking for one may use up the server's data.
    """
    branches = branches_in_order(conversation)
    if not conversation.faults:
        return branches
    standing = {fault.leaves[0] for fault in tested_faults(conversation)}
    if is_only_findings(conversation):
        return [branch for branch in branches if branch.leaf.id in standing]
    faulty = {leaf for fault in conversation.faults for leaf in (*fault.leaves, *fault.repeats)}
    sound = [branch for branch in branches if branch.leaf.id not in faulty]
    return sound + [branch for branch in branches if branch.leaf.id in standing]


def with_faults_of(part: Conversation, whole: Conversation, chosen: Iterable[str]) -> Conversation:
    """Adds to a part of a conversation the bugs that the chosen rounds show, with all their calls."""
    chosen = set(chosen)
    faults = [
        fault for fault in whole.faults if chosen & {fault.finding.round_id, *fault.leaves, *fault.repeats}
    ]
    needed = {leaf for fault in faults for leaf in (*fault.leaves, fault.good_run) if leaf}
    kept = {*part.rounds, *(round for leaf in needed for round in whole.path(whole.round(leaf)))}
    rounds = tuple(round for round in whole.rounds if round in kept)
    ids, used = {round.id for round in rounds}, {round.connection_id for round in rounds}
    return replace(
        part,
        rounds=rounds,
        connections=tuple(connection for connection in whole.connections if connection.id in used),
        faults=tuple(
            replace(fault, repeats=tuple(leaf for leaf in fault.repeats if leaf in ids)) for fault in faults
        ),
    )
