"""Writes the parts of the manual that come from the code. `scripts/docs` runs it."""

import inspect
import re
from collections import defaultdict
from typing import get_args

import click

from inspector.app.project import RUN_KEYS, SERVER_KEYS, TOOL_KEYS
from inspector.check.tries import TRIES
from inspector.check.tries.trial import Phase
from inspector.cli import COMMANDS, main
from inspector.cli.server import server_options
from inspector.lint import (
    asks,
    clients,
    content,
    envelopes,
    errors,
    flow,
    forms,
    lists,
    notifications,
    results,
    sampling,
    sdks,
    tasks,
    tries,
    urls,
)
from tests.support.processes import ROOT

DOCS = ROOT / "docs"
RULE_SECTIONS = {
    "Results and errors": (*results.RULES, *errors.RULES, *content.RULES),
    "Envelopes and HTTP": envelopes.RULES,
    "Notifications": notifications.RULES,
    "Asks": asks.RULES,
    "Forms": forms.RULES,
    "URLs": urls.RULES,
    "Sampling": sampling.RULES,
    "Rounds and state": flow.RULES,
    "Tasks": tasks.RULES,
    "Lists": lists.RULES,
    "Another client, seen through the proxy or in an import": clients.RULES,
    "Errors explained": sdks.RULES,
    "Found by a second try": tries.RULES,
}


def options_of(command):
    return [param for param in command.params if isinstance(param, click.Option)]


def one_line(text):
    return " ".join(text.split())


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def flag_line(option):
    """Gives an option as its help does, but without the range of a number."""
    usage, _ = option.get_help_record(click.Context(main))
    usage = re.sub(r"INTEGER( RANGE)?", "N", usage)
    default = f" Default: {option.default}." if option.show_default else ""
    return f"- `{usage}`: {option.help}{default}{' Repeatable.' if option.multiple else ''}"


SERVER_LINES = [flag_line(option) for option in options_of(click.command()(server_options(lambda _: None)))]


def list_commands():
    """Describes each flag at the first command that has it, and only names it at the later ones."""
    first_seen, sections = dict.fromkeys(SERVER_LINES, "Server flags"), []
    for name in COMMANDS:
        command = main.get_command(None, name)
        lines = {flag_line(option): option for option in options_of(command) if option.name != "data_dir"}
        is_about_server = all(line in lines for line in SERVER_LINES)
        own, shared = [], defaultdict(list)
        for line, option in lines.items():
            if line not in first_seen or "--json" in option.opts:
                first_seen[line] = f"As for `{name}`"
                own.append(line)
            elif not (is_about_server and line in SERVER_LINES):
                shared[first_seen[line]] += [*option.opts, *option.secondary_opts]
        own += [f"- {where}: {listed(flags)}." for where, flags in shared.items()]
        usage = " ".join(["mrtr", name, *command.collect_usage_pieces(click.Context(command))[1:]])
        about = one_line(command.help) + (" It takes the server flags." if is_about_server else "")
        sections.append(f"### `{usage}`\n\n{about}\n\n" + "\n".join(own))
    return "\n\n".join(section.strip() for section in sections)


def list_keys():
    tables = []
    for heading, group in (
        ("Server keys", SERVER_KEYS),
        ("Run keys", RUN_KEYS),
        ("Keys of `[tools.NAME]`", TOOL_KEYS),
    ):
        by_type = defaultdict(list)
        for key, (_, kind) in group.items():
            by_type[kind.description].append(key)
        rows = [f"| {listed(names)} | {takes} |" for takes, names in by_type.items()]
        tables.append("\n".join([f"| {heading} | Value |", "|---|---|", *rows]))
    return "\n\n".join(tables)


def list_tries():
    """Describes each try by its docstring. Tries that share a function share a line."""
    by_function = defaultdict(list)
    for definition in sorted(TRIES.values(), key=lambda definition: get_args(Phase).index(definition.phase)):
        by_function[definition.make].append(definition)
    lines = []
    for function, definitions in by_function.items():
        assert function.__doc__, f"The try {definitions[0].name} needs a docstring."
        traits = {"also in Explore": definitions[0].is_valid_input, "with one tool only": definitions[0].once}
        notes = "".join(f" ({trait})" for trait, holds in traits.items() if holds)
        summary = one_line(inspect.getdoc(function).split("\n\n")[0])
        lines.append(f"- {listed(definition.name for definition in definitions)}{notes}: {summary}")
    return "\n".join(lines)


def list_rules():
    lines = []
    for title, rules in RULE_SECTIONS.items():
        lines += ["", f"### {title}", ""]
        lines += [f"- [`{rule.name}`]({rule.link}) ({rule.severity}): {rule.about}" for rule in rules]
    return "\n".join(lines)


BLOCKS = {
    "server flags": lambda: "\n".join(SERVER_LINES),
    "commands": list_commands,
    "keys": list_keys,
    "tries": list_tries,
    "rules": list_rules,
}
PAGES = (DOCS / "commands.md", DOCS / "rules.md")


def regenerated(page):
    """Gives a page's text with its generated blocks made anew."""
    return re.sub(
        r"(<!-- generated: (.*?) -->\n).*?(<!-- end -->)",
        lambda block: f"{block[1]}{BLOCKS[block[2]]().strip()}\n\n{block[3]}",
        page.read_text(encoding="utf-8"),
        flags=re.S,
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page), encoding="utf-8")
