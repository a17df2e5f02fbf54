"""Finds the arguments that get a tool to its questions, among the values that the server itself shows.

A “reader” is a read-only tool or a resource. Its reply is split into rows, and the rows' members form
columns. An argument takes its value from the column whose name is most like its own.
"""

import asyncio
import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice, product, zip_longest
from typing import NamedTuple, TypeAlias

from inspector.answers.varying.shapes import is_distinctive, is_time, may_vary
from inspector.answers.varying.wording import without_varying
from inspector.check.moves import other_plain_values
from inspector.check.report import Origin
from inspector.client.changes.probes import read
from inspector.client.session import Session
from inspector.protocol.catalog import Entry
from inspector.protocol.model import Call
from inspector.protocol.summary import clip_json
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    as_object,
    as_text,
    dump,
    is_number,
    parse,
    spelled,
)
from inspector.schema.examples import example_at, valid_example
from inspector.schema.shapes import Node
from inspector.schema.validation import problems

_MOST_RESOURCES = 12
_CALLS_PER_READER = 3
_READING_PASSES = 5
# Some tools ask only before they touch many things.
_MANY_ITEMS = 5
_MOST_ROWS = 500
_LONGEST_VALUE = 300
_COLUMNS_PER_FIELD = 12
_MOST_ACTIONS = 30
_MOST_COMBINATIONS = 100
# The member under which a column's row has the arguments that it was listed with.
_PARENT = "\0parent"
# So many words at the start of a line may be a name. Later ones count if they are marked, or look like an id.
_PLAIN_WORDS = 3
# A listed value whose name is less like the argument's than this comes after a made-up one.
_FAIR_LIKENESS = 0.45
# What a later row costs, beside the likeness of a name. So several rows come before another column.
_ROW_COST = 0.06
_TEXT_WORD = re.compile(r""""([^"\n]+)"|`([^`\n]+)`|([^\s,;|"`()\[\]{}<>=]+)""")


class Row(NamedTuple):
    """One record that the server has shown, such as an item of a list."""

    # The tool or resource that showed it, and where in its reply.
    source: str
    table: str
    members: JsonObject
    # The arguments of the call that showed it. They say where the record belongs.
    asked_with: JsonObject

    @property
    def name(self) -> tuple[str, str, str]:
        """Returns what tells this row from the others: its source, its table and its first member."""
        return self.source, self.table, spelled(next(iter(self.members.values())))


# A source, a table and the name of a member.
Column: TypeAlias = tuple[str, str, str]


@dataclass(frozen=True)
class Arguments:
    """The arguments of one call, with the columns and rows that the listed ones came from."""

    values: JsonObject
    columns: Mapping[str, Column] = field(default_factory=dict)
    rows: Sequence[JsonObject] = ()
    # How well the names of those columns fit, on average.
    likeness: float = 0

    @property
    def key(self) -> str:
        return dump(self.values)

    @property
    def key_with_rows(self) -> str:
        """Returns a key that changes when the values' rows do, as when a record gets another status."""
        return dump([self.values, list(self.rows)])


def rows_in(data: Json, source: str, inherited: JsonObject, table: str = "") -> Iterator[Row]:
    """Finds the records in the reply to a call with the `inherited` arguments."""
    if isinstance(data, str):
        yield from _rows_in_text(data, source, inherited, table)
    elif isinstance(data, list):
        for item in data[:_MOST_ROWS]:
            row = item if isinstance(item, dict | list) else {table.rpartition("/")[2]: item}
            yield from rows_in(row, source, inherited, table)
    elif isinstance(data, dict):
        own = {name: value for name, value in data.items() if _is_value(value)}
        if own:
            yield Row(source, table, own, inherited)
        # A record's name may be its key, as in {"acct_1": {...}}.
        is_keyed = all(map(may_vary, data)) or (
            len(data) > 1 and all(isinstance(value, dict) for value in data.values())
        )
        for name, value in islice(data.items(), _MOST_ROWS):
            if is_keyed:
                yield from rows_in({"": name} | as_object(value), source, inherited, table)
            elif isinstance(value, dict | list) or (isinstance(value, str) and "\n" in value):
                yield from rows_in(value, source, inherited, f"{table}/{name}")


def _rows_in_text(text: str, source: str, inherited: JsonObject, table: str) -> Iterator[Row]:
    """Finds the records in a reply that is text. It may hold JSON, or else each line is a record.

    In a line, a word is named by the label before it, or else by its position.
    """
    start, end = min(text.find(mark) % (len(text) + 1) for mark in "[{"), max(map(text.rfind, "]}"))
    if isinstance(embedded := parse(text[start : end + 1]), dict | list):
        yield from rows_in(embedded, source, inherited, table)
        return
    for line in text.splitlines()[:_MOST_ROWS]:
        if isinstance(record := parse(line), dict | list):
            yield from rows_in(record, source, inherited, table)
            continue
        members, label, place = dict[str, Json](), "", 0
        for found in islice(_TEXT_WORD.finditer(line), 40):
            word = found[1] or found[2] or found[3].strip(".:!?*#'“”„")
            if not any(character.isalnum() for character in word):
                continue
            if place < _PLAIN_WORDS or found[1] or found[2] or label or may_vary(word):
                members.setdefault(label or f"#{place}", word)
                place += 1
            elif word.isalpha():
                # It is no value, but may tell this kind of record from others.
                members[f"~{word}"] = True
            label = word if found[0].endswith(":") or line[found.end() : found.end() + 1] == "=" else ""
        if members:
            yield Row(source, table, members, inherited)


def _is_value(value: Json) -> bool:
    """Says whether a member could be an argument: a number, a boolean or a short line of text."""
    if isinstance(value, str):
        return 0 < len(value) <= _LONGEST_VALUE and "\n" not in value
    return isinstance(value, bool) or is_number(value)


class Listings:
    """All the records that the server has shown, by its readers and in replies to the calls under test."""

    def __init__(self) -> None:
        # The calls of readers that have worked.
        self.calls: list[Call] = []
        # Those of them that take no listed value.
        self.whole_lists: list[Call] = []
        self._lookups: dict[str, tuple[ArgumentFinder, Arguments]] = {}
        # Every value that each column has had.
        self._listed: dict[Column, set[str]] = {}
        self.replied: list[Row] = []
        # What the readers showed when they were last read.
        self.latest: list[Row] = []

    async def discover(self, session: Session, readers: Sequence[Entry]) -> None:
        """Calls each reader. One that needs arguments is called again when likelier ones have turned up."""
        resources = [reader for reader in readers if reader.kind == "resource"]
        finders = [
            ArgumentFinder(reader, {}) for reader in readers if reader not in resources[_MOST_RESOURCES:]
        ]
        readings: dict[str, Json] = {}
        for number in range(_READING_PASSES):
            planned = {
                dump((call := finder.entry.call(found.values)).params): (finder, found, call)
                for finder in finders
                for found in finder.readings(self.latest if number else None)
            }
            new = {key: call for key, (_, _, call) in planned.items() if key not in readings}
            if number and not new:
                break
            readings |= zip(new, await asyncio.gather(*(read(session, c) for c in new.values())), strict=True)
            self._keep([(*planned[key], readings[key]) for key in planned if readings[key] is not ABSENT])

    def _keep(self, made: Sequence[tuple["ArgumentFinder", Arguments, Call, Json]]) -> None:
        """Stores the readers' calls that worked, and their rows. Calls that show the same count once."""
        self.calls, self.whole_lists, self.latest, self._lookups = [], [], [], {}
        shown = set[tuple[str, str]]()
        for finder, found, call, data in made:
            if (key := (call.target, dump(data))) in shown:
                continue
            shown.add(key)
            self.calls.append(call)
            self.latest += (rows := list(rows_in(data, call.target, as_object(call.arguments))))
            if found.columns:
                self._lookups.setdefault(finder.entry.name, (finder, found))
            else:
                # Only so many can be watched, so those with several rows come first.
                self.whole_lists.insert(len(self.whole_lists) * (len(rows) < 2 or bool(call.arguments)), call)
        self._listed = _values_by_column(self.latest)

    @property
    def lookups(self) -> dict[str, Call]:
        """Returns a working call of each reader that takes a listed value, such as `get_order`."""
        return {name: finder.entry.call(found.values) for name, (finder, found) in self._lookups.items()}

    def lookups_about(self, values: Sequence[Json]) -> dict[str, Call]:
        """Returns the calls that look up one of these values, by the reader's name."""
        return {
            name: finder.entry.call(found.values | shared)
            for name, (finder, found) in self._lookups.items()
            if (shared := self.shared_value(finder, found, values))
        }

    def shared_value(self, finder: "ArgumentFinder", used: Arguments, values: Sequence[Json]) -> JsonObject:
        """Returns `{argument: value}` for the first of the values that a tool can take, or `{}`.

        A tool can take a value that has the form of one in `used`, or is listed in the same column.
        """
        kinds = {name: without_varying(spelled(used.values[name])) for name in reversed(list(used.columns))}
        for text in map(spelled, values):
            for name, kind in kinds.items():
                has_own_form = "#" in kind and bool(kind.strip("#")) and without_varying(text) == kind
                if has_own_form or text in self._listed.get(used.columns[name], ()):
                    return {name: finder.converted(name, text)}
        return {}

    async def rows(self, session: Session, sources: Container[str] | None = None) -> list[Row]:
        """Reads the lists again, or only those of these sources, and returns their rows.

        Rows from the replies of the tools under test come after them, the newest first.
        """
        calls = [call for call in self.calls if sources is None or call.target in sources]
        readings = await asyncio.gather(*(read(session, call) for call in calls))
        self.latest = [row for row in self.latest if sources is not None and row.source not in sources]
        for call, reading in zip(calls, readings, strict=True):
            self.latest += rows_in(reading, call.target, as_object(call.arguments))
        # A reader that is under test has replied with older versions of the same rows.
        current = {row.name for row in self.latest}
        replies = (row for row in reversed(self.replied[-_MOST_ROWS:]) if row.name not in current)
        rows = [*self.latest, *replies]
        for column, values in _values_by_column(rows).items():
            self._listed.setdefault(column, set()).update(values)
        return rows

    def from_lists(self, found: Arguments, widest: bool = False) -> Arguments:
        """Returns the arguments, each credited to the column that lists the most values of its kind.

        Usually only a value from a tool's reply moves, as a list can be read again and a reply cannot. With
        `widest`, any value does: an order's id moves from the list of payments to the list of orders.
        """
        readers = set[str]() if widest else {call.target for call in self.calls}
        if all(source in readers for source, _, _ in found.columns.values()):
            return found
        live = _columns(self.latest)
        columns, rows = dict(found.columns), list(found.rows)
        for at, (name, column) in enumerate(found.columns.items()):
            value = spelled(found.rows[at].get(column[2]))
            homes = [other for other in live if value in self._listed.get(other, ())]
            if not is_distinctive(value):
                homes = [home for home in homes if _likeness(name, "", home) >= _FAIR_LIKENESS]
            if column[0] not in readers and homes:
                # The list with the most such values is their own. Others only refer to some of them.
                columns[name] = home = max(homes, key=lambda home: (len(self._listed[home]), len(live[home])))
                rows[at] = next((row for row in live[home] if spelled(row[home[2]]) == value), rows[at])
        return replace(found, columns=columns, rows=rows)

    def another_like(self, value: Json) -> Json:
        """Returns another listed value from a column that holds this one, or ABSENT."""
        for (_, _, name), rows in _columns(self.latest).items():
            listed = [row[name] for row in rows]
            if value in listed and len(set(map(dump, listed))) == len(listed) > 1:
                return listed[(listed.index(value) + 1) % len(listed)]
        return ABSENT

    def texts_for(self, name: str) -> list[str]:
        """Returns up to two listed values for a form's field, if a column has a name much like its own."""
        columns = _columns(self.latest)
        best = max(columns, key=lambda column: _likeness(name, "", column), default=None)
        if best is None or _likeness(name, "", best) < 2 * _FAIR_LIKENESS:
            return []
        return [value for row in columns[best][:2] if isinstance(value := row[best[2]], str)]


class ArgumentFinder:
    """Proposes arguments for one tool, the likeliest first. The arguments that were given never change."""

    def __init__(self, entry: Entry, given: JsonObject) -> None:
        self.entry, self._given = entry, given
        form = Node.top(entry.schema).shapes[0]
        self._fields = {name: node for name, node in form.properties.items() if name not in given}
        self._required = [name for name in form.required if name in self._fields]
        self._example = as_object(valid_example(entry.schema, only_required=True))

    @property
    def open_fields(self) -> list[str]:
        """Returns the required arguments that may need a value from the server's data."""
        return [name for name in self._required if _takes_listed(self._fields[name])]

    @property
    def has_actions(self) -> bool:
        """Says whether a choice among the arguments may select what the tool does."""
        return len(self._actions()) > 1

    def readings(self, rows: Sequence[Row] | None) -> list[Arguments]:
        """Returns a reader's likeliest arguments. Without `rows`, only those that take no listed value."""
        if self.open_fields and rows is None:
            return []
        others = [row for row in rows or () if row.source != self.entry.name] if self.open_fields else []
        found = (
            arguments
            for arguments in self.candidates(others)
            # Optional arguments tend to be filters, which would hide rows.
            if all(
                name in self._required or not _takes_listed(self._fields[name]) for name in arguments.values
            )
        )
        return list(islice(found, _CALLS_PER_READER))

    def candidates(self, rows: Sequence[Row]) -> Iterator[Arguments]:
        """Yields valid arguments, the likeliest first. Each value of a choice such as `action` has a turn."""
        columns = _columns([row for row in rows if row.source != self.entry.name or self.has_actions])
        optional = [name for name in self._fields if name not in self._required]
        fitting = [name for name in optional if self._best_likeness(name, columns) >= _FAIR_LIKENESS]
        # An optional field with no default may be what one of the actions needs.
        unset = [name for name in optional if self._fields[name].keyword("default") in (ABSENT, None)]
        unset = [name for name in unset if _takes_listed(self._fields[name])]
        field_sets = dict.fromkeys(
            tuple(dict.fromkeys((*self._required, *more)))
            for more in ((), [n for n in fitting if n in unset], unset)
        )
        streams = [
            self._with_fields(names, action, columns)
            # With many optional fields, an action rarely works without some of them.
            for names in (list(field_sets) if len(self._actions()) == 1 else list(field_sets)[::-1][-2:])
            for action in self._actions()
        ]
        if len(field_sets) > 2 and len(self._actions()) > 1:
            streams += [
                self._with_fields(list(field_sets)[-1], action, columns) for action in self._actions()
            ]
        if lists := [name for name in self._required if isinstance(self._example.get(name), list)]:
            many = {
                name: (self._example[name] or [""])[:1] * _MANY_ITEMS
                for name in lists
                if name in self.open_fields
            }
            streams.append(self._with_fields(self._required, many, columns))
        seen = set[str]()
        for turn in zip_longest(*streams):
            for found in turn:
                if found and found.key not in seen and self._is_valid(found.values):
                    seen.add(found.key)
                    yield found

    def successors(self, used: Arguments, rows: Sequence[Row]) -> Iterator[Arguments]:
        """Yields other arguments from the same columns as ones that worked, the most similar rows first."""
        columns = _columns(rows)
        if not all(column in columns for column in used.columns.values()):
            return
        if not used.columns:
            yield from self._numbered(used)
            return
        alike = {
            column: sorted(columns[column], key=lambda row: -_shared_categories(row, used.rows))
            for column in used.columns.values()
        }
        for index in range(max(map(len, alike.values()))):
            found = self._from_rows(used.values, used.columns, alike, index)
            if self._is_valid(found.values):
                yield found

    def combinations(self, used: Arguments, rows: Sequence[Row]) -> Iterator[Arguments]:
        """Yields arguments from the columns of ones that worked, with those rows in every combination."""
        columns = _columns(rows)
        most_rows = round(_MOST_COMBINATIONS ** (1 / len(used.columns)))
        choices = (columns.get(column, [])[:most_rows] for column in used.columns.values())
        for records in product(*choices):
            listed = {
                name: self.converted(name, record[column[2]])
                for (name, column), record in zip(used.columns.items(), records, strict=True)
            }
            if self._is_valid(values := used.values | listed):
                yield Arguments(values, used.columns, records)

    def with_other_made_up(self, used: Arguments) -> Arguments:
        """Returns the same arguments, with another valid value for each one that was made up."""
        values = dict(used.values)
        for name in (name for name in used.values if name in self._fields and name not in used.columns):
            node = self._fields[name]
            choices = [choice.value for choice in node.shapes[0].choices if choice.value != values[name]]
            others = other_plain_values(values[name]) if _takes_listed(node) else choices
            values[name] = next((o for o in others if self._is_valid(values | {name: o})), values[name])
        return replace(used, values=values)

    def of_other_kinds(self, used: Arguments, rows: Sequence[Row]) -> Iterator[Arguments]:
        """Returns arguments like ones that worked, for one record of each kind that the same list has."""
        columns = _columns(rows)
        if not all(column in columns for column in used.columns.values()):
            return
        records = columns[next(iter(used.columns.values()))]
        categories, seen = _category_members(records), set[tuple[str, str]]()
        names = {name for record in records for name in record}
        for index, record in enumerate((*used.rows[:1], *records), -len(used.rows[:1])):
            # A number counts only as zero or not, as an optional fee or a discount does.
            own = {
                (name, dump(bool(value) if is_number(value) else value))
                for name, value in record.items()
                if name in categories or is_number(value)
            }
            own |= {(name, "null") for name in names - record.keys()}
            if (
                index >= 0
                and not own <= seen
                and self._is_valid(
                    (found := self._from_rows(used.values, used.columns, columns, index)).values
                )
            ):
                yield found
            seen |= own

    def converted(self, name: str, value: Json) -> Json:
        """Returns a listed value as the type of that argument, or ABSENT if it cannot be one."""
        return _converted(value, self._fields[name])

    def origins(self, found: Arguments) -> list[Origin]:
        """Says where each argument's value came from, for the report."""

        def source(name: str) -> str:
            if name in found.columns:
                return f"from {found.columns[name][0]}"
            return "given" if name in self._given else "made up"

        return [Origin(name, clip_json(value, 80), source(name)) for name, value in found.values.items()]

    def _numbered(self, used: Arguments) -> Iterator[Arguments]:
        """Yields the arguments with a number added to each made-up text.

        A made-up name may work only once, as when a tool creates something of that name.
        """
        texts = [name for name in used.values if name in self._fields and _takes_listed(self._fields[name])]
        texts = [name for name in texts if isinstance(used.values[name], str)]
        for number in range(2, _MOST_ROWS) if texts else ():
            fresh = {name: re.sub(r"\d*(?=@|$)", str(number), used.values[name], count=1) for name in texts}
            valid = {name: text for name, text in fresh.items() if self._is_valid(used.values | {name: text})}
            if not valid:
                return
            yield replace(used, values=used.values | valid)

    def _actions(self) -> list[JsonObject]:
        """Returns each value of the argument that may select an action, as `{name: value}`.

        That is the argument with the most choices. A required one comes before an optional one.
        """
        counts = {name: len(node.shapes[0].choices) for name, node in self._fields.items()}
        for name in sorted(counts, key=lambda name: (name not in self._required, -counts[name])):
            if len(choices := self._fields[name].shapes[0].choices) > 1:
                usual = [] if name in self._required else [dict[str, Json]()]
                return usual + [{name: choice.value} for choice in choices[:_MOST_ACTIONS]]
        return [{}]

    def _with_fields(
        self, names: Sequence[str], action: JsonObject, columns: Mapping[Column, list[JsonObject]]
    ) -> Iterator[Arguments]:
        """Yields arguments for these fields from each column and row, the likeliest first."""
        made_up = {name: self._example.get(name, example_at(self._fields[name])) for name in names}
        base = made_up | action | self._given
        options = {name: self._options(name, columns) for name in names if _takes_listed(self._fields[name])}
        start = (0,) * (len(options) + 1)
        queue, queued = [(0.0, start)], {start}
        while queue:
            _, state = heapq.heappop(queue)
            *ranks, index = state
            chosen = {name: options[name][rank][1] for name, rank in zip(options, ranks, strict=True)}
            listed = {name: column for name, column in chosen.items() if column}
            likeness = -sum(options[name][rank][0] for name, rank in zip(options, ranks, strict=True))
            yield replace(
                self._from_rows(base, listed, columns, index), likeness=likeness / max(len(ranks), 1)
            )
            limits = [*map(len, options.values()), max((len(columns[c]) for c in listed.values()), default=0)]
            for at, limit in enumerate(limits):
                following = (*state[:at], state[at] + 1, *state[at + 1 :])
                if following[at] < limit and following not in queued:
                    queued.add(following)
                    costs = (options[name][rank][0] for name, rank in zip(options, following, strict=False))
                    heapq.heappush(queue, (sum(costs) + following[-1] * _ROW_COST, following))

    def _options(
        self, name: str, columns: Mapping[Column, list[JsonObject]]
    ) -> list[tuple[float, Column | None]]:
        """Returns each column that a field may take its value from, with its cost, the cheapest first.

        None stands for a made-up value.
        """
        node = self._fields[name]
        scored: list[tuple[float, Column | None]] = [
            (-self._score(name, column, rows), column)
            for column, rows in columns.items()
            if _converted(rows[0][column[2]], node) is not ABSENT
        ]
        best: list[tuple[float, Column | None]] = []
        offered = set[str]()
        for cost, column in sorted(scored, key=lambda option: option[0]):
            values = {dump(row[column[2]]) for row in columns[column]} if column else set()
            # Several replies may list the same things.
            if len(best) < _COLUMNS_PER_FIELD and not values <= offered:
                best.append((cost, column))
                offered |= values
        return sorted([(-_FAIR_LIKENESS, None), *best], key=lambda option: option[0])

    def _best_likeness(self, name: str, columns: Mapping[Column, list[JsonObject]]) -> float:
        """Returns the score of the column that suits this field best."""
        return -self._options(name, columns)[0][0] - 0.001 if _takes_listed(self._fields[name]) else 0

    def _score(self, name: str, column: Column, rows: Sequence[JsonObject]) -> float:
        """Scores how likely a column holds the values for an argument, by its name and its contents."""
        values = [dump(row[column[2]]) for row in rows]
        # What names a record is another in each row, and tends to come first.
        names_rows = 0.1 * (len(set(values)) == len(values)) + 0.1 * (next(iter(rows[0])) == column[2])
        description = as_text(self._fields[name].keyword("description"))
        is_cited = 0.3 * (column[0] in f"{description} {self.entry.description}")
        is_id = 0.1 * may_vary(values[0].strip('"')) * isinstance(rows[0][column[2]], str)
        is_prose = 0.3 * (values[0].count(" ") > 4)
        is_count = 0.6 * (values[0].strip('"').isdigit() and len(values[0]) < 6 and len(rows) < 4)
        hints = names_rows + is_id + is_cited * bool(names_rows) + 0.1 * (len(rows) > 1) - is_prose - is_count
        return _likeness(name, self.entry.name, column) + hints

    def _from_rows(
        self,
        base: JsonObject,
        listed: Mapping[str, Column],
        columns: Mapping[Column, list[JsonObject]],
        index: int,
    ) -> Arguments:
        """Returns `base` with each listed field filled in from its column's row at that index.

        Fields from one table share a row, but two fields from one column get different values.
        """
        values, rows, taken = dict(base), list[JsonObject](), Counter[Column]()
        for name, column in listed.items():
            count = len(base[name]) if isinstance(base.get(name), list) else 1
            first, records = index + taken[column], columns[column]
            own = [records[(first + at) % len(records)] for at in range(min(max(count, 1), len(records)))]
            taken[column] += len(own)
            found = [_converted(row[column[2]], self._fields[name]) for row in own]
            values[name] = [item for items in found for item in items or ()] if own[1:] else found[0]
            rows.append(own[0])
        # A row that was listed for a parent, such as a table of one database, goes only with that parent.
        for row in sorted(rows, key=lambda row: len(row.get(_PARENT, ()))):
            parents = as_object(row.get(_PARENT)).items()
            own_names = {name for name, other in zip(listed, rows, strict=True) if other is row}
            values |= {name: value for name, value in parents if name in listed.keys() - own_names}
        return Arguments(values, listed, rows)

    def _is_valid(self, values: JsonObject) -> bool:
        """Says whether arguments fit the schema. Those that the user gave may break it on purpose."""
        if ABSENT in values.values():
            return False
        found = problems(self.entry.schema, values)
        return not any(
            not problem.unchecked and not set(problem.path[:1]) & self._given.keys() for problem in found
        )


class ArgumentHistory:
    """Which arguments have got a tool to one of its first questions, and which have not."""

    def __init__(self) -> None:
        # The last arguments that worked. Their successors are looked for among rows like theirs.
        self.latest: Arguments | None = None
        # The keys of all that have worked, in order.
        self.keys: list[str] = []
        self._in_hits = set[tuple[int, str, str]]()
        self._in_misses = Counter[tuple[int, str, str]]()

    def note(self, arguments: Arguments, has_worked: bool) -> None:
        if not has_worked:
            self._in_misses.update(_features(arguments))
        elif arguments.columns:
            self.latest = arguments
            self.keys += [] if arguments.key in self.keys else [arguments.key]
            self._in_hits |= _features(arguments)

    def doubt(self, arguments: Arguments) -> int:
        """Returns how often rows like these have failed, going by a member that no working row has had."""
        return max((self._in_misses[feature] for feature in _features(arguments) - self._in_hits), default=0)


def _features(arguments: Arguments) -> set[tuple[int, str, str]]:
    """Returns every member of the arguments' rows, as the row's position, its name and its value."""
    rows = enumerate(arguments.rows)
    return {(number, name, dump(value)) for number, row in rows for name, value in row.items()}


def _columns(rows: Sequence[Row]) -> dict[Column, list[JsonObject]]:
    """Groups rows by column. Rows of different kinds, such as paid and unpaid ones, take turns."""
    tables = defaultdict[tuple[str, str], list[JsonObject]](list)
    for row in rows:
        # A reply that merely echoes an argument shows nothing new.
        own = {name: value for name, value in row.members.items() if value not in row.asked_with.values()}
        tables[row.source, row.table].append(own | ({_PARENT: row.asked_with} if row.asked_with else {}))
    columns = defaultdict[Column, list[JsonObject]](list)
    for (source, table), members in tables.items():
        for record in _by_turns(members):
            for name in (name for name, value in record.items() if _is_value(value)):
                columns[source, table, name].append(record)
    return dict(columns)


def _values_by_column(rows: Sequence[Row]) -> dict[Column, set[str]]:
    found = defaultdict[Column, set[str]](set)
    for row in rows:
        for name, value in row.members.items():
            found[row.source, row.table, name].add(spelled(value))
    return dict(found)


def _category_members(rows: list[JsonObject]) -> list[str]:
    """Returns the names of the members with only a few values, such as a status."""
    distinct = defaultdict[str, set[str]](set)
    for row in rows:
        for name, value in row.items():
            distinct[name].add(dump(value))
    shared = Counter(name for row in rows for name in row)
    return [
        name
        for name, values in distinct.items()
        if len(values) <= min(6, len(rows) // 2) and shared[name] > 1
    ]


def _by_turns(rows: list[JsonObject]) -> list[JsonObject]:
    """Reorders rows so that those of different categories take turns."""
    categories = _category_members(rows)
    kinds = defaultdict[str, list[JsonObject]](list)
    for row in rows:
        kinds[dump([row.get(name) for name in categories if not is_number(row.get(name))])].append(row)
    return [row for turn in zip_longest(*kinds.values()) for row in turn if row is not None]


def _shared_categories(row: JsonObject, others: Sequence[JsonObject]) -> int:
    """Counts the words and flags that a row shares with others, such as a status."""
    categories = {name: value for name, value in row.items() if not may_vary(dump(value))}
    return max(
        (sum(other.get(name) == value for name, value in categories.items()) for other in others), default=0
    )


def _takes_listed(node: Node) -> bool:
    """Says whether a field could take a listed value: it is a text, a number or a list of those."""
    shape = next((shape for shape in node.shapes if shape.kind != "null"), node.shapes[0])
    return _takes_listed(shape.item) if shape.kind == "array" else shape.kind in ("string", "number")


def _converted(value: Json, node: Node) -> Json:
    """Returns a listed value as the field's type, or ABSENT if it is none of that type."""
    shape = next((shape for shape in node.shapes if shape.kind != "null"), node.shapes[0])
    if isinstance(value, bool):
        return ABSENT
    if shape.kind == "array":
        return ABSENT if (item := _converted(value, shape.item)) is ABSENT else [item]
    if shape.kind == "number":
        number = parse(value) if isinstance(value, str) and not is_time(value) else value
        return number if is_number(number) else ABSENT
    return value if isinstance(value, str) else dump(value)


def _likeness(name: str, tool: str, column: Column) -> float:
    """Scores a column for an argument by the letter triples that their names share, in any language."""
    source, table, key = column
    wanted, around = _triples(name), _triples(f"{source} {table}")
    in_key = _share(wanted, _triples(key)) * _share(_triples(key), wanted)
    # Squaring keeps words that only rhyme, such as collection and connection, far from those that match.
    return (
        0.8 * _share(wanted, around | _triples(key)) ** 2
        + 0.5 * in_key
        + 0.3 * _share(_triples(tool), around)
    )


def _share(ours: frozenset[str], theirs: frozenset[str]) -> float:
    """Returns the part of our triples that are among theirs, from 0 to 1."""
    return len(ours & theirs) / len(ours) if ours else 0


@lru_cache(4096)
def _triples(name: str) -> frozenset[str]:
    """Returns each run of three letters in the words of a name."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return frozenset(f" {word} "[at : at + 3] for word in words for at in range(len(word)))
