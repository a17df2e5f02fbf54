"""The reference names all that the code has, and nothing else."""

import re
import tomllib

import click
import pytest

from inspector.app.project import RUN_KEYS, SERVER_KEYS, TOOL_KEYS, read_project
from inspector.check.tries import TRIES
from inspector.cli import COMMANDS, main
from inspector.cli.exits import Exit
from inspector.cli.server import server_options
from tests.support.processes import ROOT


def sections_of(page):
    opening, *parts = (ROOT / "docs" / page).read_text(encoding="utf-8").split("\n## ")
    return {"": opening} | dict(part.split("\n", 1) for part in parts)


def flags_of(command):
    options = [each for each in command.params if isinstance(each, click.Option)]
    return {flag for each in options for flag in (*each.opts, *each.secondary_opts)}


def first_cells(text):
    return re.findall(r"^\| (.*?) \|", text, re.M)


def flags_in_tables(text):
    return set(re.findall(r"`(--?[A-Za-z][\w-]*)", " ".join(first_cells(text))))


def variables_in(paths):
    texts = (path.read_text(encoding="utf-8") for path in paths if path.is_file())
    return {name for text in texts for name in re.findall(r"\bMRTR_[A-Z_]*[A-Z]\b", text)}


MANUAL = sections_of("commands.md")
SERVER_FLAGS = flags_of(click.command()(server_options(lambda options: None)))


def test_the_commands():
    assert {name for name in MANUAL if name.startswith("`")} == {f"`mrtr {name}`" for name in COMMANDS}


def test_the_shared_flags():
    assert flags_in_tables(MANUAL[""]) == flags_of(main) | {"-h", "--help"}
    assert flags_in_tables(MANUAL["Naming a server"]) == SERVER_FLAGS


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_exactly_the_flags_of_its_section(name):
    command, text = main.get_command(None, name), MANUAL[f"`mrtr {name}`"]
    shared = SERVER_FLAGS if "[server flags](#naming-a-server)" in text else set()
    assert flags_of(command) - flags_of(main) == flags_in_tables(text) | shared
    for option in command.params:
        if isinstance(option, click.Option):
            assert option.help and not option.hidden, option.name
            for choice in getattr(option.type, "choices", ()) if option.name != "protocol" else ():
                assert f"`{choice}`" in text


def test_the_keys_of_the_project_file(tmp_path):
    page, keys = MANUAL["The project file"], SERVER_KEYS | RUN_KEYS | TOOL_KEYS
    rows = re.findall(r"^\| (`.*?) \| (.*?) \|", page, re.M)
    documented = {key: takes for names, takes in rows for key in re.findall(r"`(.*?)`", names)}
    assert documented == {key: kind.description for key, (_, kind) in keys.items()}
    flags = flags_of(main.get_command(None, "check")) | flags_of(main.get_command(None, "replay"))
    assert {key for key in keys if f"--{key}" not in flags} == {"command", "env-file", "traces", "skip-tool"}
    (example := tmp_path / "mrtr.toml").write_text(re.search(r"```toml(.*?)```", page, re.S)[1])
    assert read_project(example).accepted


def test_the_tries():
    listed = re.findall(r"`([a-z-]+)`", " ".join(first_cells(sections_of("check.md")["The tries"])))
    assert sorted(listed) == sorted(["good-run", "repeat", "explore", *TRIES])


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
    rows = first_cells(sections_of("architecture.md")["Layers"])[1:]
    assert [" | ".join(re.findall(r"`(\w+)", row)) for row in rows] == contracts[0]["layers"]
