"""What the first release wrote must always open. See tests/fixtures/README.md."""

import shutil
import sqlite3
from contextlib import closing
from typing import get_args

import pytest

from inspector.app.sharing import import_files, prepared
from inspector.check.report import stored_report
from inspector.files.foreign.reading import read_recording
from inspector.files.traces.files import rewrite_trace
from inspector.protocol.model import (
    AnswersEdit,
    ArgumentsEdit,
    BranchId,
    Edit,
    HeadersEdit,
    OAuth,
    RawEdit,
    ReplyEdit,
    Server,
    ServerEdit,
    StateEdit,
)
from inspector.protocol.reading import outcome, sent
from inspector.protocol.summary import reply_text
from inspector.protocol.wire.jsontext import dump
from inspector.replay.stored import stored_plan
from inspector.store import Store
from inspector.web.servers.tool_changes import tool_changes
from tests.support.processes import ROOT

pytestmark = pytest.mark.anyio

FIXTURES = ROOT / "tests/fixtures/format-1"
TRACE = (FIXTURES / "everything.mrtr.json").read_bytes()
REPLAY, CHECK = "a" * 10, "c" * 10


@pytest.fixture(params=["database", "trace"])
async def source(request, tmp_path):
    if request.param == "database":
        shutil.copy(FIXTURES / "inspector.db", tmp_path)
    else:
        with Store(tmp_path) as store:
            await import_files(store, [("everything.mrtr.json", TRACE)])


@pytest.fixture
def database(tmp_path):
    return shutil.copy(FIXTURES / "inspector.db", tmp_path)


def everything(store):
    return [store.conversations.get(each.id) for each in reversed(store.history.page().conversations)]


async def test_the_conversations(source, store):
    get = store.conversations.get
    assert [(each.name, len(each.rounds), outcome(each.rounds[-1]).status) for each in everything(store)] == [
        ("Two greetings", 3, "complete"),
        ("Replay of Two greetings", 4, "complete"),
        ("greet", 9, "complete"),
        ("Check of greet", 25, "error"),
        ("greet", 3, "failed"),
        ("greet", 1, "complete"),
        ("greet", 2, "complete"),
        ("wizard", 3, "complete"),
        ("crash", 1, "failed"),
        ("greet", 1, "complete"),
    ]
    branches = get("branches")
    assert (branches.notes, branches.ignored) == ("Asks once.\nThen greets.", ("/result/_meta",))
    assert sent(branches.rounds[0]).call.arguments == {"city": "Zürich"}
    assert [(each.parent_id, sent(each).state, reply_text(each)) for each in branches.leaves()] == [
        ("branches", "one", "Hello, Ada"),
        ("branches", "one", "Hello, Grace"),
    ]
    assert [each.replays for each in get(REPLAY).children(None)] == [
        BranchId("branches", each.id) for each in branches.leaves()
    ]
    assert [each.id for each in store.history.replays_of("branches")] == [REPLAY]
    assert [each.id for each in store.history.page("grace").conversations] == [REPLAY, "branches"]

    assert [each.edits[-1] for each in get("edits").leaves()] == [
        StateEdit("forged"),
        StateEdit(),
        ArgumentsEdit({"arguments": {"city": "Rome"}}),
        AnswersEdit(("name",)),
        HeadersEdit({"X-Trace": "on", "User-Agent": None}),
        ServerEdit("web"),
        RawEdit('{"jsonrpc":"2.0","id":9,"id":9,"method":"tools/call","params":{"name":"greet"}}'),
        ReplyEdit("forged"),
    ]
    kinds = {type(edit) for each in everything(store) for round in each.rounds for edit in round.edits}
    assert kinds == set(get_args(Edit))
    assert reply_text(get("edits").rounds[-1]) == "Written by hand"

    refused, garbled, broken = get("error").rounds
    assert (outcome(refused).error["code"], outcome(refused).error["message"]) == (
        -32603,
        "The widget is missing",
    )
    assert (garbled.frames[1].http.status, garbled.frames[1].body) == (502, b"\xff\xfe")
    assert outcome(broken).failure == "closed"
    numbers = outcome(get("numbers").rounds[0]).result["structuredContent"]
    assert dump(numbers) == '{"price":1.50,"big":12345678901234567890}'

    assert [(outcome(each).task.id, reply_text(each)) for each in get("task").rounds] == [
        ("t1", "Age?"),
        ("t1", "Task finished"),
    ]
    legacy = get("legacy")
    assert [(each.transport, each.revision) for each in legacy.connections] == [("stdio", "2025-11-25")]
    assert list(map(reply_text, legacy.rounds)) == [
        "Your name?",
        "Your age?",
        "Welcome, Ada! You are 36 years old.",
    ]
    assert "ValueError: the widget is missing" in outcome(get("crash").rounds[0]).problem
    assert everything(store)[-1].connections[0].client == "other-client"


def exported(store):
    """In the first release's layout."""
    return rewrite_trace(TRACE, prepared(everything(store)).conversations)


async def test_export_gives_the_same_file(source, store):
    assert exported(store) == TRACE


def assert_servers(store):
    playground, broken, web, *others = store.servers.all()
    assert (playground.id, broken.id, web.headers) == (
        "playground",
        "broken",
        (("Authorization", "Bearer not-a-real-token"),),
    )
    assert others == [
        Server(
            "old",
            id="old",
            command=("python3", "raw_stdio.py", "legacy"),
            cwd="tests/servers",
            env=(("MODE", "demonstration"),),
            protocol="2025-11-25",
        ),
        Server(
            "guarded",
            "https://mcp.example/mcp",
            id="guarded",
            ca_file="ca.pem",
            capabilities={"elicitation": {"form": {}}},
            oauth=OAuth(
                client_id="inspector",
                client_secret="${CLIENT_SECRET}",
                issuer="https://auth.example",
                scopes="read write",
                client_metadata_url="https://client.example/metadata.json",
                client_credentials=True,
                private_key="key.pem",
            ),
        ),
        Server(
            "from a config",
            id="configured",
            command=("node", "server.js", "${input:region}"),
            from_config=True,
            env_file=".env",
            inputs=(("region", "Which region?", "eu", False),),
            supplied=(("input:region", "us"),),
        ),
    ]


def test_what_only_the_database_holds(database, store):
    assert_servers(store)
    assert (store.settings.get("server"), store.settings.get("step")) == ("web", "on")
    assert tool_changes(store.settings, "web").added == ["wave"]
    assert stored_plan(store, REPLAY).leaves == [
        each.id for each in store.conversations.get("branches").leaves()
    ]
    report = stored_report(store, CHECK)
    assert (report.target, len(report.results), report.compatibility["2026-07-28"]) == ("greet", 17, "native")
    assert [(fault.try_name, fault.finding.rule) for fault in report.faults if fault.fails(strict=False)] == [
        ("capability", "capability-undeclared"),
        ("decline", "decline-crashes"),
    ]


def test_members_that_a_later_release_adds_are_skipped(database, tmp_path):
    with closing(sqlite3.connect(database)) as db:
        db.executescript("""
            UPDATE servers SET config = json_set(config, '$.later', 1, '$.oauth.later', 1);
            UPDATE connections SET facts = json_set(facts, '$.later', 1);
            UPDATE frames SET facts = json_set(facts, '$.later', 1);
            UPDATE frames SET facts = json_set(facts, '$.http.later', 1) WHERE facts LIKE '%"http":%';
            UPDATE rounds SET edits = json_set(edits, '$[0].later', 1) WHERE edits != '[]';
        """)
    with Store(tmp_path) as store:
        assert_servers(store)
        assert exported(store) == TRACE


async def test_the_pages_open(database, user):
    pages = {
        "/history": "Two greetings",
        "/conversations/branches": "Hello, Grace",
        f"/conversations/{REPLAY}": "no differences",
        f"/compare?a=branches&b={REPLAY}": "/result/_meta",
        f"/checks/{CHECK}": "decline-crashes",
        "/servers/guarded/edit": "read write",
        "/servers/old/edit": "raw_stdio.py legacy",
    }
    for conversation in read_recording("everything.mrtr.json", TRACE):
        for leaf in conversation.leaves() if conversation.id != CHECK else conversation.leaves()[-1:]:
            pages[f"/conversations/{conversation.id}/rounds/{leaf.id}"] = "Round 1"
    for url, words in pages.items():
        response = await user.get(url)
        assert (url, response.status_code, words in response.text) == (url, 200, True)
