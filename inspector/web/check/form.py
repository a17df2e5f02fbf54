"""The form on which the user agrees to a check: it lists all that may be called, and holds the options."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import quote

from inspector.app.checking import (
    DataAccess,
    chosen_clients,
    earlier_calls,
    listed_subjects,
    plan_for,
    project_settings,
)
from inspector.app.project import Project
from inspector.app.scenarios import calls_of
from inspector.app.sources import load_sources
from inspector.check.clients import ChosenClients
from inspector.check.plan import BUDGET, Harm, Plan, Subject, harm_of
from inspector.client.profiles.files import ALL
from inspector.client.session import Session
from inspector.errors import InputError, InspectorError
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Branch, Conversation, Server, new_id
from inspector.protocol.reading import call_of, sent
from inspector.protocol.revisions import CALL_METHODS
from inspector.protocol.summary import Badge, branch_label, clip_json
from inspector.protocol.wire.headers import parse_lines
from inspector.protocol.wire.jsontext import dump, parse
from inspector.secrets.marks import marks_in
from inspector.store import Store
from inspector.store.reports import CheckOrigin
from inspector.web import urls
from inspector.web.posted import draft_id
from inspector.web.project.servers import checks_in_copy

_MOST_PROBES_OFFERED = 200
# These fields are remembered for each server.
_DATA_FIELDS = ("effects", "effects_command", "setup")
_OPTIONAL_FIELDS = ("second", "identity_header", "identity_server", "lifetime", "covered_by", "clients")
_HARMS: dict[Harm, tuple[Badge, str]] = {
    "read-only": (Badge("read-only", "ok"), "The server says that this tool changes nothing."),
    "additive": (
        Badge("not destructive", "ask"),
        "The server says that it only adds data. Each run may add more.",
    ),
    "destructive": (Badge("destructive", "bad"), "The server says that it may delete or overwrite things."),
    "unknown": (Badge("destructive", "bad"), "It gives no hint, so it may delete or overwrite things."),
}


@dataclass(frozen=True)
class CheckTarget:
    """What is to be checked, and the page to go back to. Without a subject, it is the whole server."""

    server_id: str
    back: str
    subject: Subject | None = None

    @classmethod
    def on_branch(cls, store: Store, branch: Branch) -> "CheckTarget":
        """Returns the target for checking a recorded branch, which then serves as the good run.

        If the branch is part of a scenario, the calls that it depends on are run first.
        """
        conversation = branch.conversation
        call = call_of(conversation, branch.rounds[0])
        if call.method not in CALL_METHODS:
            raise InputError("Only the call of a tool, a prompt or a resource can be checked.")
        scenario = next((found for found in store.scenarios.all() if conversation.id in found.calls), None)
        others = calls_of(store, scenario) if scenario else []
        calls = [conversation, *(other for other in others if other.id != conversation.id)]
        subject = Subject(call, branch, earlier_calls(branch, calls))
        return cls(branch.connection.server_id, urls.round(branch.leaf), subject)


class SubjectRow(NamedTuple):
    """A tool, prompt or resource that can be checked, with its checkbox."""

    name: str
    box: str
    ticked: bool
    # What a tool's hints say of the harm that it can do.
    hint: tuple[Badge, str] | None
    arguments: str
    good_run: str


class CheckForm:
    """The consent form of one check. It holds the defaults at first, and after `read` what was posted."""

    def __init__(self, target: CheckTarget, session: Session, store: Store, project: Project) -> None:
        self._session, self._store, self._offered = session, store, catalog(session.connection)
        self.project = project
        self._subjects = (
            [target.subject] if target.subject else listed_subjects(self._offered, "tool", (), {}, project)
        )
        self._ticked = self._subjects
        self.id, self.stdio, self.reads = new_id(), bool(session.server.command), True
        self.typed = {"command": "check", "budget": str(BUDGET), "seed": "0", "workers": "1"}
        self.typed |= dict.fromkeys(_OPTIONAL_FIELDS, "")
        self.typed |= {name: store.settings.get(self._setting(name)) for name in _DATA_FIELDS}
        self.typed |= _fields_from(project)
        self._defaults = self.typed
        self.in_copy = checks_in_copy(store, session.server, project)
        self.problems: dict[str, str | InspectorError] = {}
        # The form lists all that would be called if every box were ticked.
        widest = Plan(self._subjects, skipped_tools=frozenset(project.skipped_tools))
        self.readers = [entry.name for entry in widest.readers(self._offered)]
        others = widest.other_tools(self._subjects[0].call, self._offered)
        under_test = {subject.call.target for subject in self._subjects}
        self.other_tools = [tool.name for tool in others if tool.name not in under_test]
        self.earlier = [call.name for subject in self._subjects for call in subject.earlier]

    @property
    def rows(self) -> list[SubjectRow]:
        return [
            SubjectRow(
                subject.call.target,
                _box_of(subject),
                subject in self._ticked,
                _HARMS[harm_of(self._offered.entry_for(subject.call))]
                if subject.call.method == "tools/call"
                else None,
                clip_json(subject.call.arguments, 300) if subject.call.arguments else "",
                branch_label(subject.recording) if subject.recording else "",
            )
            for subject in self._subjects
        ]

    @property
    def readers_key(self) -> str:
        """Returns a digest of the read-only tools and resources that the form lists.

        Their checkbox posts it, so that consent does not extend to any that the server has added meanwhile.
        """
        return sha256(ascii(self.readers).encode()).hexdigest()[:12]

    @property
    def probes(self) -> list[str]:
        """Returns the names of the tools and resources to offer as a probe."""
        entries = (entry for entry in self._offered.entries if entry.kind in ("tool", "resource"))
        return [entry.name for entry in entries][:_MOST_PROBES_OFFERED]

    @property
    def same_url_servers(self) -> list[Server]:
        """Returns the other saved servers with the same URL, which can serve as a second identity."""
        saved, own_id = self._store.servers.all(), self._session.server.id
        url = next((server.url for server in saved if server.id == own_id), "")
        return [server for server in saved if url and server.url == url and server.id != own_id]

    def read(self, posted: Mapping[str, str]) -> tuple[Plan, ChosenClients] | None:
        """Reads the posted form, and returns the plan and the clients to run as.

        Returns None if a field needs attention, and `problems` then says which.
        """
        self.id, self.reads = draft_id(posted), "reads" in posted
        self.in_copy = bool(self._session.server.program) and "copy" in posted
        self.typed = typed = {name: posted.get(name, "").strip() for name in self.typed}
        self._ticked = [subject for subject in self._subjects if _box_of(subject) in posted]
        with self._beside("all"):
            self._refuse_unfit_calls(posted)
        command = "explore" if typed["command"] == "explore" else "check"
        settings = project_settings(self.project, self._store.servers, command=command, reads=self.reads)
        for name in ("budget", "seed", "data", "workers", "second", "identity", "lifetime", "covered_by"):
            # Each is added alone, so that a refusal is shown beside its field.
            with self._beside(name):
                plan_for(self._session, [], wider := replace(settings, **self._setting_from(name)))
                settings = wider
        with self._beside("clients"):
            names = [ALL] if typed["clients"] else self.project.client_names
            clients = chosen_clients(names, self._store.folder, self._session.server.profile)
        return None if self.problems else (plan_for(self._session, self._ticked, settings), clients)

    def tick_only(self, tool: str) -> None:
        """Unticks the other tools, if the server lists that one."""
        self._ticked = [subject for subject in self._subjects if subject.call.target == tool] or self._ticked

    def origin(self, of: str) -> CheckOrigin:
        """Returns the choices to store with the check, so that Check again can repeat it.

        A second identity's header is never stored.
        """
        fields = {name: text for name, text in self.typed.items() if text != self._defaults[name]}
        fields |= {"identity_header": ""} if self.typed["identity_header"] else {}
        fields |= {"reads": self.readers_key} if self.reads else {}
        fields |= {"copy": "on"} if self.in_copy else {}
        fields |= {_box_of(subject): "on" for subject in self._ticked}
        left_out = [_box_of(subject) for subject in self._subjects if subject not in self._ticked]
        return CheckOrigin(of, fields, left_out)

    def read_again(
        self, origin: CheckOrigin, check_id: str, only: str = ""
    ) -> tuple[Plan, ChosenClients] | None:
        """Reads the choices of an earlier check, for all its tools or `only` one.

        Returns None if the user's consent to that check does not cover this one.
        """
        boxes = {subject.call.target: _box_of(subject) for subject in self._subjects}
        known = {*origin.fields, *origin.left_out}
        added = {} if only or origin.of else {name: box for name, box in boxes.items() if box not in known}
        ticked = [
            box for name, box in boxes.items() if (name == only if only else box not in origin.left_out)
        ]
        fields = {name: text for name, text in origin.fields.items() if not name.startswith("call.")}
        fields |= {"copy": "on"} if self.project.server.copy else {}
        agreed = self.read(self.typed | fields | dict.fromkeys(ticked, "on") | {"draft": check_id})
        if added:
            self.problems["all"] = f"Since the last check, the server has added: {', '.join(added)}."
        if "identity_header" in origin.fields:
            self.problems["identity"] = "The header of the last check was not stored. Give it again."
        return None if self.problems else agreed

    async def remember(self) -> None:
        """Stores the fields about the server's data, as the defaults for its next check."""
        for name in set(_DATA_FIELDS) - _fields_from(self.project).keys():
            await self._store.settings.set(self._setting(name), self.typed[name])
        if not self._session.server.copy:
            await self._store.settings.set(self._setting("copy"), "on" if self.in_copy else "")

    def _setting(self, name: str) -> str:
        return f"{name}/{self._session.server.id}"

    @contextmanager
    def _beside(self, field: str) -> Iterator[None]:
        """Catches an InputError in the block, and keeps it to be shown beside this field."""
        try:
            yield
        except InputError as error:
            self.problems[field] = error

    def _refuse_unfit_calls(self, posted: Mapping[str, str]) -> None:
        """Raises InputError if nothing is ticked, the consent is outdated or a value is redacted."""
        if not self._ticked:
            raise InputError("Tick what is to be checked.")
        if self.reads and posted["reads"] != self.readers_key:
            raise InputError(
                "The server's read-only tools or resources have changed. Review the list, and start again."
            )
        recordings = [subject.recording for subject in self._ticked if subject.recording]
        rounds = [round for recording in recordings for round in recording.rounds]
        recorded = [[sent(round).call.params, sent(round).responses or None] for round in rounds]
        if names := marks_in(self._session.restore(dump(recorded))):
            advice = "Replay it with those values, and check the replay."
            raise InputError(f"This was redacted: {', '.join(names)}. {advice}")

    def _setting_from(self, field: str) -> dict[str, Any]:
        """Returns the members of `CheckSettings` that a field sets. An empty field sets none."""
        typed = self.typed
        match field:
            case "data":
                return {"data": DataAccess(*(typed[name] for name in _DATA_FIELDS))}
            case "identity":
                other = next(
                    (server for server in self.same_url_servers if server.id == typed["identity_server"]),
                    None,
                )
                if typed["identity_server"] and not other:
                    raise InputError("That server is no longer saved with this URL.")
                if not (other or typed["identity_header"]):
                    return {}
                return {"identity_headers": parse_lines([typed["identity_header"]]), "identity_server": other}
            case _ if not typed[field]:
                return {}
            case "second":
                return {"second": typed[field]}
            case "covered_by":
                return {"covered_by": self._traces(typed[field])}
            case _:
                return {field: parse(typed[field])}

    def _traces(self, name: str) -> list[Conversation]:
        if name.partition(":")[0] == "-":
            raise InputError("Name a file, a folder or a conversation.")
        sources = load_sources([name], lambda: nullcontext(self._store))
        return [conversation for source in sources for conversation in source.conversations]


def _fields_from(project: Project) -> dict[str, str]:
    """Returns the values that the project file gives to the form's fields."""
    said = {
        "budget": project.budget,
        "seed": project.seed,
        "workers": project.workers,
        "lifetime": project.lifetime,
        "setup": project.setup or None,
    }
    if project.server.effects or project.server.effects_command:
        said |= {
            "effects": project.server.effects or "",
            "effects_command": project.server.effects_command or "",
        }
    return {name: str(value) for name, value in said.items() if value is not None}


def _box_of(subject: Subject) -> str:
    """Returns the name of the subject's checkbox, URL-quoted as a browser would change some characters."""
    return "call." + quote(subject.call.target, errors="surrogatepass")
