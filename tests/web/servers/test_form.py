from dataclasses import replace
from pathlib import Path

import pytest

from inspector.client.command_line import join, split
from inspector.protocol.model import Server
from inspector.web.servers.form import ServerForm


@pytest.mark.parametrize(
    ("line", "windows", "words"),
    [
        ("""run 'a b' "c \\" d" e\\ f '' '|' #1""", False, ["run", "a b", 'c " d', "e f", "", "|", "#1"]),
        ("run \\\n  ~/a '~/b'", False, ["run", f"{Path.home()}/a", "~/b"]),
        (r'"C:\My Tools\py.exe" C:\O' "'" r"Neil\a.py", True, [r"C:\My Tools\py.exe", r"C:\O'Neil\a.py"]),
        (
            r'x \\host\dir\ "a b\\" "{\"k\": 1}" "" "|"',
            True,
            ["x", "\\\\host\\dir\\", "a b\\", '{"k": 1}', "", "|"],
        ),
    ],
)
def test_a_command_is_split_as_its_shell_would_and_joins_back(line, windows, words):
    assert split(line, windows) == words
    assert split(join(words, windows), windows) == words


def test_leading_assignments_go_to_the_environment():
    posted = {
        "url": "A=1 B='x y' python app.py C=3",
        "env": 'export A=0\r\n# note\r\nD="4"',
        "headers": "junk",
    }
    server = ServerForm(Server(""), posted).server()
    assert (server.command, server.url) == (("python", "app.py", "C=3"), "")
    assert dict(server.env) == {"A": "1", "B": "x y", "D": "4"}
    assert (server.cwd, server.protocol) == (str(Path.cwd()), "auto")


@pytest.mark.parametrize(
    ("posted", "field", "cause"),
    [
        ({"url": ""}, "url", "URL, or the command"),
        ({"url": "A=1"}, "url", "URL, or the command"),
        ({"url": "python 'app.py"}, "url", "never closed"),
        ({"url": "cd app && python app.py"}, "url", "“&&” does not work"),
        ({"url": "localhost:8000/mcp"}, "url", "http://"),
        ({"url": "ws://localhost/mcp"}, "url", "must look like"),
        ({"url": "run --token [secret:token]"}, "url", "No value is saved"),
        ({"url": "run", "env": "A=1\nB"}, "env", "Line 2"),
        ({"url": "run", "protocol": "1999"}, "protocol", "auto"),
    ],
)
def test_bad_input_is_explained_beside_its_field(posted, field, cause):
    form = ServerForm(Server(""), posted)
    assert form.server() is None
    assert cause in form.problems[field]


def edited(saved, old, new):
    shown = ServerForm(saved).typed
    assert "hush" not in str(shown)
    return ServerForm(saved, shown | {"url": shown["url"].replace(old, new)}).server()


def test_secrets_of_a_url_are_hidden_and_kept():
    url = "https://me:hush%401@old.test/mcp?api_key=hush2&api_key=hush3&page=1"
    saved = Server("s", url, (("X-Key", "hush4"), ("X-Key", "hush5")), protocol="2025-06-18", id="1")
    assert edited(saved, "old.", "new.") == replace(saved, url=url.replace("old.", "new."))


def test_secrets_of_a_command_are_hidden_and_kept():
    rest = ("--token", "hush 'one'", "--api-key=hush2", "db://me:hush3@host", "hush-in-env")
    saved = Server("s", command=("old", *rest), env=(("TOKEN", "hush-in-env"), ("PEM", "hush\n5"), ("E", "")))
    assert edited(saved, "old", "new") == replace(saved, command=("new", *rest))


def test_an_imported_server_keeps_its_variables():
    saved = Server("s", "${BASE}/old", from_config=True, supplied=(("BASE", "hush"),))
    assert edited(saved, "old", "new") == replace(saved, url="${BASE}/new")
