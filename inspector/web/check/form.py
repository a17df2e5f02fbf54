"""The consent step of a check: what will run, how often, and where."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from inspector.app.check_plans import CheckSettings, Subject, plans_for
from inspector.check.plan import BUDGET, Harm, Plan, harm_of, other_tool_for
from inspector.client.session import Session
from inspector.errors import InputError, InspectorError
from inspector.flags import with_flags
from inspector.protocol.catalog import catalog
from inspector.protocol.model import new_id
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import Badge, branch_label, clip_json
from inspector.protocol.wire.headers import parse_lines
from inspector.protocol.wire.jsontext import Json, dump, parse
from inspector.secrets.marks import marks_in
from inspector.store import Store
from inspector.web.check.data import DataFields
from inspector.web.posted import draft_id

_MOST_RUNS = 1000


_HARMS: dict[Harm, tuple[Badge, str]] = {
    "read-only": (Badge("read-only", "ok"), "The tool says that it changes nothing."),
    "additive": (Badge("not destructive", "ask"), "The tool says that it only adds. Each run may add more."),
    "destructive": (Badge("destructive", "bad"), "The tool says that it may delete or overwrite things."),
    "unknown": (
        Badge("destructive", "bad"),
        "The tool gives no hint, so by the specification's default it may delete or overwrite things.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Pressed(Subject):
    """What a Check or Explore button was pressed on."""

    server_id: str
    back: str

    @property
    def arguments(self) -> str:
        return clip_json(self.call.arguments, 300) if self.call.arguments else ""

    @property
    def good_run(self) -> str:
        return branch_label(self.recording) if self.recording else ""

    def hint(self, session: Session) -> tuple[Badge, str] | None:
        entry = catalog(session.connection).entry_for(self.call)
        return _HARMS[harm_of(entry)] if self.call.method == "tools/call" else None

    def redacted(self, session: Session) -> tuple[str, ...]:
        rounds = self.recording.rounds if self.recording else ()
        recorded = [[sent(each).call.params, sent(each).responses or None] for each in rounds]
        return marks_in(session.restore(dump(recorded)))


class CheckForm:
    """The choices for one check, as drawn and as posted."""

    def __init__(self, subject: Pressed, session: Session, store: Store) -> None:
        saved, self.data = store.servers.all(), DataFields(store.settings, session)
        self._subject, self._session = subject, session
        offered = catalog(session.connection)
        self.hint = subject.hint(session)
        self.other_tool = other_tool_for(subject.call, offered)
        self.stdio = bool(session.server.command)
        self.id, self.budget, self.second, self.calls_other = new_id(), str(BUDGET), "", True
        here = next((each.url for each in saved if each.id == session.server.id), "")
        # Saved servers with the same URL, each with its own headers or sign-in.
        self.twins = [each for each in saved if here and each.url == here and each.id != session.server.id]
        self.identity_header = self.identity_server = self.lifetime = ""
        self.problems: dict[str, str | InspectorError] = {}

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
        self.lifetime = posted.get("lifetime", "").strip()
        self.identity_header = posted.get("identity_header", "").strip()
        self.identity_server = posted.get("identity_server", "")
        # By name, so that a list that has changed meanwhile cannot put another tool in its place.
        self.calls_other = bool(self.other_tool and posted.get("other") == self.other_tool.name)
        budget = int(self.budget) if self.budget.isdecimal() and len(self.budget) < 9 else 0
        if not 1 <= budget <= _MOST_RUNS:
            self.problems["budget"] = f"The budget must be a whole number from 1 to {_MOST_RUNS:,}."
        if names := self._subject.redacted(self._session):
            self.problems["all"] = (
                f"This was redacted: {', '.join(names)}. Replay it with those values, and check the replay."
            )
        settings = CheckSettings(budget=budget, calls_other_tool=self.calls_other)
        parts: dict[str, Callable[[CheckSettings], CheckSettings]] = {
            "second": self._with_second_instance,
            "identity": self._with_identity,
            "lifetime": self._with_lifetime,
            "data": lambda others: replace(others, data=self.data.read(posted)),
        }
        for name, setting in parts.items():
            try:
                # Each is tried alone, so that a refusal is shown beside its field.
                plans_for(self._session, [], setting(CheckSettings()))
                settings = setting(settings)
            except InputError as error:
                self.problems[name] = with_flags(error)
        return None if self.problems else plans_for(self._session, [self._subject], settings)[0]

    def _with_identity(self, settings: CheckSettings) -> CheckSettings:
        twin = next((each for each in self.twins if each.id == self.identity_server), None)
        if self.identity_server and not twin:
            raise InputError("That server is no longer saved with this URL.")
        return replace(settings, identity_headers=parse_lines([self.identity_header]), identity_server=twin)

    def _with_lifetime(self, settings: CheckSettings) -> CheckSettings:
        typed: Json = parse(self.lifetime) if self.lifetime else None
        return replace(settings, lifetime=typed)

    def _with_second_instance(self, settings: CheckSettings) -> CheckSettings:
        return replace(settings, second=None if self.stdio else self.second or None)
