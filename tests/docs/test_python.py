"""docs/python.md is true. scripts/check-wheel runs its first example from the wheel, over each transport."""

import inspect
import re

import pytest

import inspector
from inspector import api
from inspector.api.answers import Edits
from inspector.api.options import CheckOptions, ExploreOptions, ReplayOptions, Settings
from tests.docs.test_reference import SERVER_FLAGS, first_cells, sections_of
from tests.servers import sound_wizard
from tests.support.billing import billing
from tests.support.python_page import ANSWERING, ASYNC, FIRST, ONE_TRY, PAGE, aimed_at

WORDS = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE))))


def test_the_first_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"target": sound_wizard.server}
    exec(aimed_at(FIRST, '["python", "server.py"]', "target"), names)
    assert names["stopped"].is_error
    assert len(inspector.load("traces")[0].branches) == 2


def test_the_examples_on_the_playground(playground_url, capsys):
    for example in (ANSWERING, ASYNC):
        exec(aimed_at(example, '"playground"', repr(playground_url)), {})
    assert "Ada" in capsys.readouterr().out


def test_the_example_of_one_try_passes_and_would_catch_the_bug(playground_url):
    def run(url, tool):
        names = {}
        exec(aimed_at(aimed_at(ONE_TRY, '"playground"', repr(url)), '"transfer"', repr(tool)), names)
        names["test_a_double_click_pays_once"]()

    run(playground_url, "transfer")
    raced = pytest.raises(inspector.FindingsError, match="effect-raced")
    with billing("claims too late", extras=["bank"]) as (faulty, _), raced:
        run(faulty.address, "pay")


def test_the_public_names():
    listed = re.findall(r"`(\w+)`", " ".join(first_cells(sections_of("python.md")["What is public"])))
    assert sorted(listed) == sorted(inspector.__all__) == sorted(api.__all__)


@pytest.mark.parametrize("name", inspector.__all__)
def test_every_member_is_described(name):
    offered = getattr(inspector, name)
    if inspect.isclass(offered) and not issubclass(offered, Exception):
        members = {*dir(offered), *getattr(offered, "__dataclass_fields__", ())}
        assert {member for member in members if not member.startswith("_")} - WORDS == set()


def test_the_keywords_are_described_and_match_the_server_flags():
    for keywords in (Settings, ReplayOptions, CheckOptions, ExploreOptions, Edits):
        assert keywords.__annotations__.keys() - WORDS == set()
    flags = {flag[2:].replace("-", "_") for flag in SERVER_FLAGS if flag.startswith("--")}
    assert flags ^ Settings.__annotations__.keys() == {
        "target",
        "as",
        "as_client",
        "header",
        "headers",
        "max_rounds",
        "data_dir",
        "path",
        "project",
        "no_copy",
        "ignore_change",
        "ignore_changes",
    }
