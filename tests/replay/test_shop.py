"""Create, pay and refund on an SDK server with a database: recorded, learned, and replayed."""

import difflib
import json
import re
import shutil
import sys
from types import SimpleNamespace

import pytest

import inspector
from tests.support import warm
from tests.support.processes import ROOT, running

SERVER = warm.python(ROOT / "tests/servers/sdk_shop.py")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with inspector.connect(SERVER, env={"SHOP": str(folder)}) as server:
        asking = server.call("create")
        (sku,) = (
            each["const"]
            for each in asking.ask.schema["properties"]["sku"]["oneOf"]
            if "cap" in each["title"]
        )
        (order,) = re.findall(r"ord_\w+", asking.accept(sku=sku).text)
        server.call("pay", {"order_id": order}).accept()
        server.call("refund").accept(order=order)
        plain = inspector.save(folder / "plain.mrtr.json", reversed(server.conversations))
        learned = shutil.copy(plain, folder / "learned.mrtr.json")
        report = server.replay(learned, learn=True, setup=f"rm -f {folder}/shop.db")
        yield SimpleNamespace(server=server, folder=folder, plain=plain, learned=learned, report=report)


@pytest.fixture
def shop(recorded, tmp_path):
    """Replays a copy of the learned trace on a fresh database, with the fault of that name."""
    trace = shutil.copy(recorded.learned, tmp_path)

    def replay(fault="", **options):
        (recorded.folder / "fault").write_text(fault)
        (recorded.folder / "shop.db").unlink(missing_ok=True)
        return recorded.server.replay(trace, **options)

    replay.text = lambda: (tmp_path / "learned.mrtr.json").read_text()
    return replay


def statuses(report):
    return [branch.status for branch in report.branches]


def test_what_is_learned(recorded):
    assert recorded.report.passed, recorded.report
    assert {"pay: order_id comes from create", "refund: order_id comes from create"} <= set(
        recorded.report.learned
    )
    create = json.loads(recorded.learned.read_text())["conversations"][-1]
    assert {each["shape"] for each in create["varies"]} == {"sku_{hex 8}", "ord_{hex 12}", "time"}
    assert '"varies"' not in recorded.plain.read_text()
    assert json.loads(recorded.learned.read_text())["version"] == 2


def test_it_passes_ten_times_on_fresh_databases(shop):
    for _ in range(10):
        report = shop()
        assert statuses(report) == ["passed"] * 3, report
        assert not any(branch.notes for branch in report.branches)


@pytest.mark.parametrize(
    ("fault", "expected", "words"),
    [
        ("amount", ["passed", "differs", "passed"], {"20", "21"}),
        ("word", ["differs", "blocked", "blocked"], {"placed", "FAILED"}),
        ("order", ["passed", "passed", "differs"], None),
    ],
)
def test_a_fault_fails_with_just_that_change(shop, fault, expected, words):
    report = shop(fault)
    assert statuses(report) == expected, report
    (difference,) = report.differences
    changed = set(difference.before.split()) ^ set(difference.after.split())
    assert changed == words if words else [word[:4] for word in changed] == ["ord_"] * 2
    if "blocked" in expected:
        assert report.branches[1].message == "blocked by “create”, which gives order_id and did not pass"


def test_a_dropped_question_fails(shop):
    assert [each.message for each in shop("question").differences] == [
        "the question of round 1 is no longer asked"
    ]


def test_learning_again_takes_in_no_real_difference(shop, recorded):
    before = shop.text()
    report = shop("amount", learn=True, setup=f"rm -f {recorded.folder}/shop.db")
    assert (statuses(report), report.learned, shop.text()) == (["passed", "differs", "passed"], (), before)


def test_a_list_that_grows_is_learned_as_a_whole(shop):
    report = shop(learn=True)
    assert report.learned == ("refund: order_choices varies: the choices of “order”",)
    assert report.passed, report


def test_one_branch_runs_after_the_calls_before_it(shop):
    assert [(each.branch[:6], each.status) for each in shop(branch=1).branches] == [("refund", "passed")]


@pytest.mark.parametrize("fault", ["amount", "word", "question"])
def test_update_changes_only_what_changed_and_keeps_the_links(shop, fault):
    before = shop.text().splitlines()
    assert sorted(statuses(shop(fault, update=True))) == ["passed", "passed", "updated"]
    added = [line for line in difflib.ndiff(before, shop.text().splitlines()) if line.startswith("+")]
    if fault == "question":
        assert (len(added) < 6, "Pay 20" in shop.text()) == (True, False), added
    else:
        assert {{"amount": "Paid 21", "word": "FAILED"}[fault] in line for line in added} == {True}
    assert shop(fault).passed


def test_the_command_suggests_learning_learns_and_sets_up(mrtr, recorded, tmp_path):
    trace = shutil.copy(recorded.plain, tmp_path)
    flags = ("--setup", f"rm -f {tmp_path}/shop.db", "--env", f"SHOP={tmp_path}", "--", *SERVER)
    assert "Let them vary with --learn" in mrtr("replay", trace, *flags, code=1).stderr
    assert (
        "create: order_id varies: ord_{hex 12}, was “ord_" in mrtr("replay", trace, "--learn", *flags).stdout
    )
    assert [
        each["verdict"] for each in json.loads(mrtr("history", "--json").stdout)["conversations"][:3]
    ] == ["passed"] * 3
    assert "order_id: ord_{hex 12}" in mrtr("show", trace).stdout
    failed = mrtr("replay", trace, "--setup", "echo no disk >&2; exit 4", "--", *SERVER, code=2)
    assert "The setup command failed with exit code 4: no disk" in failed.stderr


def test_the_mock_gives_a_value_that_it_then_takes(recorded):
    with (
        running(sys.executable, "-m", "inspector", "mock", str(recorded.learned)) as mock,
        inspector.connect(mock.url) as client,
    ):
        assert statuses(client.replay(recorded.learned)) == ["passed"] * 3
        assert client.call("pay", {"order_id": "ord_000000000000"}).status == "error"


def test_a_trace_that_check_saved_fails_only_for_its_crashes_though_ids_are_new(mrtr, tmp_path):
    (empty := tmp_path / "empty").mkdir()  # Check watches every file in the server's folder.
    trace, flags = tmp_path / "check.mrtr.json", ("--cwd", empty, "--env", f"SHOP={tmp_path}", "--", *SERVER)
    mrtr("check", "create", "--yes", "--budget", 8, "--save", trace, *flags, code=1)
    assert re.search(r"\d branches: \d passed, \d failed.$", mrtr("replay", trace, *flags, code=1).stdout)
    (tmp_path / "fault").write_text("word")
    assert "FAILED" in mrtr("replay", trace, *flags, code=1).stdout
