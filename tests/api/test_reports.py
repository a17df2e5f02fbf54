import pytest

import inspector
from tests.support.checks import booking
from tests.support.processes import ROOT
from tests.support.scripted import asks, done, error, form

LOGIN = asks("s", login=form("Who?", password="string"))


def test_a_difference_raises_with_the_diff_until_it_is_ignored_or_accepted(server, tmp_path):
    server.on("tools/call", done("Old"), done("New"))
    with inspector.connect(server.url) as connected:
        trace = connected.call("echo").conversation.save(tmp_path / "a.mrtr.json")
        report = connected.replay(tmp_path)
        assert [(each.pointer, each.before, each.after) for each in report.differences] == [
            ("/result/content/0/text", "Old", "New")
        ]
        with pytest.raises(inspector.DifferencesError, match=r'(?s)1 branch: 1 differs.*- "Old".*\+ "New"'):
            report.raise_for_differences()
        assert connected.replay(trace, ignore="/content").passed
        assert [each.status for each in connected.replay([trace], update=True).branches] == ["updated"]
        connected.replay(trace).raise_for_differences()
        with pytest.raises(inspector.InputError, match="not updated"):
            server.on("tools/call", done("Newer"))
            connected.replay(inspector.load(trace), update=True)


def test_a_redacted_value_is_asked_for_and_stays_hidden(server, tmp_path):
    server.on("tools/call", LOGIN, done("In"), LOGIN, LOGIN, done("Hi new-horse"))
    with inspector.connect(server.url) as connected:
        trace = (
            connected.call("echo").accept(password="old-horse").conversation.save(tmp_path / "a.mrtr.json")
        )
        with pytest.raises(inspector.DifferencesError, match="Give a value for: password"):
            connected.replay(trace).raise_for_differences()
        report = connected.replay(trace, fields={"password": "new-horse"})
    assert server.received("tools/call")[-1].params["inputResponses"]["login"] == inspector.accept(
        password="new-horse"
    )
    assert "Hi [secret:password]" in str(report)


@pytest.mark.parametrize(
    ("fault", "rule", "fails_unless_strict"),
    [("crashes on no", "decline-crashes", True), ("nags", "decline-loops", False)],
)
def test_an_error_raises_and_a_warning_when_strict(fault, rule, fails_unless_strict):
    with booking(fault) as server, inspector.connect(server.url) as connected:
        report = connected.check("book", budget=20)
    assert (report.passed, rule in {each.rule for each in report.findings}) == (not fails_unless_strict, True)
    with pytest.raises(
        inspector.FindingsError, match=rf"(?s)\({rule}\).*sent: (decline|cancel).*How to fix it"
    ):
        report.raise_for_findings(strict=not fails_unless_strict)


def test_no_good_run_is_no_pass_and_a_wrong_name_calls_nothing(server):
    server.on("tools/call", error(-32602, "Sold out"))
    with inspector.connect(server.url) as connected:
        with pytest.raises(inspector.InputError, match="Did you mean “echo”"):
            connected.check("ecko")
        with pytest.raises(inspector.FindingsError, match=r"(?s)Nothing was tested.*Sold out"):
            connected.check("echo").raise_for_findings()
        server.on("/mcp", [])
        with pytest.raises(inspector.UnreachableError):
            connected.check("echo").raise_for_findings()


@pytest.mark.parametrize("method", ["check", "explore"])
def test_a_tool_that_never_asks_is_no_pass(server, method):
    server.on("tools/call", done("Hello"))
    with inspector.connect(server.url) as connected:
        report = getattr(connected, method)("echo")
    assert (report.passed, report.coverage, "Hello" in report.shortfall) == (False, "never asked", True)
    with pytest.raises(inspector.FindingsError, match="It asked nothing"):
        report.raise_for_findings()


def test_a_check_has_the_map_and_says_where_arguments_came_from():
    with booking() as server, inspector.connect(server.url) as connected:
        report = connected.check("book", {"row": 3}, seed=1, workers=2, budget=45)
        assert connected.replay(report.suite).passed
    assert (report.passed, report.coverage, report.origins) == (True, "tested", {"row": "given"})
    assert [step.name for step in report.steps] == ["name", "order"]


def test_a_recording_is_the_good_run():
    with booking() as server, inspector.connect(server.url) as connected:
        recorded = connected.call("book", {"row": 3}).accept(name="Ada").accept(seats=2).conversation
        report = connected.check("book", recording=recorded, budget=1)
        assert "“Ada”" in str(connected.replay(report.conversation))
    calls = [call.params for call in server.received("tools/call") if call.params["name"] == "book"]
    assert calls[3]["arguments"] == {"row": 3}


def test_replaying_a_replay_compares_with_its_original_and_ignores_what_it_did(server):
    server.on("tools/call", done("Old"), done("New"))
    with inspector.connect(server.url) as connected:
        original = connected.call("echo").conversation
        for options, passed in (({}, False), ({"ignore": "/content"}, True)):
            (first,) = connected.replay(original, **options).branches
            assert connected.replay(first.conversation).passed is passed


def test_no_repr_label_or_exception_holds_a_secret(server):
    server.on("tools/call", LOGIN, done("Hi old-horse"), LOGIN, done("Bye old-horse"))
    with inspector.connect(server.url) as connected:
        last = connected.call("echo").accept(password="old-horse")
        with pytest.raises(inspector.InputError) as refused:
            last.accept()
        shown = (repr(last), str(refused.value), str(connected.replay(last.conversation)))
    assert [("[secret:password]" in text, "old-horse" in text) for text in shown] == [(True, False)] * 3


@pytest.mark.parametrize(
    "act",
    [
        lambda server: server.call("echo", kind="tools"),
        lambda server: server.check("echo", budget=0),
        lambda server: server.replay(ROOT / "tests/fixtures/release-0.1.0", max_rounds=0),
    ],
)
def test_a_keyword_out_of_range_sends_nothing(server, act):
    with inspector.connect(server.url) as connected, pytest.raises(inspector.InputError):
        act(connected)
    assert not server.received("tools/call")
