"""The flags of `mrtr check` and `mrtr explore`.

A new flag needs only this file: an option in `_SHARED` or `_CHECK_ONLY`, its member of `Flags`, and its
use in `Flags.settings`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import click

from inspector.answers.source import AnswerSource
from inspector.app.check_plans import (
    CheckSettings,
    DataAccess,
    listed_subjects,
    project_settings,
    recorded_subjects,
)
from inspector.app.project import Project
from inspector.app.report_files import report_format
from inspector.app.servers import ServerOptions
from inspector.app.sources import load_sources, load_trace
from inspector.check.plan import BUDGET, Subject
from inspector.check.report import Command
from inspector.cli.answering import answer_option, given, set_option, then_option
from inspector.cli.files import history_store
from inspector.cli.options import (
    data_dir_option,
    json_object,
    json_option,
    kind_of,
    max_rounds_option,
    with_options,
)
from inspector.cli.server import current_project, is_given, server_options
from inspector.client.profiles.files import ALL
from inspector.client.session import Session
from inspector.client.transports.addresses import checked_url
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Conversation
from inspector.protocol.wire.headers import parse_lines
from inspector.protocol.wire.jsontext import JsonObject
from inspector.store import Store

_FILE = click.Path(dir_okay=False)


@dataclass(frozen=True)
class Flags:
    """What the command line says. The members with defaults are flags that only `check` has."""

    command: Command
    # The project file, if there is one, with the server flags laid over it.
    project: Project
    names: tuple[str, ...]
    everything: bool
    arguments: JsonObject | None
    arguments_for: dict[str, JsonObject]
    prompt: bool
    resource: bool
    trace: str | None
    answers: tuple[str, ...]
    fields: tuple[str, ...]
    setup: str | None
    budget: int
    seed: int
    workers: int
    covered_by: tuple[str, ...]
    tries: tuple[str, ...]
    skipped_tries: tuple[str, ...]
    max_rounds: int
    yes: bool
    strict: bool
    verbose: bool
    junit: str | None
    report: str | None
    save: str | None
    as_json: bool
    then: tuple[str, ...] = ()
    lifetime: float | None = None
    second: str | None = None
    identity_headers: tuple[str, ...] = ()
    identity_server: str | None = None
    client_names: Sequence[str] = ()
    markdown: str | None = None

    def __post_init__(self) -> None:
        kind_of(self.prompt, self.resource)
        listed = self.everything or self.prompt or self.resource or self.arguments_for
        if self.trace is not None and (listed or self.arguments is not None):
            flags = "--all, --args, --args-for, --prompt and --resource"
            raise click.UsageError(f"--from gives the call, so leave out {flags}.")
        if self.names and self.everything:
            raise click.UsageError(f"Name what to {self.command} in one way: NAME..., --all or --from TRACE.")
        if self.arguments is not None and (len(self.names) != 1 or self.arguments_for):
            raise click.UsageError(
                "--args goes with a single NAME. For several, use --args-for NAME=JSON alone."
            )
        if "" in (self.server.effects, self.server.effects_command, self.setup):
            raise click.UsageError("--effects, --effects-command and --setup cannot be empty.")
        if self.markdown and not self.client_names:
            raise click.UsageError("--markdown writes the table of clients, so add --clients.")
        if self.second is not None:
            checked_url(self.second)
        if self.report:
            report_format(self.report)

    @classmethod
    def of(cls, command: Command, values: dict[str, Any]) -> "Flags":
        """Takes the flags' values, and the project's for those of them that are no `CheckSettings`."""
        project = current_project()
        in_file: dict[str, Any] = {
            "strict": project.strict,
            "max_rounds": project.max_rounds,
            "client_names": project.client_names,
        }
        unsaid = {
            name: value for name, value in in_file.items() if value and name in values and not is_given(name)
        }
        return cls(command, project, **values | unsaid)

    @property
    def server(self) -> ServerOptions:
        return self.project.server

    @cached_property
    def traces(self) -> list[str]:
        """Gives the project's traces, if the command is the one that tests the whole project."""
        is_narrowed = self.names or self.everything or self.prompt or self.resource or self.trace is not None
        return [] if is_narrowed or self.command != "check" else self.project.trace_files()

    @property
    def inputs(self) -> list[str]:
        """Gives the recordings that are read, which no output may replace."""
        return [*filter(None, [self.trace]), *self.covered_by]

    @property
    def outputs(self) -> dict[str, str | None]:
        return {
            "--junit": self.junit,
            "--report": self.report,
            "--save": self.save,
            "--markdown": self.markdown,
        }

    @cached_property
    def source(self) -> AnswerSource:
        return AnswerSource(given(self.answers, self.fields, self.then), examples=True)

    def settings(self, store: Store) -> CheckSettings:
        sources = load_sources(self.covered_by, history_store)
        members = {
            "budget": self.budget,
            "seed": self.seed,
            "workers": self.workers,
            "second": self.second,
            "identity_headers": parse_lines(self.identity_headers),
            "identity_server": None
            if self.identity_server is None
            else store.servers.named(self.identity_server),
            "lifetime": self.lifetime,
            "tries": self.tries,
            "skipped_tries": self.skipped_tries,
        }
        return project_settings(
            self.project,
            store.servers,
            command=self.command,
            answers=self.source,
            data=DataAccess(
                self.server.effects or "", self.server.effects_command or "", self.setup or self.project.setup
            ),
            covered_by=[trace for source in sources for trace in source.conversations] if sources else None,
            **{name: value for name, value in members.items() if is_given(name)},
        )

    def recordings(self) -> list[Conversation]:
        return [] if self.trace is None else load_trace(self.trace, history_store)

    def subjects(self, session: Session, recordings: Sequence[Conversation]) -> list[Subject]:
        if recordings:
            return recorded_subjects(session, recordings, self.names, self.source)
        arguments = self.arguments_for if self.arguments is None else {self.names[0]: self.arguments}
        kind = kind_of(self.prompt, self.resource)
        return listed_subjects(catalog(session.connection), kind, self.names, arguments, self.project)


def _by_name(ctx: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, JsonObject]:
    found = {}
    for pair in pairs:
        # A resource's URI may hold an equals sign of its own.
        name, separator, text = pair.partition("={") if "={" in pair else pair.partition("=")
        if not (name and separator):
            raise click.BadParameter("""write it like 'NAME={"name": "value"}'.""")
        if name in found:
            raise click.BadParameter(f"“{name}” is given twice.")
        found[name] = json_object(ctx, option, separator[1:] + text) or {}
    return found


def _client_names(_ctx: click.Context, _option: click.Parameter, text: str | None) -> list[str]:
    return [] if text is None else [name.strip() for name in text.split(",") if name.strip()] or [ALL]


_SHARED = (
    click.argument("names", metavar="[NAME]...", nargs=-1),
    click.option(
        "--all",
        "everything",
        is_flag=True,
        help="Every tool (or prompt, or resource), and none of the project's traces.",
    ),
    click.option(
        "--args",
        "arguments",
        metavar="JSON",
        callback=json_object,
        help="Some or all of the arguments. The others are found.",
    ),
    click.option(
        "--args-for",
        "arguments_for",
        metavar="NAME=JSON",
        multiple=True,
        callback=_by_name,
        help="The arguments for one of several names.",
    ),
    click.option("--prompt", is_flag=True, help="NAME is a prompt."),
    click.option("--resource", is_flag=True, help="NAME is a resource's URI, or a template."),
    click.option("--from", "trace", metavar="TRACE", help="Take the call and its answers from a recording."),
    answer_option,
    set_option,
    click.option("--setup", metavar="CMD", help="Reset the server's data with this command before each run."),
    click.option(
        "--budget",
        metavar="N",
        type=click.IntRange(1),
        default=BUDGET,
        help=f"The most runs of each tool. Default: {BUDGET}.",
    ),
    click.option(
        "--seed", metavar="N", type=int, default=0, help="The same seed gives the same runs. Default: 0."
    ),
    click.option(
        "--workers",
        metavar="N",
        type=int,
        default=1,
        help="Make up to 32 runs at once. Not with a probe or --setup. Default: 1.",
    ),
    click.option(
        "--covered-by", metavar="TRACE", multiple=True, help="Mark the arrows that these traces take."
    ),
    click.option("--try", "tries", metavar="NAME", multiple=True, help="Make only this try."),
    click.option("--skip-try", "skipped_tries", metavar="NAME", multiple=True, help="Leave this try out."),
    max_rounds_option,
    click.option("--yes", is_flag=True, help="Agree to the calls without being asked."),
    click.option("--strict/--no-strict", help="Exit with 1 on warnings too."),
    click.option("--verbose", is_flag=True, help="Also print every try, each map and the findings of info."),
    click.option("--junit", metavar="FILE", type=_FILE, help="Also write a JUnit report."),
    click.option(
        "--report",
        metavar="FILE",
        type=_FILE,
        help="Also write the report: as HTML for .html, or as Markdown for .md or no suffix.",
    ),
    click.option(
        "--save", metavar="FILE", type=_FILE, help="Also write the runs as a trace file, to replay."
    ),
    json_option,
)
_CHECK_ONLY = (
    then_option,
    click.option(
        "--state-lifetime",
        "lifetime",
        metavar="SECONDS",
        type=float,
        help="Also wait this long for each tool, up to 3600, and try the expired state.",
    ),
    click.option(
        "--second", metavar="URL", help="A second instance of the server. It gets the same headers."
    ),
    click.option(
        "--as-header",
        "identity_headers",
        metavar="'NAME: VALUE'",
        multiple=True,
        help="A second identity, such as another user's Authorization.",
    ),
    click.option(
        "--as-server",
        "identity_server",
        metavar="NAME",
        help="A second identity: a saved server with the same URL.",
    ),
    click.option(
        "--clients",
        "client_names",
        metavar="[NAME,...]",
        is_flag=False,
        flag_value=ALL,
        callback=_client_names,
        help="Also run as each client, or as these, beyond the budget. Put it after the tools' names.",
    ),
    click.option("--markdown", metavar="FILE", type=_FILE, help="Write the table of clients for a README."),
)


def options_of(command: Command) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives the decorator that adds all the flags of that command."""
    options = (*_SHARED, *(_CHECK_ONLY if command == "check" else ()), server_options, data_dir_option)
    return lambda function: with_options(function, options)
