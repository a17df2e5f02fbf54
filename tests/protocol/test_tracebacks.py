import io
import json
import logging

import pytest
from rich.console import Console
from rich.logging import RichHandler

from inspector.protocol.tracebacks import root_exception
from tests.support.processes import ROOT


def order():
    json.loads("x")


def wrapped():
    try:
        order()
    except ValueError as error:
        raise RuntimeError("Error executing tool order") from error


def badly_handled():
    try:
        order()
    except ValueError:
        return {}["size"]


def logged(function, width=None, boxed=False):
    out = io.StringIO()
    rich = RichHandler(console=Console(file=out, width=width), rich_tracebacks=boxed)
    logger = logging.Logger("server")
    logger.addHandler(rich if width else logging.StreamHandler(out))
    try:
        function()
    except Exception:
        logger.exception("Tool failed")
    return [line.rstrip() for line in out.getvalue().splitlines()]


@pytest.mark.parametrize(
    ("width", "boxed"), [(None, False), (80, False), (87, False), (200, False), (80, True)]
)
def test_the_root_exception_and_the_last_own_frame(width, boxed):
    raised = root_exception([*logged(badly_handled), *logged(wrapped, width, boxed)])
    assert raised.exception.endswith("JSONDecodeError: Expecting value: line 1 column 1 (char 0)")
    assert str(raised.place) == f'File "{__file__}", line {order.__code__.co_firstlineno + 1}, in order'
    assert not raised.followed


def test_a_bug_in_a_handler_is_the_root_and_later_lines_are_not_its_message():
    raised = root_exception([*logged(badly_handled), "Goodbye"])
    assert (raised.exception, raised.place.function) == ("KeyError: 'size'", "badly_handled")
    assert raised.followed


def test_what_is_no_traceback_or_is_cut_short_gives_nothing():
    for lines in ([], [""], ["Error: no", "at noon"], logged(order)[:4]):
        assert root_exception(lines) is None


@pytest.mark.parametrize(
    ("name", "brief", "words"),
    [
        ("node", "TypeError in server.mjs, line 1", "reading 'city'"),
        ("node-cause", "TypeError in server.mjs, line 1", "reading 'city'"),
        ("go", "panic in main.go, line 3", "nil pointer dereference"),
        ("rust", "panic in main.rs, line 1", "on a `None` value"),
    ],
)
def test_the_crashes_of_other_runtimes(name, brief, words):
    lines = (ROOT / f"tests/fixtures/crashes/{name}.txt").read_text().splitlines()
    raised = root_exception(["Error: an earlier one", "    at run (/app/other.js:9:1)", "Listening", *lines])
    assert (raised.brief, raised.followed) == (brief, False)
    assert words in raised.exception
    assert root_exception([*lines, "Goodbye"]).followed


def test_dotnet_without_symbols_names_the_method():
    lines = ["System.Exception: No", "   at System.Int32.Parse(String s)", "   at Shop.Book(String city)"]
    assert root_exception(lines).text == "In Shop.Book\nSystem.Exception: No"
