"""The reference names all that the code has, and nothing else."""

import re
import tomllib

import click
import pytest

from inspector.app.project import RUN_KEYS, SERVER_KEYS, TOOL_KEYS, read_project
from inspector.cli import COMMANDS, main
from inspector.cli.exits import Exit
from inspector.cli.server import server_options
from tests.docs.generate import PAGES, options_of, regenerated
from tests.support.processes import ROOT


def sections_of(page):
    opening, *parts = (ROOT / "docs" / page).read_text(encoding="utf-8").split("\n## ")
    return {"": opening} | dict(part.split("\n", 1) for part in parts)


def flags_of(command):
    return {flag for option in options_of(command) for flag in (*option.opts, *option.secondary_opts)}


def first_cells(text):
    return re.findall(r"^\| (.*?) \|", text, re.M)


def variables_in(paths):
    texts = (path.read_text(encoding="utf-8") for path in paths if path.is_file())
    return {name for text in texts for name in re.findall(r"\bMRTR_[A-Z_]*[A-Z]\b", text)}


MANUAL = sections_of("commands.md")
SERVER_FLAGS = flags_of(click.command()(server_options(lambda options: None)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_generated_parts_are_current(page):
    assert page.read_text(encoding="utf-8") == regenerated(page), "Run scripts/docs."


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_exactly_the_flags_of_its_section(name):
    command = main.get_command(None, name)
    (text,) = re.findall(rf"^### `mrtr {name}\b.*?(?=^###|\Z)", MANUAL["The commands"], re.M | re.S)
    quoted = " ".join(re.findall(r"`(-.*?)`", text))
    shared = SERVER_FLAGS if "It takes the server flags." in text else set()
    assert flags_of(command) - flags_of(main) == set(re.findall(r"(?<!\S)--?[A-Za-z][\w-]*", quoted)) | shared
    assert all(option.help and not option.hidden for option in options_of(command))


def test_the_keys_of_the_project_file(tmp_path):
    page, keys = MANUAL["The project file"], SERVER_KEYS | RUN_KEYS | TOOL_KEYS
    flags = flags_of(main.get_command(None, "check")) | flags_of(main.get_command(None, "replay"))
    assert {key for key in keys if f"--{key}" not in flags} == set(re.findall(r"^- `(.*?)`", page, re.M))
    (example := tmp_path / "mrtr.toml").write_text(re.search(r"```toml(.*?)```", page, re.S)[1])
    assert read_project(example).accepted


def test_the_exit_codes():
    assert first_cells(MANUAL["Exit codes"])[1:] == [str(each.value) for each in Exit]


def test_the_environment_variables():
    documented = set(re.findall(r"MRTR_\w+", " ".join(first_cells(MANUAL["Environment"]))))
    # The name of a config's input is made when it is read.
    assert documented == variables_in((ROOT / "inspector").rglob("*.py")) | {"MRTR_INPUT_ID"}
    for_scripts = variables_in([*(ROOT / "scripts").iterdir(), ROOT / ".ci/run"]) - documented
    assert for_scripts <= variables_in([ROOT / "docs/contributing.md"])


def test_the_layers():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    rows = first_cells(sections_of("contributing.md")["Layers"])[1:]
    assert [" | ".join(re.findall(r"`(\w+)", row)) for row in rows] == contracts[0]["layers"]


def test_every_file_that_contributors_are_pointed_to_exists():
    page = (ROOT / "docs/contributing.md").read_text(encoding="utf-8")
    paths = re.findall(r"`(\w+/[\w/]*(?:\.\w+|/))`", page)
    missing = [path for path in paths if not any((top / path).exists() for top in (ROOT, ROOT / "inspector"))]
    assert paths and not missing
