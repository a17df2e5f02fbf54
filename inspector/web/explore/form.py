"""The consent step of an exploration: what will run, how often, and what is watched."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from inspector.app.exploring import MOST_WORKERS, ExploreSettings, exploration_plans
from inspector.app.sources import load_sources
from inspector.client.session import Session
from inspector.errors import InputError, InspectorError
from inspector.explore.walking import BUDGET, Plan
from inspector.protocol.model import Conversation, new_id
from inspector.store import Store
from inspector.web.check.data import DataFields
from inspector.web.check.form import Pressed
from inspector.web.posted import draft_id

_RANGES = {"budget": range(1, 10_001), "seed": range(10**8), "workers": range(1, MOST_WORKERS + 1)}


class ExploreForm:
    """The choices for one exploration, as drawn and as posted."""

    def __init__(self, subject: Pressed, session: Session, store: Store) -> None:
        self._subject, self._session, self._store = subject, session, store
        self.id, self.hint = new_id(), subject.hint(session)
        self.data = DataFields(store.settings, session)
        self.typed = {"budget": str(BUDGET), "seed": "0", "workers": "1", "covered_by": ""}
        self.problems: dict[str, str | InspectorError] = {}

    def read(self, posted: Mapping[str, str]) -> Plan | None:
        """None when something needs attention."""
        self.id, self.typed = draft_id(posted), {name: posted.get(name, "").strip() for name in self.typed}
        if names := self._subject.redacted(self._session):
            advice = "Replay it with those values, and explore the replay."
            self.problems["all"] = f"This was redacted: {', '.join(names)}. {advice}"
        settings = ExploreSettings(budget=self._number("budget"), seed=self._number("seed"))
        with self._beside("data"):
            settings = replace(settings, data=self.data.read(posted))
            exploration_plans(self._session, [], settings)
        with self._beside("workers"):
            settings = replace(settings, workers=self._number("workers"))
        with self._beside("covered_by"):
            settings = replace(settings, covered_by=self._traces())
        return None if self.problems else exploration_plans(self._session, [self._subject], settings)[0]

    @contextmanager
    def _beside(self, field: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems[field] = str(error)

    def _number(self, name: str) -> int:
        text, allowed = self.typed[name], _RANGES[name]
        if text.isdecimal() and len(text) < 10 and int(text) in allowed:
            return int(text)
        self.problems[name] = f"Give a whole number from {allowed[0]} to {allowed[-1]:,}."
        return allowed[0]

    def _traces(self) -> list[Conversation] | None:
        if not (name := self.typed["covered_by"]):
            return None
        if name.partition(":")[0] == "-":
            raise InputError("Name a file, a folder or a conversation.")
        sources = load_sources([name], lambda: nullcontext(self._store))
        return [each for source in sources for each in source.conversations]
