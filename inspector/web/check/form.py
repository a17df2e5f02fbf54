"""The consent step of a check: what will run, how often, and where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from inspector.check.check import BUDGET, Plan, other_tool_for
from inspector.check.identity import second_identity
from inspector.client.session import Session
from inspector.client.transports.addresses import checked_url
from inspector.errors import InputError, InspectorError
from inspector.flags import with_flags
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Branch, Call, Server, new_id
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import Badge, branch_label, clip_json
from inspector.protocol.wire.headers import parse_lines
from inspector.protocol.wire.jsontext import as_object, dump
from inspector.secrets.marks import marks_in
from inspector.web.posted import draft_id

_MOST_RUNS = 1000


@dataclass(frozen=True)
class Subject:
    """What a Check button was pressed on."""

    call: Call
    server_id: str
    back: str
    recording: Branch | None = None

    @property
    def arguments(self) -> str:
        return clip_json(self.call.arguments, 300) if self.call.arguments else ""

    @property
    def good_run(self) -> str:
        return branch_label(self.recording) if self.recording else ""


class CheckForm:
    def __init__(self, subject: Subject, session: Session, saved: Sequence[Server]) -> None:
        self._subject, self._session = subject, session
        offered = catalog(session.connection)
        self._entry = offered.entry_for(subject.call)
        is_tool = subject.call.method == "tools/call"
        self.other_tool = other_tool_for(subject.call, offered) if is_tool else None
        self.stdio = bool(session.server.command)
        self.id, self.budget, self.second, self.calls_other = new_id(), str(BUDGET), "", True
        here = next((each.url for each in saved if each.id == session.server.id), "")
        # Saved servers with the same URL, each with its own headers or sign-in.
        self.twins = [each for each in saved if here and each.url == here and each.id != session.server.id]
        self.identity_header = self.identity_server = ""
        self.problems: dict[str, str | InspectorError] = {}

    @property
    def hint(self) -> tuple[Badge, str] | None:
        if self._subject.call.method != "tools/call":
            return None
        hints = as_object(self._entry.definition.get("annotations")) if self._entry else {}
        if hints.get("readOnlyHint") is True:
            return Badge("read-only", "ok"), "The tool says that it changes nothing."
        if hints.get("destructiveHint") is False:
            return Badge("not destructive", "ask"), "The tool says that it only adds. Each run may add more."
        if hints.get("destructiveHint") is True:
            return Badge("destructive", "bad"), "The tool says that it may delete or overwrite things."
        return Badge("destructive", "bad"), (
            "The tool gives no hint, so by the specification's default it may delete or overwrite things."
        )

    @property
    def expected_runs(self) -> int | None:
        """Only a recording that reached its end can tell."""
        recording = self._subject.recording
        if recording is None or outcome(recording.leaf).status != "complete":
            return None
        return Plan(self._subject.call, recording, other_tool=self.other_tool, budget=_MOST_RUNS).runs

    def read(self, posted: Mapping[str, str]) -> Plan | None:
        """None when something needs attention."""
        self.id, self.budget = draft_id(posted), posted.get("budget", "").strip()
        self.second = posted.get("second", "").strip()
        self.identity_header = posted.get("identity_header", "").strip()
        self.identity_server = posted.get("identity_server", "")
        # By name, so that a list that has changed meanwhile cannot put another tool in its place.
        self.calls_other = bool(self.other_tool and posted.get("other") == self.other_tool.name)
        budget = int(self.budget) if self.budget.isdecimal() and len(self.budget) < 9 else 0
        if not 1 <= budget <= _MOST_RUNS:
            self.problems["budget"] = f"The budget must be a whole number from 1 to {_MOST_RUNS:,}."
        if names := self._redacted():
            self.problems["all"] = (
                f"This was redacted: {', '.join(names)}. Replay it with those values, and check the replay."
            )
        plan = Plan(
            self._subject.call,
            self._subject.recording,
            other_tool=self.other_tool if self.calls_other else None,
            second=self._second_instance(),
            budget=budget,
            identity=self._second_identity(),
        )
        return None if self.problems else plan

    def _redacted(self) -> tuple[str, ...]:
        rounds = self._subject.recording.rounds if self._subject.recording else ()
        recorded = [[sent(each).call.params, sent(each).responses or None] for each in rounds]
        return marks_in(self._session.restore(dump(recorded)))

    def _second_identity(self) -> Server | None:
        twin = next((each for each in self.twins if each.id == self.identity_server), None)
        try:
            if self.identity_server and not twin:
                raise InputError("That server is no longer saved with this URL.")
            return second_identity(self._session.server, parse_lines([self.identity_header]), twin)
        except InputError as error:
            self.problems["identity"] = with_flags(error)
            return None

    def _second_instance(self) -> Server | None:
        if self.stdio or not self.second:
            return None
        try:
            checked_url(self.second)
        except InputError as error:
            self.problems["second"] = str(error)
        return self._session.server.at(self.second)
