"""Finds a saved server's project file, and keeps the two in agreement. Nothing here starts the server."""

import os
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from inspector.app.project import FILE_NAME, FILE_VARIABLE, Project, find_project
from inspector.app.project_writing import create_project
from inspector.errors import InputError, InspectorError
from inspector.limits import Limits
from inspector.protocol.model import BUILT_IN_MODES, LESSON_PREFIX, Server
from inspector.store import Store


class ProjectView(NamedTuple):
    """What a page says of a server's project."""

    project: Project
    # The file, or where it would be made.
    file: Path
    traces: Sequence[str] = ()
    # Why the file or its traces cannot be read.
    problem: InspectorError | None = None


def project_view(store: Store, server: Server | None) -> ProjectView | None:
    """Returns the view of the server's project, or None for a lesson's server, which can have none."""
    if not server or server.id.startswith(LESSON_PREFIX):
        return None
    try:
        project = project_of(store, server)
        return ProjectView(project, project.file or _folder_of(server) / FILE_NAME, project.trace_files())
    except InspectorError as error:
        return ProjectView(Project(), _folder_of(server) / FILE_NAME, problem=error)


def project_of(store: Store, server: Server) -> Project:
    """Reads the project file that names this server, or was made for it. Without one, `file` is None."""
    if server.id.startswith(LESSON_PREFIX):
        return Project()
    made_in = store.settings.get(f"project/{server.id}")
    project = find_project(Path(made_in or server.project or _folder_of(server)))
    is_its_own = str(project.folder) == made_in or server.id == _id_for(project) or _names(project, server)
    return project if project.file and is_its_own else Project()


async def project_to_write(
    store: Store, server: Server, limits: Limits, in_copy: bool
) -> tuple[Project, str]:
    """Returns the server's project, creating it if needed, and a sentence that says so if it did."""
    if (project := project_of(store, server)).file:
        return project, ""
    folder = _folder_of(server)
    if os.environ.get(FILE_VARIABLE):
        raise InputError(f"{FILE_VARIABLE} names no project of this server. Start the page without it.")
    if os.path.lexists(folder / FILE_NAME):
        raise InputError(f"Nothing was written, as {folder / FILE_NAME} is the project of another server.")
    project = create_project(folder, replace(server, copy=in_copy), limits)
    if server.id not in BUILT_IN_MODES:
        await store.settings.set(f"project/{server.id}", str(folder))
    return project, f"Made {project.file} for this server."


async def server_of(store: Store, project: Project) -> Server:
    """Returns the saved server of a project, which is added if there is none."""
    for saved in store.servers.all():
        was_made_for = store.settings.get(f"project/{saved.id}") == str(project.folder)
        if was_made_for or saved.id == _id_for(project) or _names(project, saved):
            return await synced_with_project(store, saved, project)
    return await _saved_from(store, project, store.servers.free_name(project.folder.name or "project"))


async def synced_with_project(store: Store, server: Server, project: Project) -> Server:
    """Updates a saved server from its project file, and returns it.

    A server that the user added keeps its command and its credentials. It takes from the file only the
    settings that the server form does not have.
    """
    if not project.file or server.id in BUILT_IN_MODES:
        return server
    if server.id == _id_for(project):
        is_current = store.settings.get(f"project-keys/{server.id}") == _digest(project.server)
        return server if is_current else await _saved_from(store, project, server.name)
    wanted = replace(
        server,
        project=str(project.folder),
        ignored_changes=project.server.ignored_changes,
        secret_variables=project.server.secret_variables,
    )
    return server if wanted == server else await store.servers.save(wanted)


def checks_in_copy(store: Store, server: Server, project: Project) -> bool:
    """Returns whether to use a scratch copy: the server, its project or its latest check asks for one."""
    is_wanted = server.copy or project.server.copy or store.settings.get(f"copy/{server.id}")
    return bool(server.program and is_wanted)


def as_tested(store: Store, server: Server, project: Project) -> Server:
    """Returns the server as the project's tests run it, with its scratch copy and the file's probe."""
    named = project.server
    if named.effects or named.effects_command:
        server = replace(server, effects=named.effects or "", effects_command=named.effects_command or "")
    return replace(server, copy=True) if checks_in_copy(store, server, project) else server


async def _saved_from(store: Store, project: Project, name: str) -> Server:
    """Saves the server that the project file describes, keeping the values supplied for its variables."""
    server = replace(project.server.server(store.servers, store.folder), id=_id_for(project), name=name)
    if earlier := store.servers.find(server.id):
        server = replace(server, supplied=earlier.supplied)
    server = await store.servers.save(server)
    await store.settings.set(f"project-keys/{server.id}", _digest(project.server))
    return server


def _names(project: Project, server: Server) -> bool:
    """Returns whether the project file names this server, by command and folder, or by URL or name."""
    named = project.server
    if named.command:
        return named.command == server.command and Path(named.cwd or "") == _folder_of(server)
    return bool(named.target) and named.target in (server.url, server.name)


def _folder_of(server: Server) -> Path:
    """Returns the folder that the server runs in. For a URL, it is the one where the page was started."""
    is_plain = server.program and "${" not in server.cwd
    return Path(os.path.abspath(os.path.expanduser(server.cwd if is_plain else "")))  # noqa: PTH100, PTH111


def _id_for(project: Project) -> str:
    return _digest(project.file)


def _digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:10]
