import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from inspector.cli import start
from inspector.replay.stored import verdicts_of
from inspector.store import Store
from tests.support import warm
from tests.support.processes import raw_stdio, running
from tests.support.scripted import asks, done, error, form

NAME, AGE = form("Name?", name="string"), form("Age?", age="integer")
WIZARD = (asks("one", name=NAME), asks("two", age=AGE), done("Welcome"))
ANSWERS = ("--set", "name=Ada", "--set", "age=36")


@pytest.fixture
def record(mrtr, server, tmp_path):
    def run(replies, *flags, name="wizard", code=0):
        path = tmp_path / f"{name}.mrtr.json"
        server.on("tools/call", *replies)
        mrtr("call", "echo", "-t", server.url, "--save", path, *flags, code=code)
        return path

    return run


@pytest.fixture
def trace(record):
    return record(WIZARD, *ANSWERS)


@pytest.fixture
def replay(mrtr, server):
    def run(replies, *args, code=0):
        server.requests.clear()
        server.on("tools/call", *replies)
        return mrtr("replay", *args, "-t", server.url, code=code)

    return run


def last_answers(server):
    return server.received("tools/call")[-1].params["inputResponses"]


def test_a_trace_from_one_sdk_process_passes_on_a_new_one_and_over_stdio(mrtr, sdk_wizard_url, tmp_path):
    path, command = tmp_path / "deep/w.mrtr.json", warm.python("tests/servers/sdk_wizard.py")
    path.parent.mkdir()
    mrtr("call", "wizard", "-t", sdk_wizard_url, *ANSWERS, "--save", path)
    elsewhere = ("--data-dir", tmp_path / "data")
    with running(*command, "--port", "0") as restarted:
        assert "1 branch: 1 passed." in mrtr("replay", tmp_path, path, *elsewhere, "-t", restarted.url).stdout
    report = json.loads(mrtr("replay", path, "--json", *elsewhere, "--", *command, "--stdio").stdout)
    assert (report["differences"], report["branches"][0]["status"]) == ([], "passed")
    assert len(json.loads(mrtr("history", "--json", *elsewhere).stdout)["conversations"]) == 3
    with Store(tmp_path / "data") as store:
        original = store.conversations.get(report["branches"][0]["id"]).replay_of
        assert store.conversations.get(original).name == "wizard"


def test_a_reworded_question_and_a_changed_result_fail_with_a_diff(replay, trace):
    reworded = (WIZARD[0], asks("two", age=form("How old?", age="integer")), WIZARD[2])
    assert (
        "  round 2 asks a different question\n    /result/inputRequests/age/params/message\n"
        '      - "Age?"\n      + "How old?"\n'
    ) in replay(reworded, trace, code=1).stdout
    changed = (*WIZARD[:2], done("Go away"))
    assert (
        "  round 3 ends with a different result\n    /result/content/0/text\n"
        '      - "Welcome"\n      + "Go away"\n'
    ) in replay(changed, trace, code=1).stdout
    (found,) = json.loads(replay(changed, trace, "--json", code=1).stdout)["differences"]
    assert (found["round"], found["before"], found["after"]) == (3, "Welcome", "Go away")
    replay(changed, trace, "--ignore", "/result/content/*/text")
    assert "not a JSON pointer" in replay(changed, trace, "--ignore", "text", code=2).stderr


def test_a_long_value_is_shown_where_it_differs(replay, record):
    trace = record([done("x" * 2000 + "old")])
    assert 'xxnew"' in replay([done("x" * 2000 + "new")], trace, code=1).stdout


def test_a_new_question_names_the_nearest_and_can_be_answered_and_accepted(replay, trace):
    grown = (WIZARD[0], asks("two", age=AGE, city=form("City?", city="string")), WIZARD[2])
    before = trace.read_bytes()
    out = replay(grown, trace, "--update", code=1).stdout
    assert "Use --set city=VALUE" in out
    assert "Nearest in the recording: “age”: Age?" in out
    assert trace.read_bytes() == before
    assert "1 updated" in replay(grown, trace, "--update", "--auto").stdout
    replay(grown, trace)


def test_flags_come_before_recorded_answers_and_auto_after(replay, server, trace, record):
    replay(WIZARD, trace, "--auto")
    assert last_answers(server)["age"]["content"] == {"age": 36}
    replay(WIZARD, trace, "--set", "age=40")
    assert last_answers(server)["age"]["content"] == {"age": 40}
    replay(WIZARD, trace, "--set", "age=40", "--answer", "age=cancel")
    assert last_answers(server) == {"age": {"action": "cancel"}}
    declined = record(WIZARD, "--set", "name=Ada", "--answer", "age=decline", name="no")
    replay(WIZARD, declined, "--set", "age=40")
    assert last_answers(server) == {"age": {"action": "decline"}}


def test_redacted_values_are_given_with_set_and_never_written(replay, record, server, tmp_path):
    login = asks("s", login=form("Who?", user="string", password="string"))
    flags = ("--args", '{"api_key": "key-of-old"}', "--set", "user=ada", "--set", "password=old-horse")
    trace = record([login, done("In with old-horse")], *flags)
    assert "api_key" in replay([login], trace, code=2).stderr
    assert not server.received("tools/call")
    key, password = ("--set", "api_key=key-of-new"), ("--set", "password=new-horse")
    assert "Use --set password=VALUE" in replay([login], trace, *key, code=1).stdout
    replay([login, done("In with new-horse")], trace, *key, *password)
    assert last_answers(server)["login"]["content"] == {"user": "ada", "password": "new-horse"}
    assert server.received("tools/call")[0].params["arguments"] == {"api_key": "key-of-new"}
    junit = tmp_path / "report.xml"
    result = replay(
        [login, done("Hi new-horse key-of-new")], trace, *key, *password, "--update", "--junit", junit
    )
    for written in (result.output, trace.read_text(), junit.read_text()):
        assert "Hi [secret:" in written
        assert "new-horse" not in written
        assert "key-of-new" not in written


def test_update_rewrites_only_trace_files_that_differ(replay, record, tmp_path):
    same, other = record([done("A")], name="a"), record([done("B")], name="b")
    same.write_bytes(kept := same.read_bytes().replace(b"\n", b"\r\n"))
    stored_id = json.loads(other.read_bytes())["conversations"][0]["id"]
    assert "1 passed, 1 updated" in replay([done("A")], tmp_path, "--update").stdout
    assert same.read_bytes() == kept
    assert "2 passed" in replay([done("A")], tmp_path).stdout
    assert "was not updated" in replay([done("A")], stored_id, "--update", code=1).stderr


def test_update_leaves_another_tools_file_alone(replay, tmp_path):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}
    lines = f"{json.dumps(request)}\n{json.dumps({'jsonrpc': '2.0', 'id': 1, 'result': done('A')})}\n"
    (foreign := tmp_path / "lines.mrtr.json").write_text(lines)
    replay([done("A")], foreign)
    assert "was not updated" in replay([done("B")], foreign, "--update", code=1).stderr
    assert foreign.read_text() == lines


def test_a_recorded_error_passes_and_a_long_branch_is_not_capped(replay, record):
    replay([error(-32602, "No")], record([error(-32602, "No")], code=1))
    long = [*[asks("s", name=NAME)] * 101, done()]
    trace = record(long, "--auto", "--max-rounds", 200)
    replay(long, trace)
    before = trace.read_bytes()
    assert "limit of 2 rounds" in replay(long, trace, "--max-rounds", 2, "--update", code=1).stdout
    assert trace.read_bytes() == before


def test_unusable_input_is_refused_before_anything_is_sent(replay, server, trace, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "holds no *.mrtr.json" in replay(WIZARD, trace, tmp_path / "empty", code=2).stderr
    assert "--junit takes" in replay(WIZARD, tmp_path, "--junit", trace, code=2).stderr
    (tmp_path / "z.mrtr.json").write_bytes(trace.read_bytes()[:200])
    assert "z.mrtr.json is cut off" in replay(WIZARD, tmp_path, code=2).stderr
    assert not server.requests


def test_junit_is_valid_whatever_the_server_says(replay, trace, tmp_path):
    junit = tmp_path / "new/report.xml"
    replay([error(1, "<a> ]]> \0 \x1b[2J \ud800 \uffff")], trace, "--junit", junit, code=1)
    root = ElementTree.parse(junit).getroot()
    assert (root.get("tests"), root.get("failures")) == ("1", "1")
    assert "<a> ]]>" in root.find("testsuite/testcase/failure").text


def test_a_server_that_cannot_start_is_reported_in_json_and_junit(mrtr, trace, tmp_path):
    junit = tmp_path / "report.xml"
    report = json.loads(
        mrtr("replay", trace, "--json", "--junit", junit, "--", tmp_path / "none", code=3).stdout
    )
    assert (report["branches"][0]["status"], report["differences"]) == ("broken", [])
    assert ElementTree.parse(junit).find(".//error").get("message") == report["error"]["message"]


def test_a_crashed_server_is_started_again_and_skipped_is_not_passed(mrtr, tmp_path):
    good, crash, edited = (tmp_path / f"{name}.mrtr.json" for name in ("good", "crash", "edited"))
    mrtr("call", "ping", "--save", good, "--", *raw_stdio("legacy"))
    crash.write_text(good.read_text().replace('"ping"', '"crash"'))
    out = mrtr("replay", crash, good, "--", *raw_stdio("legacy"), code=3).stdout
    assert "the widget is missing" in out
    assert "1 passed, 1 broken" in out
    document = json.loads(good.read_text())
    document["conversations"][0]["rounds"][0]["edits"] = [{"kind": "headers", "value": {"X-A": "b"}}]
    edited.write_text(json.dumps(document))
    out = mrtr("replay", edited, "--", *raw_stdio("legacy"), code=1).stdout
    assert "stdio has no headers" in out
    assert "1 skipped. Nothing was tested." in out
    assert "1 passed, 1 skipped" in mrtr("replay", edited, good, "--", *raw_stdio("legacy")).stdout


@pytest.mark.parametrize(("watched", "shell"), [("server.py", ""), (".", "trap '' INT;")])
def test_watch_restarts_the_server_on_save_and_outlives_a_broken_one(mrtr, tmp_path, watched, shell):
    # Only such a folder below the watched one is left out.
    (tmp_path := tmp_path / "node_modules" / "mine").mkdir(parents=True)
    script, trace = tmp_path / "server.py", tmp_path / "w.mrtr.json"
    script.write_text(source := Path(raw_stdio()[1]).read_text())
    command = ("--", sys.executable, script, "legacy")
    mrtr("call", "wizard", *ANSWERS, "--save", trace, *command)
    argv = (sys.executable, "-m", "inspector", "replay", trace, "--watch", tmp_path / watched, *command)
    argv = ("sh", "-c", f'{shell} exec "$@"', "sh", *argv)
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            totals = (line for line in process.stdout if line.startswith("1 branch"))
            assert "passed" in next(totals)
            for text, expected in (("def (", "broken"), (source.replace("Welcome", "Hi"), "differs")):
                (draft := tmp_path / "draft.tmp").write_text(text)
                draft.replace(script)
                assert any(expected in line for line in totals)
            process.send_signal(signal.SIGTERM)
            assert process.wait(20) == 130
        finally:
            process.kill()


def test_diff_compares_files_ids_and_single_branches(mrtr, record, trace):
    other = record((*WIZARD[:2], done("Hello")), *ANSWERS, name="other")
    (stored,) = json.loads(trace.read_text())["conversations"]
    assert "No differences." in mrtr("diff", trace, stored["id"]).stdout
    assert '- "Welcome"\n      + "Hello"' in mrtr("diff", trace, other, code=1).stdout
    mrtr("diff", trace, other, "--ignore", "/content")
    document = json.loads(trace.read_text())
    rounds, last = document["conversations"][0]["rounds"], stored["rounds"][-1]
    rounds.append(json.loads(json.dumps(last).replace("Welcome", "Bye")) | {"id": "fork"})
    trace.write_text(json.dumps(document))
    out = mrtr("diff", f"{stored['id']}:{last['id']}", f"{trace}:fork", "--json", code=1).stdout
    assert [each["after"] for each in json.loads(out)["differences"]] == ["Bye"]
    assert "no round nope" in mrtr("diff", trace, f"{trace}:nope", code=2).stderr


def test_update_keeps_hidden_what_was_hidden_and_saves_ignored_paths(mrtr, record, replay, tmp_path):
    def result(at, account, word):
        return done(f"{word} is yours", structuredContent={"acct": account, "at": at, "took": at})

    trace = tmp_path / "shared.mrtr.json"
    mrtr(
        "export",
        record([result(1, "A-1111", "Zanzibar")]),
        "--redact",
        "acct",
        "--redact",
        "Zanzibar",
        "-o",
        trace,
    )
    replay([result(2, "A-2222", "Timbuktu")], trace, "--update", "--ignore", "/structuredContent/took")
    (conversation,) = json.loads(trace.read_text())["conversations"]
    assert conversation["ignore"] == ["/structuredContent/took"]
    assert '"at": 2' in trace.read_text()
    assert not [
        secret for secret in ("A-1111", "A-2222", "Zanzibar", "Timbuktu") if secret in trace.read_text()
    ]


def test_history_agrees_with_the_terminal_on_a_redacted_value_that_varies(mrtr, server, record, tmp_path):
    def signed(_):
        number = len(server.requests)
        return done(f"Job j{number:07} is at https://files.example/a?sig=Zx81kQp0Lm4Tn7Vb{number:04}")

    trace, folder = record([signed]), os.environ["MRTR_DATA_DIR"]
    assert "[secret:sig]" in trace.read_text()
    for flags in (["--learn"], []):
        mrtr("replay", trace, *flags, "-t", server.url)
    with Store(Path(folder)) as store:
        verdicts = [verdicts_of(store, listed.id) for listed in store.history.page().conversations]
    assert [verdict.status for own in verdicts for verdict in own or ()] == ["passed"] * 3


def test_on_windows_arguments_arrive_as_typed(monkeypatch, capsys):
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr("sys.argv", ["mrtr", "$PATH"])
    with pytest.raises(SystemExit):
        start.run()
    assert "'$PATH'" in capsys.readouterr().err
