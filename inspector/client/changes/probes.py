"""Reads a server's data through the server itself, or through a command that the user gave.

A reader is a read-only tool or a resource. A lookup is a reader that takes an id and shows one record.
"""

from dataclasses import replace
from difflib import get_close_matches

from inspector.client.changes.readings import Comparer, described, differences
from inspector.client.session import Session
from inspector.client.user_commands import read_command, waiting_for
from inspector.errors import InputError, UnreachableError
from inspector.limits import Limits
from inspector.protocol.catalog import Catalog, Entry
from inspector.protocol.model import Call, DataChange, Round
from inspector.protocol.model.changes import WatcherKind
from inspector.protocol.reading import Outcome, outcome_of
from inspector.protocol.summary import clip, result_text
from inspector.protocol.wire.jsontext import ABSENT, Json, as_list, as_object, as_text, parse

# A reader that nobody named is not worth a longer wait, as it is read after every round.
_READER_SECONDS = 5.0
_MOST_REREADINGS = 12


def is_read_only(tool: Entry | None) -> bool:
    """Says whether the tool declares that it changes nothing."""
    return tool is not None and as_object(tool.definition.get("annotations")).get("readOnlyHint") is True


def readers_of(offered: Catalog) -> list[Entry]:
    """Gives all that may be called to read the server's data: its read-only tools, and its resources."""
    tools = [tool for tool in offered.of_kind("tool") if is_read_only(tool)]
    return [*tools, *offered.of_kind("resource"), *offered.of_kind("template")]


def plain_readers(offered: Catalog) -> list[Call]:
    """Gives the calls of those readers that need no arguments."""
    plain = (reader for reader in readers_of(offered) if reader.kind != "template")
    return [reader.call({}) for reader in plain if not reader.schema.get("required")]


def named_probe(effects: str, command: str, offered: Catalog) -> "Probe | None":
    """Gives the probe that the user has named: a tool or a resource, or else a command."""
    if effects and command:
        raise InputError("Name one probe for effects: a tool or a resource, or else a command.")
    if not effects:
        return Probe(command, named=True) if command else None
    if not (tool := offered.find("tool", effects)):
        if "://" in effects or offered.find("resource", effects):
            return Probe(Entry("resource", effects, {}).call(ABSENT), named=True)
        close = get_close_matches(effects, [entry.name for entry in offered.of_kind("tool")], 1)
        hint = f" Did you mean “{close[0]}”?" if close else ""
        raise InputError(
            f"The probe has to be a tool or a resource. The server lists no tool “{effects}”.{hint}"
        )
    if needed := [str(name) for name in as_list(tool.schema.get("required"))]:
        raise InputError(
            f"The probe “{tool.name}” needs a value for {', '.join(needed)}, and a made-up one would read "
            "nothing. Name a tool that takes no arguments or use a command, or name no probe."
        )
    return Probe(tool.call({}), named=True)


async def read(session: Session, call: Call) -> Json:
    """Gives what a reader answers. It is ABSENT if the reader fails, asks something or is slow."""
    got = outcome_of(await session.ask(call, _reader_limits(session)))
    return data_in(got) if got.status == "complete" and not got.tool_failed else ABSENT


def _reader_limits(session: Session) -> Limits:
    return replace(session.limits, request_seconds=min(session.limits.request_seconds, _READER_SECONDS))


def data_in(got: Outcome) -> Json:
    """Gives a reply's data: JSON where it holds any, and else its text."""
    return _parsed_if_json(_content(got))


def _content(got: Outcome) -> Json:
    """Gives a reply's structured data, or else its text, which may be JSON."""
    structured = got.result.get("structuredContent")
    # SDKs wrap a value that is no object, and that value may be JSON text in turn.
    if isinstance(structured, dict) and list(structured) == ["result"]:
        structured = structured["result"]
    if isinstance(structured, dict | list):
        return structured
    return as_text(structured) or result_text(got.result) or as_text(got.error.get("message"))


class Probe:
    """One thing that is read after each round: a tool, a resource, or the output of a command."""

    def __init__(self, source: Call | str, named: bool = False, lookup: str = "") -> None:
        """Takes the call or the command line that reads the data. `lookup` is the name of a lookup."""
        self.source = source
        # The user chose it, so it has to work.
        self.named = named
        # A command may hold a secret, so reports do not quote it.
        self.name = lookup or (source.target if isinstance(source, Call) else "your effects command")
        self.kind: WatcherKind = "probe" if named else "lookup" if lookup else "reader"
        self.note = ""
        self._comparer = Comparer(self.kind, self.name)
        self._last: Json = ABSENT
        # The latest reading as it came, and the data in it.
        self._raw: Json = ABSENT
        self._data: Json = ABSENT
        self._works = True
        self._rereadings = 0
        # A lookup that has been aimed at another record, and has not read it yet.
        self.is_stale = False
        self._is_aimed = True

    async def begin(self, session: Session) -> None:
        """Reads the data that the next changes are measured from."""
        is_used, self.is_stale = self._works and self._is_aimed, False
        self._last = await self._read(session, must_work=self._last is ABSENT) if is_used else ABSENT

    def aim(self, call: Call | None) -> None:
        """Sets the call with which a lookup reads its record. With None, it reads nothing until it is aimed
        again.
        """
        self.is_stale |= call is not None and (call != self.source or not self._is_aimed)
        self.source, self._is_aimed = call or self.source, call is not None

    async def learn_noise(self, session: Session) -> None:
        """Learns what has changed by itself since `begin`. Nothing may have been called meanwhile."""
        before = self._last
        await self.begin(session)
        self._comparer.learn(before, rested := self._last)
        await self.begin(session)
        if noise := self._comparer.changes(rested, self._last):
            self._works = False
            if self.named:
                raise InputError(
                    f"The probe reads something new each time, so it cannot show effects: "
                    f"{described(noise)}. Have it give JSON, or leave that part out."
                )

    async def changes(self, session: Session, round: Round) -> list[DataChange]:
        if not (self._works and self._is_aimed):
            return []
        before, self._last = self._last, await self._read(session)
        if ABSENT in (before, self._last):
            return []
        found = list(differences(before, self._last))
        if not self._comparer.changes_in(found):
            return []
        # What the round has added may hold something new that changes by itself.
        if self._rereadings < _MOST_REREADINGS:
            self._rereadings += 1
            self._comparer.learn(self._last, await self._read(session))
        return self._comparer.changes_in(found)

    async def _read(self, session: Session, must_work: bool = False) -> Json:
        """Reads the data. If nothing has changed it returns the same object, which saves parsing and
        comparing.
        """
        if (raw := await self._fetch(session, must_work)) != self._raw:
            self._raw, self._data = raw, _parsed_if_json(raw)
        return self._data

    async def _fetch(self, session: Session, must_work: bool) -> Json:
        """Calls the reader or runs the command. An error is a reading too, as a round may delete what is
        read.
        """
        if isinstance(self.source, str):
            seconds = session.limits.request_seconds
            return await read_command(self.source, seconds, session.masker, session.commands_folder)
        if not self.named:
            got = outcome_of(await session.ask(self.source, _reader_limits(session)))
            if got.failure == "timeout":
                self._works, self.note = (
                    False,
                    f"“{clip(self.name, 80)}” is too slow to be watched for changes.",
                )
            return ABSENT if got.lost or got.waiting else _content(got)
        with waiting_for(f"the probe “{clip(self.name, 80)}”", session.limits.request_seconds):
            got, named = outcome_of(await session.ask(self.source)), f"The probe “{clip(self.name, 80)}”"
        if got.lost:
            raise UnreachableError(f"{named} got no reply. {got.problem}")
        if got.waiting or got.task:
            raise InputError(f"{named} asks a question or starts a task. Name one that answers at once.")
        if must_work and (got.status != "complete" or got.tool_failed):
            said = result_text(got.result) or as_text(got.error.get("message")) or got.problem
            raise InputError(f"{named} failed: {clip(said, 300)}")
        return _content(got)


def _parsed_if_json(content: Json) -> Json:
    value = parse(content) if isinstance(content, str) else content
    return value if isinstance(value, dict | list) else content
