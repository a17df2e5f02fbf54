"""Adds the table of clients to a check's report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from inspector.app.workspace import Workspace
from inspector.check.clients.running import ClientRuns
from inspector.check.report import Report
from inspector.check.stored import save_report
from inspector.client.profiles.files import ALL, Profiles
from inspector.client.recording import Watcher
from inspector.errors import InputError
from inspector.protocol.model import Profile, Server


@dataclass(frozen=True)
class ChosenClients:
    """The clients of a table."""

    profiles: Sequence[Profile] = ()
    # Only a failure in one of these is an error.
    named: frozenset[str] = frozenset()

    @property
    def most_runs(self) -> int:
        """Of each call."""
        return len(self.profiles) + 1


def chosen_clients(names: Sequence[str], data_folder: Path | None) -> ChosenClients:
    """`all` stands for every profile, and names none."""
    known = Profiles(data_folder)
    named = frozenset(known.named(name).name for name in names if name != ALL)
    return ChosenClients(known.several(names), named)


def refuse_if_acting(profile: Profile | None, chosen: ChosenClients) -> None:
    if profile and chosen.profiles:
        raise InputError(
            f"The table of clients needs a good run of the inspector's own, not one as {profile.title}. "
            "Act as no client."
        )


async def add_clients(
    workspace: Workspace,
    server: Server,
    report: Report,
    chosen: ChosenClients,
    setup: str = "",
    watcher: Watcher | None = None,
) -> None:
    """`setup` is the command that resets the server's data before each run."""
    if not chosen.profiles:
        return
    runs = ClientRuns(workspace.store, await workspace.connect(server), report, setup, watcher)
    cells = await runs.cells(chosen.profiles)
    report.clients = [replace(cell, named=cell.name in chosen.named) for cell in cells]
    if workspace.store.conversations.exists(report.conversation_id):
        await save_report(workspace.store, report)
