"""Makes rounds of another client's traffic, which does not say which request follows which."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Generic, TypeVar

from inspector.protocol import tasks
from inspector.protocol.catalog import LISTINGS
from inspector.protocol.drafts import with_departures_noted
from inspector.protocol.model import Connection, Conversation, Draft, Edit, Frame, Round, StateEdit, new_id
from inspector.protocol.reading import (
    Sent,
    is_reply,
    is_response,
    outcome,
    outcome_of,
    request_key,
    sent,
    sent_in,
    server_request,
    task_goes_on,
    unbatched,
)
from inspector.protocol.revisions import (
    CALL_METHODS,
    LEGACY,
    META_CAPABILITIES,
    META_CLIENT,
    META_REVISION,
    MODERN,
)
from inspector.protocol.wire.jsontext import (
    ABSENT,
    Json,
    JsonObject,
    as_object,
    as_text,
    dump,
    is_number,
    same,
)

# The connection that observed calls run on.

_DESCRIBING_METHODS = {"server/discover", "initialize", *(listing.method for listing in LISTINGS)}

_UNNAMED = "another client"


class Context:
    """Works out the connection that observed calls run on: for one session, or for traffic with none."""

    def __init__(self, template: Connection) -> None:
        self._template = template
        self._exchanges: dict[tuple[str, str | None], list[Frame]] = {}
        self._offer: JsonObject = {}
        self._agreed = ""
        self._connections: dict[Hashable, Connection] = {}

    def learn(self, frames: list[Frame]) -> None:
        """Takes note of a finished exchange that describes the server: a greeting, or a page of a list."""
        call, got = sent_in(frames).call, outcome_of(frames)
        if got.status != "complete":
            return
        if call.method == "initialize":
            self._offer, self._agreed = call.params, as_text(got.result.get("protocolVersion"))
        page = (call.method, dump(call.params["cursor"]) if "cursor" in call.params else None)
        if page not in self._exchanges or outcome_of(self._exchanges[page]).result != got.result:
            if page[1] is None:
                self._exchanges = {
                    key: exchange for key, exchange in self._exchanges.items() if key[0] != call.method
                }
            self._exchanges[page] = frames
            self._connections.clear()
        elif call.method == "initialize":
            self._connections.clear()

    def connection(self, request: Frame) -> Connection:
        """Returns the connection that a request runs on, by its revision, capabilities and client."""
        meta = as_object(as_object(request.message.get("params")).get("_meta"))
        in_header = request.http.header("mcp-protocol-version") if request.http else ""
        revision = as_text(meta.get(META_REVISION)) or in_header or self._agreed
        # A log may begin after the handshake.
        revision = revision or self._template.revision or MODERN
        offer = self._offer if revision in LEGACY else {}
        capabilities = as_object(meta.get(META_CAPABILITIES, offer.get("capabilities")))
        client = as_text(as_object(meta.get(META_CLIENT, offer.get("clientInfo"))).get("name")) or _UNNAMED
        key = (revision, dump(capabilities), client)
        if key not in self._connections:
            frames = tuple(frame for exchange in self._exchanges.values() for frame in exchange)
            self._connections[key] = replace(
                self._template,
                id=new_id(),
                revision=revision,
                capabilities=capabilities,
                client=client,
                frames=frames,
            )
        return self._connections[key]


_Item = TypeVar("_Item", bound=Hashable)


class _Index(Generic[_Item]):
    """A set whose items can be looked up by any number of keys, in the order in which they were filed."""

    def __init__(self) -> None:
        self._items: dict[Hashable, OrderedDict[_Item, None]] = {}
        self._keys: dict[_Item, set[Hashable]] = {}

    def __iter__(self) -> Iterator[_Item]:
        return iter(self._keys)

    def __contains__(self, item: object) -> bool:
        return item in self._keys

    def __len__(self) -> int:
        return len(self._keys)

    def file(self, item: _Item, *keys: Hashable) -> None:
        self._keys.setdefault(item, set()).update(keys)
        for key in keys:
            self._items.setdefault(key, OrderedDict())[item] = None

    def unfile(self, item: _Item, key: Hashable) -> None:
        self._keys[item].remove(key)
        del self._items[key][item]
        if not self._items[key]:
            del self._items[key]

    def remove(self, item: _Item) -> None:
        for key in list(self._keys[item]):
            self.unfile(item, key)
        del self._keys[item]

    def under(self, key: Hashable) -> Iterator[_Item]:
        return iter(self._items.get(key, ()))

    def newest_first(self, key: Hashable) -> Iterator[_Item]:
        return reversed(self._items.get(key, {}))

    def oldest(self, key: Hashable) -> _Item | None:
        return next(self.under(key), None)

    def newest(self, key: Hashable) -> _Item | None:
        return next(self.newest_first(key), None)


# Finds the round that a retry answers.

_CANDIDATES = 200
_REMEMBERED = 10_000


@dataclass(frozen=True)
class Link:
    """The round that a retry answers, and whether that is only the likeliest one."""

    parent: Round
    guessed: bool


@dataclass(eq=False)
class _Waiting:
    """A round that needs input, and the client that it was sent to."""

    round: Round
    peer: Hashable
    answered: bool = False
    # A retry fitted this round and another equally well.
    tied: bool = False


class Retries:
    """Remembers the rounds that need input, and finds among them the one that a retry answers."""

    def __init__(self) -> None:
        self._waiting = _Index[_Waiting]()

    def expect(self, round: Round, peer: Hashable) -> None:
        """Remembers a round that needs input. `peer` tells clients apart, as far as that is possible."""
        self._waiting.file(_Waiting(round, peer), *_groups_of(round))
        if len(self._waiting) > _REMEMBERED:
            self._waiting.remove(next(iter(self._waiting)))

    def link(self, request: Sent, peer: Hashable) -> Link | None:
        """Returns the waiting round that a request most likely answers, or None if it is a first request."""
        if request.state is ABSENT and request.responses is ABSENT:
            return None
        by_state = self._newest(_state_group(request.call.method, request.call.target, request.state))
        by_call = (
            waiting
            for waiting in self._newest((request.call.method, request.call.target))
            if not waiting.answered
        )
        fits = {waiting: _fit(waiting, request) for waiting in (*by_state, *by_call)}
        # With no state in common, only the keys of the answers can show a link.
        fits = {
            waiting: fit
            for waiting, fit in fits.items()
            if fit.state or fit.keys or not outcome(waiting.round).asks
        }
        if not fits:
            return None
        best = max(fits.values())
        equals = [waiting for waiting, fit in fits.items() if fit == best]
        chosen = next((waiting for waiting in equals if waiting.peer == peer), equals[0])
        chosen.answered = chosen.answered or best.state or best.no_state or not outcome(chosen.round).asks
        for waiting in equals if len(equals) > 1 else ():
            waiting.tied = True
        proved = request.state is not ABSENT and best.state
        return Link(chosen.round, guessed=chosen.tied or not (proved or (best.no_state and best.arguments)))

    def _newest(self, group: Hashable) -> list[_Waiting]:
        return list(islice(self._waiting.newest_first(group), _CANDIDATES))


def departures(parent: Round, request: Sent) -> tuple[Edit, ...]:
    """Returns the edits that describe how a client's request differs from the correct retry."""
    state = () if same(request.state, outcome(parent).state) else (StateEdit(request.state),)
    return with_departures_noted(Draft(request.call, "", parent, request.responses, state)).edits


@dataclass(frozen=True, order=True)
class _Fit:
    """How well a retry fits a waiting round. Greater is better, by the first member that differs."""

    state: bool
    keys: int
    no_state: bool
    arguments: bool
    unanswered: bool


def _fit(waiting: _Waiting, request: Sent) -> _Fit:
    got = outcome(waiting.round)
    asked, given = {ask.key for ask in got.asks}, set(as_object(request.responses))
    echoed = same(got.state, request.state)
    return _Fit(
        echoed and got.state is not ABSENT,
        bool(asked & given) + (bool(asked) and asked == given),
        echoed and got.state is ABSENT,
        same(sent(waiting.round).call.params, request.call.params),
        not waiting.answered,
    )


def _groups_of(round: Round) -> tuple[Hashable, Hashable]:
    call = sent(round).call
    return _state_group(call.method, call.target, outcome(round).state), (call.method, call.target)


def _state_group(method: str, target: str, state: Json) -> Hashable:
    return method, target, None if state is ABSENT else dump(state)


# Sorts frames into rounds, one frame at a time, so that it serves files and live traffic alike.

_SESSIONS = 1000
# Each report copies the round, so a long stream of small notifications is reported in steps.
_LONG_STREAM, _STEP, _SMALL_BYTES = 1000, 100, 65_536


@dataclass(frozen=True)
class Sighting:
    """A frame of another client's traffic, with what is known of where it belongs."""

    frame: Frame
    # The HTTP request that the frame is part of; None on a shared channel, such as stdio or a GET stream.
    exchange: Hashable = None
    # Request ids are unique within it. None for traffic with no session.
    session: Hashable = None
    # Tells clients apart where there is no session, such as by their port. It only breaks ties.
    peer: Hashable = None


@dataclass(frozen=True)
class Growth:
    """A round as it is now, and those of its frames that are new. All are new when it begins."""

    round: Round
    frames: tuple[Frame, ...]
    connection: Connection

    @property
    def begins(self) -> bool:
        return len(self.frames) == len(self.round.frames)


@dataclass(eq=False)
class _Call:
    """A request that has no response yet. Only calls have rounds; the others just gather frames."""

    begun: Sighting
    id: Json
    connection: Connection | None
    # Those of its current round.
    frames: list[Frame] = field(default_factory=list)
    round: Round | None = None
    # The keys of the server's own requests that are open, each with the id of the round that asked.
    asks: dict[str, str] = field(default_factory=dict)
    # Its latest question may have been meant for another call.
    guessing: bool = False
    # The task that it made. It then stays open after its response, for the requests about that task.
    task: tasks.Task | None = None
    # The round that last asked from inside that task.
    asking: Round | None = None
    # For a poll or a cancel: the call that it is about, and the id of that call's round when it was sent.
    about: "tuple[_Call, str] | None" = None


class Linker:
    """Builds rounds from another client's traffic, one sighting at a time."""

    def __init__(
        self, template: Connection, make_id: Callable[[], str] = new_id, every_frame: bool = True
    ) -> None:
        """The template gives the server's name, the transport and the address, and a revision to assume.

        Without `every_frame`, a round is reported only when it begins and ends, which saves copying it.
        """
        self._every_frame = every_frame
        self._template = template
        self._make_id = make_id
        self._retries = Retries()
        self._contexts: dict[Hashable, Context] = {}
        self._open: _Index[_Call] = _Index()

    def see(self, sighting: Sighting) -> list[Growth]:
        """Takes the next frame of the traffic, and returns the rounds that it began or added to."""
        grown = []
        for frame in unbatched(sighting.frame):
            single = replace(sighting, frame=frame)
            grown += self._from_client(single) if frame.sender == "client" else self._from_server(single)
        return grown

    def end(self, why: Frame, exchange: Hashable = ABSENT, session: Hashable = ABSENT) -> list[Growth]:
        """Ends the open calls with the failure `why`: all of them, or those of one exchange or session."""
        grown = []
        for call in list(self._open):
            if (
                call in self._open
                and exchange in (ABSENT, call.begun.exchange)
                and session in (ABSENT, call.begun.session)
            ):
                grown += self._add(call, why, last=True)
        if session is not ABSENT:
            self._contexts.pop(session, None)
        return grown

    def _from_client(self, seen: Sighting) -> list[Growth]:
        message = seen.frame.message
        method, params = as_text(message.get("method")), as_object(message.get("params"))
        if is_response(message):
            return self._answer(seen)
        if method == "notifications/cancelled":
            call = self._open.newest(_key("id", seen, params.get("requestId")))
            why = Frame("inspector", b"The client cancelled the request.", seen.frame.at, failure="cancelled")
            return self._add(call, why, last=True) if call else []
        if "id" in message and method in tasks.METHODS:
            return self._about_task(seen, method)
        if "id" not in message or method not in (*CALL_METHODS, *_DESCRIBING_METHODS):
            return []
        token = as_object(params.get("_meta")).get("progressToken", ABSENT)
        connection = self._context(seen).connection(seen.frame) if method in CALL_METHODS else None
        call = _Call(seen, message["id"], connection, [seen.frame])
        self._await_reply(call, seen)
        if token is not ABSENT:
            self._open.file(call, _key("progress", seen, token))
        if connection is None:
            return []
        self._open.file(call, _key("round", seen))
        request, round_id = sent_in([seen.frame]), self._make_id()
        call.round = Round(round_id, round_id, None, connection.id, (seen.frame,), live=True)
        if link := self._retries.link(request, (seen.session, seen.peer)):
            call.round = replace(
                call.round,
                conversation_id=link.parent.conversation_id,
                parent_id=link.parent.id,
                edits=departures(link.parent, request),
                guessed=link.guessed,
            )
        return [Growth(call.round, call.round.frames, connection)]

    def _await_reply(self, call: _Call, seen: Sighting) -> None:
        """Files a call under the keys by which the server's frames will find it."""
        call.begun, call.id = seen, seen.frame.message["id"]
        self._open.file(call, ("exchange", seen.exchange), _key("any", seen), _key("id", seen, call.id))

    def _task_owner(self, seen: Sighting) -> _Call | None:
        """Returns the call that made the task which this message names."""
        task_id = tasks.named_by(seen.frame.message)
        return self._open.newest(_key("task", seen, task_id)) if task_id else None

    def _about_task(self, seen: Sighting, method: str) -> list[Growth]:
        """Handles a client's request to poll, cancel or update a task, or to get its result."""
        if not ((call := self._task_owner(seen)) and call.round and call.task):
            return []
        if method in (tasks.GET, tasks.CANCEL):
            self._await_reply(_Call(seen, None, None, [seen.frame], about=(call, call.round.id)), seen)
            return []
        if call.task.core != (method == tasks.RESULT):
            return []
        self._await_reply(call, seen)
        if call.task.core:
            self._open.file(call, _key("round", seen))
            return self._add(call, seen.frame)
        return self._next_round(call, seen.frame)

    def _next_round(self, call: _Call, request: Frame) -> list[Growth]:
        """Begins the next round of a call that runs as a task.

        A second answer to the same questions, as after a refusal, is a sibling of the first.
        """
        assert call.round and call.connection
        ended = [_grown(call.round, call.frames, call.connection, live=False)] if call.round.live else []
        parent = ended[0].round if ended else call.round
        call.asking = parent if outcome(parent).asks else call.asking
        if request.message.get("method") == tasks.UPDATE:
            parent = call.asking or parent
        call.frames = [request]
        call.round = Round(
            self._make_id(), parent.conversation_id, parent.id, parent.connection_id, (request,), live=True
        )
        return [*ended, Growth(call.round, call.round.frames, call.connection)]

    def _join(self, call: _Call, round_id: str, frames: list[Frame]) -> list[Growth]:
        """Adds a finished poll or cancel to its task's round, unless it tells nothing new."""
        if call not in self._open or not (call.round and call.task and (got := outcome_of(frames)).reply):
            return []
        so_far, cancels = outcome_of(call.frames, live=True), frames[0].message["method"] == tasks.CANCEL
        if so_far.task is None:
            # The round began with the answer to a core task's question, so only the result belongs in it.
            why = Frame("inspector", b"The client cancelled the task.", frames[-1].at, failure="cancelled")
            return self._add(call, why, last=True) if cancels and not got.error else []
        if call.task.core and (not call.round.live or got.status != "complete"):
            # After a refused poll or cancel the result may still come, and it belongs in this round.
            return []
        no_news = got.task and got.task.seen == so_far.task.seen and call.round.live
        if not cancels and (
            round_id != call.round.id or (no_news and (so_far.asks or len(call.frames) > _LONG_STREAM))
        ):
            return []
        if not call.task.core and (not call.round.live or (cancels and so_far.asks)):
            begun, frames = self._next_round(call, frames[0]), frames[1:]
        else:
            begun = []
        call.frames += frames
        return [*begun, *self._report(call, last=_is_over(call))]

    def _answer(self, seen: Sighting) -> list[Growth]:
        """Handles a client's response to a server's own request.

        The first response to a round's requests begins the next round, and the others join it.
        """
        key = request_key(seen.frame.message.get("id"))
        call = self._open.oldest(_key("ask", seen, key))
        if not (call and call.round and call.round.live and call.connection):
            return []
        self._open.unfile(call, _key("ask", seen, key))
        if call.asks.pop(key) != call.round.id:
            return self._add(call, seen.frame)
        asking = _grown(call.round, call.frames, call.connection, live=False)
        call.frames = [seen.frame]
        call.round = Round(
            self._make_id(),
            asking.round.conversation_id,
            asking.round.id,
            asking.round.connection_id,
            (seen.frame,),
            live=True,
            guessed=call.guessing,
        )
        return [asking, Growth(call.round, call.round.frames, call.connection)]

    def _from_server(self, seen: Sighting) -> list[Growth]:
        frame = seen.frame
        maker = self._task_owner(seen)
        if maker and maker.round and frame.message.get("method") in tasks.NOTIFICATIONS:
            if not maker.round.live:
                return []
            maker.frames.append(frame)
            return self._report(maker, last=_is_over(maker))
        if (call := maker or self._owner(seen)) is None:
            return []
        if ask := server_request(frame):
            if ask.method == "ping" or not call.round:
                return []
            call.asks[ask.key] = call.round.id
            self._open.file(call, _key("ask", call.begun, ask.key))
        refused = frame.http is not None and frame.http.status >= 300 and seen.exchange is not None
        return self._add(call, frame, last=is_reply(frame, call.id) or bool(frame.failure) or refused)

    def _owner(self, seen: Sighting) -> _Call | None:
        """Returns the open call that a server's frame belongs to, by its exchange, id or progress token."""
        frame = seen.frame
        if seen.exchange is not None:
            return self._open.newest(("exchange", seen.exchange))
        if is_response(frame.message):
            # An id that is used again was given up on. An error may have no id at all.
            call = self._open.newest(_key("id", seen, frame.message.get("id")))
            call = call or self._open.oldest(_key("any", seen))
            return call if call and is_reply(frame, call.id) else None
        token = as_object(frame.message.get("params")).get("progressToken", ABSENT)
        if token is not ABSENT:
            return self._open.newest(_key("progress", seen, token))
        if frame.http or not frame.body:
            return None
        # Nothing says whose it is. A call that is not waiting for an answer is the likelier one.
        rounds = list(islice(self._open.under(_key("round", seen)), _CANDIDATES))
        owner = min(rounds, key=lambda call: bool(call.asks), default=None)
        if owner and server_request(frame):
            owner.guessing = len(rounds) > 1
        return owner

    def _add(self, call: _Call, frame: Frame, last: bool = False) -> list[Growth]:
        """Adds a frame to a call. With `last`, the frame ends the call's open request."""
        if last:
            self._open.remove(call)
        if not (call.round and call.connection):
            call.frames.append(frame)
            if last and call.about:
                return self._join(*call.about, call.frames)
            if last:
                self._context(call.begun).learn(call.frames)
            return []
        if not call.round.live:
            return []
        got = outcome_of(call.frames, live=True) if call.task and frame.failure else None
        # A task that waits for a person has said all that it has to.
        if not (got and got.asks and not got.by_reply):
            call.frames.append(frame)
        if last and is_response(frame.message) and (task := outcome_of(call.frames, live=True).task):
            call.task = task
            self._follow_task(call)
            last = _is_over(call)
        return self._report(call, last)

    def _follow_task(self, call: _Call) -> None:
        """Keeps a call open under its task's id, and detaches it from the HTTP request that has ended."""
        assert call.task
        seen = call.begun = replace(
            call.begun, exchange=call.begun.exchange if call.begun.exchange is None else call
        )
        self._open.file(
            call, _key("task", seen, call.task.id), *(_key("ask", seen, key) for key in call.asks)
        )

    def _report(self, call: _Call, last: bool) -> list[Growth]:
        """Returns the growth of a call's round, if it is due.

        A round that ends in asks then awaits a retry.
        """
        assert call.round and call.connection
        if not last and (
            not self._every_frame or (not call.task and _can_report_later(call.frames[-1], len(call.frames)))
        ):
            return []
        growth = _grown(call.round, call.frames, call.connection, live=not last)
        call.round = growth.round
        if last and call in self._open and not task_goes_on(call.round):
            self._open.remove(call)
        if last and outcome(call.round).waiting and not outcome(call.round).once:
            self._retries.expect(call.round, (call.begun.session, call.begun.peer))
        return [growth]

    def _context(self, seen: Sighting) -> Context:
        # Many clients never end their sessions, so the one that was used longest ago is forgotten.
        known = self._contexts.pop(seen.session, None)
        self._contexts[seen.session] = known or Context(self._template)
        if len(self._contexts) > _SESSIONS:
            del self._contexts[next(iter(self._contexts))]
        return self._contexts[seen.session]


def _is_over(call: _Call) -> bool:
    """Says whether a call's task has ended. One that asks has not: it may yet ask more, or end."""
    got = outcome_of(call.frames, live=True)
    return bool(got.task) and (got.status not in ("running", "input_required") or got.server_cancelled)


def _can_report_later(frame: Frame, count: int) -> bool:
    """Says whether a frame is a minor one in a long stream, which is reported only in steps."""
    minor = len(frame.body) < _SMALL_BYTES and not server_request(frame)
    return minor and count > _LONG_STREAM and count % _STEP != 0


def _grown(reported: Round, frames: list[Frame], connection: Connection, live: bool) -> Growth:
    round = replace(reported, frames=tuple(frames), live=live)
    return Growth(round, round.frames[len(reported.frames) :], connection)


def _key(kind: str, seen: Sighting, value: Json = None) -> Hashable:
    return kind, seen.session, value if is_number(value) else dump(value)


def conversations_in(
    sightings: Iterable[Sighting], template: Connection, make_id: Callable[[], str] = new_id
) -> list[Conversation]:
    """Builds the conversations of a whole recording, from its frames in the order of time."""
    linker, grown, last = Linker(template, make_id, every_frame=False), [], None
    for last in sightings:
        grown += linker.see(last)
    if last:
        grown += linker.end(
            Frame("inspector", b"The recording ends here.", last.frame.at, failure="interrupted")
        )
    trees: dict[str, dict[str, Growth]] = {}
    for growth in grown:
        trees.setdefault(growth.round.conversation_id, {})[growth.round.id] = growth
    return [_conversation(list(tree.values())) for tree in trees.values()]


def _conversation(tree: list[Growth]) -> Conversation:
    first, connections = tree[0].round, dict.fromkeys(growth.connection for growth in tree)
    name = sent(first).call.target or sent(first).call.method
    return Conversation(first.id, name, tuple(growth.round for growth in tree), tuple(connections))
