"""Every lesson does what its words say."""

import ast
import json
import re
import runpy
import subprocess
import sys
from dataclasses import replace

import pytest

import inspector
from inspector.lessons.copies import Copy, copies_folder, lesson_named, lessons
from tests.docs.test_reference import sections_of
from tests.support import warm
from tests.support.processes import ROOT

# What example answers bring about, in the lessons that are not checked in full.
ENDINGS = {
    "one-question": "Hello, ",
    "kinds-of-answer": " starts ",
    "state-only": "Counted 3 pages, one in each round.",
    "several-rounds": "Welcome, ",
    "no-fields": "The bin is empty.",
    "older-clients": ": completed",
    "compatibility": "Ding!",
    "resolve": "Welcome, ",
}
# The try that finds each lesson's fault. The first is found by the good run, whatever is tried.
FOUND_BY = {
    "earlier-answer-expected": "decline",
    "decline-loops": "decline",
    "capability-undeclared": "capability",
    "state-needs-process": "restart",
    "effect-every-round": "every-round",
    "two-confirmations": "two-confirmations",
    "internal-error": "explore",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the lessons' own warm process, whose forks start sooner than the suite's."""
    folder = copies_folder(tmp_path_factory.mktemp("lessons"))
    command = warm.python(ROOT / "inspector/lessons/forking.py")
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield folder.parent


def faults(folder, lesson, code, **options):
    (copy := Copy(folder, lesson)).save(code)
    with inspector.connect(list(copy.server.command), cwd=copy.server.cwd) as server:
        report = getattr(server, lesson.found_by)(next(iter(server.tools)), lesson.arguments, **options)
    assert options or len(report.conversation.branches) > 1
    return {each.rule for each in report.findings if each.severity != "info"}


@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.name)
def test_it_works_or_has_its_fault_until_it_is_mended(mrtr, folder, lesson):
    if lesson.name in ENDINGS:
        (copy := Copy(folder, lesson)).save(lesson.code)
        (tool,) = re.findall(r"@server.tool\(\)\n(?:async )?def (\w+)", lesson.code)
        call = ("call", tool, "--auto", "--json", "--args", json.dumps(lesson.arguments))
        called = json.loads(mrtr(*call, "--cwd", copy.server.cwd, "--", *copy.server.command).stdout)
        assert ENDINGS[lesson.name] in called["result"]["content"][0]["text"]
        assert (len(called["rounds"]) > 1, called["findings"]) == (True, [])
        return
    if lesson.fault:
        assert lesson.fault in faults(folder, lesson, lesson.code, tries=FOUND_BY[lesson.fault])
    assert faults(folder, lesson, lesson.mended) == set()


def test_each_is_listed_and_needs_only_the_sdk():
    assert {each.file_name for each in lessons()} == {
        path.name for path in (ROOT / "templates/course").glob("*.py")
    }
    listed = sections_of("page.md")["Lessons"].partition("to a file:")[2]
    assert re.findall(r"`(.*?)`", listed) == [lesson.name for lesson in lessons()]
    for lesson in lessons():
        imports = [
            node
            for node in ast.walk(ast.parse(lesson.mended))
            if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        names = {getattr(node, "module", node.names[0].name).partition(".")[0] for node in imports}
        assert names - sys.stdlib_module_names <= {"mcp", "pydantic"}
        assert all(lesson.code.count(old) == 1 for old, _ in lesson.fix)


@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.name)
def test_each_copy_of_a_lesson_makes_a_key_of_its_own(lesson, tmp_path, monkeypatch):
    used = []
    monkeypatch.delenv("STATE_KEY", raising=False)
    monkeypatch.setattr("mcp.server.request_state.RequestStateSecurity", lambda keys: used.extend(keys))
    for name in ("mine.py", "yours.py", "mine.py"):
        (tmp_path / name).write_text(lesson.mended)
        runpy.run_path(str(tmp_path / name))
    assert bool(used) == ("request_state_security" in lesson.code)
    if used:
        mine, yours, mine_again = used
        assert mine == mine_again != yours and mine not in lesson.mended


def test_new_writes_a_wizard_and_never_overwrites(mrtr, tmp_path):
    path = tmp_path / "my servers" / "server.py"
    first, second = mrtr("new", path).stdout.splitlines()
    assert first.startswith("mrtr -- ") and second.startswith("mrtr check ") and first.endswith(f"'{path}'")
    with inspector.connect(list(warm.python(path))) as server:
        asked = server.call("wizard")
        assert asked.accept(name="Ada").accept(age=36).text == "Welcome, Ada! You are 36 years old."
        assert asked.decline().text.startswith("Stopped.")
    assert path.with_suffix(".key").stat().st_mode & 0o077 == 0
    path.write_text("mine")
    assert "exists already" in mrtr("new", path, code=2).stderr
    assert path.read_text() == "mine"


def test_the_starter_asks_or_guides_every_client(folder):
    (copy := Copy(folder, lesson_named("starter"))).save(copy.lesson.code)
    with inspector.connect(list(copy.server.command), cwd=copy.server.cwd) as server:
        cells = server.check("wizard", tries="decline", clients=True).clients
        # claude-code-vscode declines every form without showing it, so the reply to a no guides too.
        assert "call again with `name` and `age`" in server.call("wizard").decline().text
        assert server.call("wizard", {"name": "Ada", "age": 36}).text == "Welcome, Ada! You are 36 years old."
        assert server.call("wizard", {"name": "Ada", "age": -1}).ask.key == "age"
    guided = ["claude-ai", "cline", "cline-cli", "codex-0.151", "gemini-cli", "opencode", "zed"]
    exceptions = dict.fromkeys(guided, "degraded") | {"cursor": "unknown", "claude-code-vscode": "fails"}
    assert {name: cell.status for name, cell in cells.items() if cell.status != "works"} == exceptions
    assert len(cells) == 20
    # It already does what a remedy would advise.
    assert cells["zed"].remedy == ""


def test_arguments_that_skip_the_starters_questions_are_not_taken_for_a_lack_of_data(folder):
    (copy := Copy(folder, lesson_named("starter"))).save(copy.lesson.code)
    with inspector.connect(list(copy.server.command), cwd=copy.server.cwd) as server:
        report = server.explore("wizard")
    assert report.complete and "ran out" not in str(report)


def test_the_starter_guides_an_older_client_that_has_no_session(tmp_path):
    (path := tmp_path / "server.py").write_text(lesson_named("starter").code)
    app = runpy.run_path(str(path))["server"].streamable_http_app(stateless_http=True)
    with inspector.connect(app, protocol="2025-11-25") as server:
        assert server.call("wizard").text == "Ask the user, then call again with `name` and `age`."


def test_new_from_a_lesson(mrtr, tmp_path):
    assert "one-question" in mrtr("new", tmp_path / "a.py", "--from", "nope", code=2).stderr
    assert "starts broken" in mrtr("new", tmp_path / "a.py", "--from", "forgetful-wizard").stderr
    assert (tmp_path / "a.py").read_text() == lesson_named("forgetful-wizard").code


def test_check_also_finds_the_bug_behind_a_choice_as_its_lesson_says(folder):
    lesson = replace(lesson_named("every-path"), found_by="check")
    assert lesson.fault in faults(folder, lesson, lesson.code)
