"""Installs the built wheel in a clean environment, and tries each front end there."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import httpx

from inspector import __version__
from tests.support.processes import ROOT, running
from tests.support.python_page import ANSWERING, ASYNC, CONFIGURATION, FIRST, PYTEST, SERVER, aimed_at

INSTALL = ("install", "--prefer-binary", "--constraint", ROOT / "scripts/constraints.txt")


def run(folder, *argv):
    done = subprocess.run(argv, cwd=folder, capture_output=True, encoding="utf-8", timeout=600)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, argv))} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def expect(what, wanted, text):
    if wanted not in text:
        sys.exit(f"{what} lacks {wanted!r}:\n{text[:2000]}")
    print(f"ok: {what}", flush=True)


def check_page(folder, mrtr):
    with (
        running(mrtr, "ui", "--no-browser", "--port", "0", cwd=folder) as ui,
        httpx.Client(follow_redirects=True, trust_env=False, timeout=30) as browser,
    ):
        page = browser.get(ui.url).raise_for_status()
        expect("the first page", "/static/all.js", page.text)
        script = browser.get(page.url.join("/static/all.js")).raise_for_status()
        expect("the page's script", "htmx", script.text)
        browser.headers["X-Inspector-Key"] = ui.url.partition("?token=")[2]
        lesson = browser.post(page.url.join("/lessons/one-question"))
        for _ in range(300):
            # The round is on the page while it still runs, and gets its line with the reply.
            first_round = lesson.text.partition('aria-label="Round 1"')[2]
            if "data-go-to-line" in first_round:
                break
            time.sleep(0.1)
            lesson = browser.get(lesson.url)
        expect("a lesson's first round", "data-go-to-line", first_round)
        download = browser.get(page.url.join("/lessons/one-question/download")).raise_for_status()
        (folder / "lesson.py").write_bytes(download.content)


def check_own_servers(folder, pip, mrtr):
    """The downloaded lesson and the file of `mrtr new`, where only `mcp` is installed."""
    venv.create(folder / "bare")
    python = folder / "bare/bin/python"
    run(folder, pip, "--python", python, *INSTALL, "--no-compile", "mcp")
    run(folder, mrtr, "new", "new.py")
    for file, tool, wanted in (("lesson.py", "greet", "Hello, Ada"), ("new.py", "wizard", "Welcome, Ada")):
        said = run(folder, mrtr, "call", tool, "--set", "name=Ada", "--auto", "--", python, file)
        expect(f"{file} with only mcp", wanted, said)


def check_call(folder, mrtr):
    with running(mrtr, "playground", "--port", "0", cwd=folder) as playground:
        answers = ["--set", "name=Ada", "--set", "age=36"]
        output = run(folder, mrtr, "call", "wizard", "-t", playground.url, *answers, "--json")
    expect("the clients' profiles", "typescript-sdk", run(folder, mrtr, "clients"))
    expect("the wizard's result", "Welcome, Ada! You are 36 years old.", output)


def check_library(folder, python):
    """The first example of docs/python.md, as a user's file."""
    shutil.copy(SERVER, folder / "server.py")
    command = '["python", "server.py"]'
    with running(python, "server.py", "--http", cwd=folder) as over_http:
        examples = {
            "stdio": FIRST,
            "http": aimed_at(FIRST, command, repr(over_http.url)),
            "in_process": "from server import server as mine\n" + aimed_at(FIRST, command, "mine"),
        }
        for name, example in examples.items():
            (folder / f"{name}_example.py").write_text(f"{example}print(done.text)\n")
            expect(f"the library, {name}", "Welcome, Ada!", run(folder, python, f"{name}_example.py"))
    for name, example in {"answering": ANSWERING, "async": ASYNC, "test": PYTEST}.items():
        (folder / f"{name}_example.py").write_text(example)
    files = [path.name for path in folder.glob("*_example.py")]
    expect("a user's types", "Success", run(folder, python, "-m", "mypy", "--strict", *files))


def check_plugin(folder, python):
    """One test, and the two branches of the trace that the example saved."""
    (folder / "pyproject.toml").write_text(CONFIGURATION)
    expect("the pytest plugin", "3 passed", run(folder, python, "-m", "pytest"))


def main(folder):
    os.environ.pop("PYTHONPATH", None)
    os.environ["MRTR_DATA_DIR"] = str(folder / "data")
    venv.create(folder / "venv", with_pip=True)
    pip, mrtr = folder / "venv/bin/pip", folder / "venv/bin/mrtr"
    install = [pip, *INSTALL]

    run(folder, pip, "wheel", "--no-deps", "--wheel-dir", folder / "dist", ROOT)
    run(folder, *install, *(folder / "dist").glob("*.whl"), "mypy", "pytest")
    check_page(folder, mrtr)
    check_own_servers(folder, pip, mrtr)
    check_call(folder, mrtr)
    os.environ["PATH"] = f"{pip.parent}{os.pathsep}{os.environ['PATH']}"
    check_library(folder, pip.with_name("python"))
    check_plugin(folder, pip.with_name("python"))

    # Only the dependencies stay, which saves installing them twice.
    run(folder, pip, "uninstall", "--yes", "mrtr-inspector")
    run(folder, *install, f"git+{ROOT.as_uri()}")
    expect("the version installed from git", __version__, run(folder, mrtr, "--version"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
