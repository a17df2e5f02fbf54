"""What the release of format 3 stored opens whole. See tests/fixtures/README.md."""

import json
import shutil

import pytest

from inspector.app.sharing import import_files
from inspector.files.foreign.reading import read_recording
from inspector.files.traces.files import write_trace
from inspector.store import Store
from tests.support.pages import words
from tests.support.processes import ROOT

RELEASE = ROOT / "tests/fixtures/format-3"
TRACES = ["changes.mrtr.json", "check.mrtr.json"]


@pytest.fixture
def released(tmp_path):
    shutil.copy(RELEASE / "inspector.db", tmp_path)


@pytest.fixture(params=["database", "traces"])
async def conversations(request, tmp_path):
    """The conversations by name, from the database or from an import of the traces."""
    if request.param == "database":
        request.getfixturevalue("released")
    with Store(tmp_path) as store:
        if request.param == "traces":
            await import_files(store, [(name, (RELEASE / name).read_bytes()) for name in TRACES])
        return {row.name: store.conversations.get(row.id) for row in store.history.page().conversations}


def printed(name):
    return json.loads((RELEASE / name).read_text(encoding="utf-8"))


def test_history_lists_what_the_release_listed(released, mrtr, tmp_path):
    assert json.loads(mrtr("history", "--json", "--data-dir", tmp_path).stdout) == printed("history.json")


@pytest.mark.anyio
async def test_the_call_keeps_its_changes(conversations):
    asked, paid = conversations["double_charge"].rounds
    assert (asked.observed.watchers, asked.changes) == (("reader",), ())
    assert [(change.kind, change.target, change.summary) for change in paid.changes] == [
        ("changed", "shop://ledger /charges", "0 → 1")
    ]


@pytest.mark.anyio
async def test_the_check_keeps_its_finding(conversations):
    (fault,) = conversations["Check of crashes_on_decline"].faults
    (finding,) = printed("check.json")["findings"]
    assert (fault.id, fault.try_name, fault.leaves) == (finding["id"], "decline", (finding["roundId"],))
    assert (fault.finding.rule, fault.finding.message) == (finding["rule"], finding["message"])


@pytest.mark.anyio
async def test_the_report_shows_on_the_page(released, user):
    report = printed("check.json")
    (finding,) = report["findings"]
    assert finding["message"] in words(await user.get(f"/checks/{report['checks'][0]['id']}"))


@pytest.mark.parametrize("name", TRACES)
def test_reading_a_trace_loses_nothing(name):
    assert json.loads(write_trace(read_recording(name, (RELEASE / name).read_bytes()))) == printed(name)


def test_the_traces_replay_and_the_bug_is_found_again(mrtr):
    said = mrtr("replay", RELEASE, "-t", "broken", code=1).stdout
    assert "3 passed, 1 failed" in said
    assert "The bug is still there." in said
