"""The flags that `check` and `explore` share: what to call, and how its data is read and reset."""

from dataclasses import dataclass, fields
from functools import wraps
from typing import Any

import click

from inspector.answers.source import AnswerSource
from inspector.app.check_plans import Subject, listed_subjects, recorded_subjects
from inspector.app.probing import DataAccess
from inspector.app.sources import load_trace
from inspector.cli.files import history_store
from inspector.cli.options import Command, json_object, kind_of, with_options
from inspector.cli.terminal import note
from inspector.client.session import Session
from inspector.flags import with_flags
from inspector.protocol.catalog import catalog
from inspector.protocol.model import Conversation
from inspector.protocol.wire.jsontext import JsonObject


@dataclass(frozen=True)
class Chosen:
    """What the shared flags say."""

    names: tuple[str, ...]
    everything: bool
    arguments: JsonObject | None
    arguments_for: dict[str, JsonObject]
    prompt: bool
    resource: bool
    trace: str | None
    effects: str | None
    effects_command: str | None
    setup: str | None

    def __post_init__(self) -> None:
        kind_of(self.prompt, self.resource)
        listed = self.everything or self.prompt or self.resource or self.arguments_for
        if self.trace is not None and (listed or self.arguments is not None):
            flags = "--all, --args, --args-for, --prompt and --resource"
            raise click.UsageError(f"--from gives the call, so leave out {flags}.")
        if self.trace is None and bool(self.names) == self.everything:
            verb = click.get_current_context().command.name
            raise click.UsageError(f"Name what to {verb} in one way: NAME..., --all or --from TRACE.")
        if self.arguments is not None and (len(self.names) != 1 or self.arguments_for):
            raise click.UsageError(
                "--args goes with a single NAME. For several, use --args-for NAME=JSON alone."
            )
        if "" in (self.effects, self.effects_command, self.setup):
            raise click.UsageError("--effects, --effects-command and --setup cannot be empty.")

    @property
    def data(self) -> DataAccess:
        return DataAccess(self.effects or "", self.effects_command or "", self.setup or "")

    @property
    def inputs(self) -> list[str]:
        return [self.trace] if self.trace else []

    def recordings(self) -> list[Conversation]:
        return [] if self.trace is None else load_trace(self.trace, history_store)

    def subjects(
        self, session: Session, recordings: list[Conversation], source: AnswerSource
    ) -> list[Subject]:
        if recordings:
            return recorded_subjects(session, recordings, self.names, source)
        return listed_subjects(
            catalog(session.connection),
            kind_of(self.prompt, self.resource),
            self.names,
            self.arguments_for if self.arguments is None else {self.names[0]: self.arguments},
            lambda why: note((with_flags(why), "ask")),
        )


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


_OPTIONS = (
    click.argument("names", metavar="NAME...", nargs=-1),
    click.option("--all", "everything", is_flag=True, help="Every tool, in place of NAME."),
    click.option(
        "--args",
        "arguments",
        metavar="JSON",
        callback=json_object,
        help="The arguments. Default: examples for those that are required.",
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
    click.option(
        "--effects", metavar="TOOL_OR_URI", help="Watch for side effects: this reads the server's data."
    ),
    click.option("--effects-command", metavar="CMD", help="The same, with a command that prints the data."),
    click.option("--setup", metavar="CMD", help="Reset the server's data with this command before each run."),
)


def choosing_options(command: Command) -> Command:
    """A decorator that adds the shared flags, and passes them to the command as `chosen`."""

    @wraps(command)
    def bundled(*arguments: Any, **values: Any) -> None:
        chosen = Chosen(**{field.name: values.pop(field.name) for field in fields(Chosen)})
        command(*arguments, chosen=chosen, **values)

    return with_options(bundled, _OPTIONS)
