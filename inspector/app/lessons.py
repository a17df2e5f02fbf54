"""Starts a server from a lesson, and runs a lesson in the four cells of the compatibility table."""

from dataclasses import dataclass, replace
from pathlib import Path

from inspector.answers.source import AnswerSource
from inspector.app.workspace import Workspace
from inspector.check.report import Compatibility
from inspector.check.tries.clients import compatibility
from inspector.client.session import Session
from inspector.errors import InputError
from inspector.files.disk import make_folder_for
from inspector.lessons.copies import Copy, Lesson
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Branch, Call, Draft, Server
from inspector.protocol.revisions import LEGACY, MODERN
from inspector.protocol.wire.jsontext import as_object
from inspector.schema.examples import valid_example


@dataclass(frozen=True)
class Cell:
    """One cell of the compatibility table: what a client got on one revision, with a session or without."""

    revision: str
    stateful: bool
    result: Compatibility
    branch: Branch


def write_server(name: str, lesson: Lesson) -> None:
    """Writes a lesson's code to a new file. It never overwrites one."""
    make_folder_for(name)
    try:
        with Path(name).open("x", encoding="utf-8") as file:
            file.write(lesson.code)
    except FileExistsError as error:
        raise InputError(f"{name} exists already, and is left as it is. Give another name.") from error
    except OSError as error:
        raise InputError(f"{name} cannot be written: {error.strerror}.") from error


async def saved_server(workspace: Workspace, copy: Copy) -> Server:
    """Saves a lesson's server if need be, and returns it. All that works on a server then works on it."""
    servers, server = workspace.store.servers, copy.server
    saved = servers.find(server.id) or replace(server, name=servers.free_name(server.name), command=())
    wanted = replace(saved, command=server.command, cwd=server.cwd)
    wanted = replace(wanted, changes=True) if copy.lesson.has_data else wanted
    return saved if saved == wanted else await servers.save(wanted)


def first_call(session: Session, lesson: Lesson, tool: str = "") -> Call:
    """Returns a call of that tool, or else of the first. Arguments that the lesson does not give are
    examples.
    """
    offered = catalog(session.connection)
    if not (tools := offered.of_kind("tool")):
        raise InputError("The server started, and lists no tool to call.")
    entry = offered.find("tool", tool) or tools[0]
    examples = as_object(valid_example(entry.schema, only_required=True))
    return entry.call({name: lesson.arguments.get(name, value) for name, value in examples.items()})


async def run_cells(workspace: Workspace, copy: Copy, call: Call) -> list[Cell]:
    """Runs a call with example answers on both revisions, over stdio for a session and over HTTP for none."""
    cells = list[Cell]()
    async with copy.over_http() as url:
        for revision in (MODERN, LEGACY[0]):
            for way in (replace(copy.server, id=""), Server("", url)):
                name = f"{copy.server.name}, {revision}, {'stateful' if way.command else 'stateless'}"
                server, answers = replace(way, name=name, protocol=revision), AnswerSource(examples=True)
                try:
                    last = (await workspace.run(server, Draft(call), answers)).last
                finally:
                    await workspace.sessions.drop(server)
                branch = workspace.store.conversations.branch(last.conversation_id, last.id)
                result = compatibility(branch, cells[0].branch if cells else branch)
                cells.append(Cell(revision, bool(way.command), result, branch))
    return cells
