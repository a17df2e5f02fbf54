import asyncio
import json
import shlex
import sys
import threading

import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

import inspector
from inspector.protocol.model import Server
from inspector.store import Store
from tests.servers import sound_wizard
from tests.support.certificates import PLAIN_HTTP
from tests.support.processes import ROOT, has_ended, raw_stdio, running
from tests.support.scripted import done

UNTOUCHED = """
import gc, logging, os, signal, sys, threading, warnings
def state():
    handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
    blanked = [name for name, module in sys.modules.items() if module is None]
    return handlers, blanked, gc.get_threshold(), gc.isenabled(), logging.root.handlers[:], dict(os.environ)
before = state()
import inspector
light = not {"asyncio", "httpx", "sqlite3"} & sys.modules.keys()
with inspector.connect(sys.argv[1]) as server:
    server.call("echo")
print(light, state() == before, threading.active_count())
"""


def test_it_leaves_no_trace_on_the_process_or_the_disk(server, tmp_path):
    server.on("tools/call", done())
    env = {"MRTR_DATA_DIR": tmp_path / "data", "HOME": tmp_path, "PYTHONPATH": ROOT}
    with running(sys.executable, "-c", UNTOUCHED, server.url, env=env, cwd=tmp_path, cold=True) as script:
        assert (script.url, script.process.wait(), script.stderr()) == ("True True 1", 0, "")
    assert list(tmp_path.iterdir()) == []


def test_a_command_line_gets_its_settings_and_ends_with_the_connection(tmp_path):
    with inspector.connect(shlex.join(raw_stdio()), env={"MODE": "x"}, cwd=tmp_path) as server:
        where = json.loads(server.call("where", {"variable": "MODE"}).text)
    assert (where["value"], where["cwd"], has_ended(where["pid"])) == ("x", str(tmp_path), True)


def test_a_saved_name_is_read_and_only_a_data_folder_is_written_to(server, isolated_data_dir):
    server.on("tools/call", done())
    with Store(isolated_data_dir) as store:
        asyncio.run(store.servers.save(Server("true", server.url, headers=(("X-User", "ada"),))))
        for settings, stored in (({}, 0), ({"data_dir": isolated_data_dir}, 1)):
            with inspector.connect("true", **settings) as connected:
                connected.call("echo")
            assert len(store.history.page().conversations) == stored
    assert server.received("tools/call")[0].headers["X-User"] == "ada"


def test_a_built_in_name(isolated_data_dir):
    with inspector.connect("playground") as server:
        assert "wizard" in server.tools
    assert list(isolated_data_dir.iterdir()) == []


def test_a_sign_in_is_missed_and_then_used(mrtr, oauth_server, monkeypatch, isolated_data_dir):
    with pytest.raises(inspector.UnreachableError, match=r"(?s)mrtr login .*client_credentials=True"):
        inspector.connect(oauth_server.url)
    assert list(isolated_data_dir.iterdir()) == []
    monkeypatch.setattr("webbrowser.open", lambda url: httpx.get(oauth_server.consent(url), **PLAIN_HTTP))
    mrtr("login", oauth_server.url)
    machine = {"client_credentials": True, "client_id": "machine", "client_secret": "machine-secret"}
    for settings in ({}, machine):
        with inspector.connect(oauth_server.url, **settings) as server:
            assert server.call("wizard").status == "input_required"


def test_an_asgi_app_runs_in_this_process_with_its_lifespan():
    inner = sound_wizard.server.streamable_http_app()
    app = Starlette(routes=[Mount("/api", inner)], lifespan=inner.router.lifespan_context)
    with inspector.connect(app, path="/api/mcp") as server:
        assert server.call("wizard").accept(name="Ada").number == 2
    with pytest.raises(inspector.UnreachableError, match=r"The app did not start: .*only be called once"):
        inspector.connect(app, path="/api/mcp")


@pytest.mark.anyio
async def test_both_forms_work_under_a_running_loop(tmp_path):
    with inspector.connect(sound_wizard.server) as plain:
        recorded = plain.call("wizard").accept(name="Ada").conversation
    async with inspector.connect_async(sound_wizard.server) as server:
        first = await server.call("wizard")
        ada, grace = await asyncio.gather(first.accept(name="Ada"), first.accept(name="Grace"))
        assert ("Ada" in ada.ask.message, "Grace" in grace.ask.message) == (True, True)
        assert (await server.replay(recorded)).passed
        assert (await server.check("wizard", budget=3)).passed


@pytest.mark.parametrize(
    ("target", "settings", "kind", "said"),
    [
        ("nowhere", {}, inspector.InputError, r'Saved: playground, broken.*\["python", "server.py"\]'),
        (["no-such-program"], {}, inspector.UnreachableError, "no-such-program"),
        ([], {}, inspector.InputError, "none of them"),
        (
            ["true"],
            {"headers": {"A": "b"}},
            inspector.InputError,
            "headers= and ca_file= are for a URL.*env=",
        ),
        ("playground", {"headers": {"A": 1}}, inspector.InputError, "names to strings"),
        ("playground", {"timeout": 0}, inspector.InputError, "above 0"),
        ("playground", {"protocol": "2030"}, inspector.InputError, "one of 2026-07-28"),
        ("playground", {"header": {}}, TypeError, "Did you mean headers="),
    ],
)
def test_a_failure_speaks_of_keywords_and_leaves_no_thread(target, settings, kind, said):
    with pytest.raises(kind, match=said) as refused:
        inspector.connect(target, **settings)
    assert " --" not in str(refused.value)
    assert "mrtr" not in [thread.name for thread in threading.enumerate()]
