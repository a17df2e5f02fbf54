"""Runs pytest itself, in a project of its own."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import uuid

import httpx
import pytest

import inspector
from tests.support import warm
from tests.support.certificates import PLAIN_HTTP
from tests.support.processes import ROOT, raw_stdio, running, start
from tests.support.scripted import asks, done, form

NAME = asks("s", login=form("Who?", name="string", password="string"))
# The entry point itself is tried by scripts/check-wheel.
ONLY_OURS = ("--disable-plugin-autoload", "-p", "inspector.pytest_plugin")


@pytest.fixture
def run(tmp_path):
    def run(*args, code=0, folder=tmp_path, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_dot_", ".")).write_text(text)
        argv = (sys.executable, "-m", "pytest", *ONLY_OURS, *args)
        # xdist starts its workers with options that a forked Python does not take.
        with start(
            argv, "-n" in args, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            output = process.stdout.read()
            assert process.wait() == code, output
        return output

    return run


@pytest.fixture
def greeting(server):
    """Its one item is the word that the server greets with."""
    word = ["Hello"]

    def tool(request):
        answer = request.params.get("inputResponses", {}).get("login")
        return done(f"{word[0]}, {answer.get('content', {}).get('name')}") if answer else NAME

    server.on("tools/call", tool)
    return word


@pytest.fixture
def trace(server, greeting, tmp_path):
    with inspector.connect(server.url) as connected:
        first = connected.call("echo")
        for name in ("Ada", "Bob", "Cy"):
            first.accept(name=name)
    return first.conversation.save(tmp_path / "traces/echo.mrtr.json")


def test_without_a_target_it_loads_nothing_and_names_the_traces_that_it_skips(trace, tmp_path):
    (tmp_path / "test_a.py").write_text(
        "import sys\n"
        "def test_light(): assert not {'inspector.api', 'httpx', 'filelock'} & sys.modules.keys()\n"
        "def test_needs(mrtr): pass\n"
    )
    argv = (sys.executable, "-m", "pytest", *ONLY_OURS)
    output = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=60).stdout
    assert "1 passed, 1 skipped, 1 error" in output
    assert "Not replayed: traces/echo.mrtr.json. No server to test. Pass --mrtr-target" in output


def test_a_command_in_the_ini_runs_in_its_folder_for_sync_and_async_tests(run, tmp_path):
    (tmp_path / "below").mkdir()
    (tmp_path / "below/test_a.py").write_text(
        "import json, pytest\n"
        "def test_sync(mrtr):\n"
        f"    assert json.loads(mrtr.call('where', {{'variable': 'A'}}).text)['cwd'] == {str(tmp_path)!r}\n"
        "@pytest.mark.anyio\n"
        "@pytest.mark.parametrize('anyio_backend', ['asyncio'])\n"
        "async def test_async(mrtr): assert mrtr.call('wizard').status == 'input_required'\n"
    )
    ini = f"[pytest]\nmrtr_target = {shlex.join(raw_stdio())}\n"
    assert "2 passed" in run("-p", "anyio.pytest_plugin", folder=tmp_path / "below", pytest_dot_ini=ini)


def test_each_branch_is_a_test_and_workers_update_one_file_together(run, server, greeting, trace):
    target = f"--mrtr-target={server.url}"
    assert re.findall(r"echo.mrtr.json::(\S+) PASSED", run(target, "-v")) == [
        "1-echo-Ada",
        "2-echo-Bob",
        "3-echo-Cy",
    ]
    greeting[0] = "Hi"
    output = run(target, "-k", "Bob", code=1)
    assert re.search(r'(?s)- "Hello, Bob"\s+\+ "Hi, Bob".*--mrtr-update.*MRTR rounds.*mrtr ui --open', output)
    assert f"Updated {trace}" in run(target, "--mrtr-update", "-p", "xdist.plugin", "-n", "2")
    assert [branch[-1].text for branch in inspector.load(trace)[0].branches] == [
        "Hi, Ada",
        "Hi, Bob",
        "Hi, Cy",
    ]


def test_a_fixture_gives_the_target_and_a_flag_the_redacted_value(run, server, greeting, tmp_path):
    with inspector.connect(server.url) as connected:
        connected.call("echo").accept(password="old-horse").conversation.save(tmp_path / "a.mrtr.json")
    conftest = (
        "import inspector, pytest\n"
        "@pytest.fixture(scope='session')\n"
        "def mrtr_target():\n"
        f"    with inspector.connect({server.url!r}, headers={{'X-User': 'ada'}}) as server: yield server\n"
    )
    assert "--mrtr-set NAME=VALUE" in run(code=1, conftest_dot_py=conftest)
    assert "1 passed" in run("--mrtr-set", "password=new-horse")
    last = server.received("tools/call")[-1]
    assert (last.headers["X-User"], "new-horse" in json.dumps(last.params)) == ("ada", True)


def test_an_app_of_the_sdk_serves_one_test_after_another(run):
    tests = (
        "import pytest\n"
        "from mcp.server.mcpserver import MCPServer\n"
        "app = MCPServer('mine').streamable_http_app()\n"
        "@pytest.fixture\n"
        "def mrtr_target(): return app\n"
        "@pytest.mark.parametrize('turn', [1, 2])\n"
        "def test_it(mrtr, turn): assert mrtr.tools == {}\n"
    )
    assert "2 passed" in run(test_a_dot_py=tests)


def test_a_failure_under_xdist_shows_redacted_rounds_and_a_command_that_opens_them(run, server, greeting):
    test = (
        "def test_it(mrtr):\n    assert not mrtr.call('echo').accept(name='Ada', password='hunter2'*2).text\n"
    )
    output = run(f"--mrtr-target={server.url}", "-p", "xdist.plugin", "-n", "1", code=1, test_a_dot_py=test)
    shown = output.partition("MRTR rounds")[2]
    assert ("Round 2" in shown, "[secret:password]" in shown, "hunter2hunter2" in shown) == (
        True,
        True,
        False,
    )
    _, *arguments = shlex.split(re.search(r"mrtr ui --open .*", shown)[0])
    with (
        running(sys.executable, "-m", "inspector", *arguments, "--no-browser", "--port", "0") as page,
        httpx.Client(follow_redirects=True, **PLAIN_HTTP) as browser,
    ):
        html = browser.get(page.url).text
    assert ("Hello, Ada" in html, "hunter2hunter2" in html) == (True, False)


def test_a_bad_trace_or_server_is_named_without_a_traceback(run, trace, tmp_path):
    output = run("--mrtr-target=nowhere", code=1)
    assert ("mrtr_target: “nowhere” is neither" in output, "inspector/" in output) == (True, False)
    trace.write_bytes(trace.read_bytes()[:200])
    assert "echo.mrtr.json is cut off" in run("--mrtr-target=playground", code=2)


def test_traces_learn_what_varies_after_a_setup_command(run, server, tmp_path):
    server.on("tools/call", lambda _: done(f"Ticket t{len(server.requests):07}"))
    with inspector.connect(server.url) as connected:
        connected.call("echo").conversation.save(tmp_path / "ticket.mrtr.json")
    target = f"--mrtr-target={server.url}"
    assert "Let them vary with --mrtr-learn" in run(target, code=1)
    output = run(target, "--mrtr-learn", "--mrtr-setup=echo reset >> log")
    assert "Learned in ticket.mrtr.json, echo: ticket varies: t{counter}" in output
    assert (tmp_path / "log").read_text().count("reset") == 3


def test_a_trace_is_read_and_stored_once_for_all_of_its_tests(run, server, trace):
    conftest = (
        "from unittest.mock import Mock\n"
        "from inspector.app import replaying, sources\n"
        "sources.read_file = Mock(wraps=sources.read_file)\n"
        "replaying.import_files = Mock(wraps=replaying.import_files)\n"
        "def pytest_unconfigure(): print(sources.read_file.call_count, replaying.import_files.call_count)\n"
    )
    output = run(f"--mrtr-target={server.url}", conftest_dot_py=conftest)
    assert "3 passed" in output and output.endswith("\n1 1\n")


def test_a_scenario_makes_each_call_once_and_each_test_has_its_own_verdict(run, server, tmp_path):
    def shop(request):
        order = request.params["arguments"].get("order")
        return done(f"{word} {order}" if order else f"Order {uuid.uuid4()}")

    word = "Refunded"
    server.on("tools/call", shop)
    with inspector.connect(server.url) as connected:
        for _ in range(3):
            connected.call("echo", {"order": connected.call("echo", {}).text.split()[1]})
        # The file's order is not that of the replay.
        trace = inspector.save(tmp_path / "shop.mrtr.json", connected.conversations[::-1])
        assert connected.replay(trace, learn=True).passed
    word, before = "Lost", len(server.received("tools/call"))
    output = run(f"--mrtr-target={server.url}", "-v", code=1)
    assert re.findall(r"::(\d)-\S+ FAILED", output) == ["1", "3", "5"] and "3 passed" in output
    assert [part.count("Round 1") for part in output.split("MRTR rounds")[1:]] == [1, 1, 1]
    assert len(server.received("tools/call")) - before == 6
    assert "1 passed" in run(f"--mrtr-target={server.url}", "shop.mrtr.json::4-echo")
    assert len(server.received("tools/call")) - before == 6 + 3


def test_a_conftest_in_a_subfolder_gives_the_target_of_the_trace_beside_it(run, server, trace):
    conftest = f"import pytest\n@pytest.fixture\ndef mrtr_target(): return {server.url!r}\n"
    (trace.parent / "conftest.py").write_text(conftest)
    assert "3 passed" in run()


def test_a_trace_fails_when_every_branch_is_skipped(run, server, greeting, tmp_path):
    with inspector.connect(server.url) as connected:
        first = connected.call("echo")
        for header in ("X-One", "X-Two"):
            first.answer({"login": "decline"}, headers={header: "1"})
    first.conversation.save(tmp_path / "edited.mrtr.json")
    mock = shlex.join(warm.mrtr("mock", "edited.mrtr.json", "--stdio"))
    output = run(f"--mrtr-target={mock}", code=1)
    assert "Every branch of edited.mrtr.json was skipped" in output
    assert "1 failed, 1 skipped" in output


def test_a_project_gives_its_traces_and_on_request_a_test_for_each_tool(run, tmp_path):
    shutil.copy(ROOT / "tests/servers/ledger.py", tmp_path)
    (tmp_path / "tests").mkdir()
    command = json.dumps([sys.executable, "ledger.py"])
    project = f'command = {command}\ncopy = true\nbudget = 20\nenv.BUG = "early"\n'
    (file := tmp_path / "mrtr.toml").write_text(project)
    file.chmod(0o644)
    with inspector.connect(project=file) as server:
        server.call("pay").decline().conversation.save(tmp_path / "traces/no.mrtr.json")
    plain = run(pytest_dot_ini="[pytest]\ntestpaths = tests")
    assert "1 passed in" in plain and "--mrtr-check adds" in plain
    output = run("--mrtr-check", "-rsf", "-p", "xdist.plugin", "-n", "2", code=1)
    assert "FAILED mrtr.toml::pay" in output and "1 failed, 1 passed" in output and "asked nothing" in output
    ids = set(re.findall(r"error pay: .* id (\w+)", output))
    file.write_text(project + "".join(f'[[accept]]\nid = "{found}"\nreason = "Known."\n' for found in ids))
    assert "Known." in run("--mrtr-check", "mrtr.toml::pay")
    file.write_text(f'{project}skip-tool = "pay"')
    assert "nothing was tested" in run("--mrtr-check", "mrtr.toml", code=1)
