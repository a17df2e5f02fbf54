import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from tests.support.inspector import inspector_on, signed_in
from tests.support.processes import ROOT

FIRST_PAGE = """
import asyncio, pathlib, sys
import inspector.cli.ui, inspector.web.serve
from inspector.limits import Limits
from inspector.store import Store
from inspector.web.app import create_app
from inspector.web.workbench import Workbench

async def send(message):
    if "status" in message:
        assert message["status"] == 200

async def main(store):
    await store.settings.set("server", "playground")
    app = create_app(Workbench(store, Limits()), "token", "127.0.0.1")
    app.user_middleware.clear()
    scope = {"type": "http", "method": "GET", "path": "/", "query_string": b"", "headers": [(b"host", b"x")]}
    await app(scope, None, send)

with Store(pathlib.Path(sys.argv[1])) as store:
    asyncio.run(main(store))
assert None not in sys.modules.values()
print(*sys.modules)
"""
# Stops as Ctrl+C would when FastAPI is first looked for, once the browser has been given its URL.
OPENING = """
import queue, sys, webbrowser
from inspector.cli.start import run

opened = queue.Queue()
webbrowser.open = opened.put

def stop_at_fastapi(event, arguments):
    if event == "import" and arguments[0] == "fastapi":
        print(opened.get(timeout=30))
        raise KeyboardInterrupt

sys.addaudithook(stop_at_fastapi)
run()
"""
SLOW = {"httpx", "jsonschema", "mcp", "rich", "inspector.lint", "inspector.web.features"}


def test_the_first_page_waits_for_nothing_that_it_does_not_need(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", FIRST_PAGE, tmp_path], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert SLOW & set(done.stdout.split()) == set()


def test_the_browser_is_started_before_the_slow_imports(tmp_path):
    command = [sys.executable, "-c", OPENING, "--port", "0", "--data-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)
    printed, opened = done.stdout.splitlines()
    assert (done.returncode, opened) == (0, printed) and "?token=" in opened


def test_a_request_that_waits_at_shutdown_gets_a_notice_and_no_traceback(tmp_path, server):
    server.on("server/discover", lambda _: [Event()])
    with inspector_on(tmp_path) as inspector, signed_in(inspector) as user, ThreadPoolExecutor() as pool:
        waiting = pool.submit(user.post, "/servers/new", data={"url": server.url})
        server.received("server/discover", 1)
        inspector.running.process.send_signal(signal.SIGINT)
        assert (waiting.result().status_code, waiting.result().headers["HX-Retarget"]) == (503, "#toast")
        inspector.running.process.wait(30)
