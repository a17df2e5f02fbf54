"""The `mrtr` command. Each subcommand is imported only when it is used."""

from typing import Any

import click

from inspector import __version__
from inspector.app.purposes import PURPOSES
from inspector.cli.exits import Exit
from inspector.cli.options import SERVER_COMMAND, data_dir_option
from inspector.cli.signals import stopping_like_ctrl_c
from inspector.errors import InspectorError, UnreachableError
from inspector.flags import with_flags

# The commands as `mrtr --help` lists them. Each summary repeats the first line of that command's own help, so
# that listing them imports none of them.
_SECTIONS = {
    "Try a server": {
        "ui": "Serve the page, and open it in the browser.",
        "new": "Write a server to start from.",
        "playground": "Run the example server, and print its URL.",
        "list": "List a server's tools, prompts and resources.",
        "call": "Call a tool, prompt or resource, and run every round.",
        "watch": "Watch resources or lists, and print each update.",
        "login": "Sign in to a server with OAuth.",
        "logout": "Forget a server's OAuth tokens, and revoke them.",
    },
    "Find its bugs, and keep them out": {
        "init": "Write mrtr.toml, which names the server for the other commands.",
        "check": PURPOSES["check"],
        "explore": PURPOSES["explore"],
        "replay": PURPOSES["replay"],
        "lint": "Find a server's mistakes in recordings.",
        "diff": "Compare two recordings.",
    },
    "Work with other clients": {
        "clients": "List the real clients that --as can act as.",
        "proxy": "Record another client's calls on their way to a server.",
        "mock": "Serve recordings as an MCP server, and print its URL.",
    },
    "Read and share recordings": {
        "history": "List the stored conversations, newest first.",
        "show": "Print a conversation.",
        "export": "Write conversations to a file, with their secrets hidden.",
        "import": "Add recordings, and the servers in clients' configs.",
    },
}
COMMANDS = tuple(name for names in _SECTIONS.values() for name in names)


class _Commands(click.Group):
    """The group of subcommands. It imports each one on demand, and turns errors into exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, summaries in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:{width}}", summary) for name, summary in summaries.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Imports and returns the named command alone, so that it does not load the others' libraries."""
        command: click.Command | None = None
        match cmd_name:
            case "ui":
                from inspector.cli.ui import ui as command
            case "playground":
                from inspector.cli.playground import playground as command
            case "new":
                from inspector.cli.new import new as command
            case "init":
                from inspector.cli.init import init as command
            case "list":
                from inspector.cli.listing import list_entries as command
            case "call":
                from inspector.cli.call import call as command
            case "watch":
                from inspector.cli.watch import watch as command
            case "login":
                from inspector.cli.login import login as command
            case "logout":
                from inspector.cli.login import logout as command
            case "proxy":
                from inspector.cli.serving import proxy as command
            case "mock":
                from inspector.cli.serving import mock as command
            case "history":
                from inspector.cli.history import history as command
            case "show":
                from inspector.cli.history import show as command
            case "replay":
                from inspector.cli.replay import replay as command
            case "diff":
                from inspector.cli.replay import diff as command
            case "lint":
                from inspector.cli.lint import lint as command
            case "check":
                from inspector.cli.check import check as command
            case "explore":
                from inspector.cli.check import explore as command
            case "clients":
                from inspector.cli.clients import clients as command
            case "export":
                from inspector.cli.sharing import export as command
            case "import":
                from inspector.cli.sharing import import_traces as command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parses the arguments, with `ui` as the command if none is named."""
        return super().parse_args(ctx, ["ui", *args] if _means_ui(args) else args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Finds the subcommand, and sets aside the stdio server's command line that follows `--`.

        Left in place, click would take those words for the subcommand's own arguments.
        """
        name, command, rest = super().resolve_command(ctx, args)
        if command and "--" in rest and _takes_server(command):
            at = rest.index("--")
            rest, ctx.meta[SERVER_COMMAND] = rest[:at], tuple(rest[at + 1 :])
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        """Runs the subcommand. Ctrl+C and the inspector's errors become a message and an exit code."""
        try:
            with stopping_like_ctrl_c():
                return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(Exit.INTERRUPTED)
        except click.UsageError as error:
            if "extra argument" in error.message and error.ctx and _takes_server(error.ctx.command):
                hint = "A server's command goes after --, and its URL after -t."
                raise click.UsageError(f"{error.message}. {hint}", error.ctx) from None
            raise
        except InspectorError as error:
            from inspector.cli.terminal import note  # It loads rich, which `ui` does not need.

            note(("Error: ", "bad"), with_flags(error))
            ctx.exit(Exit.UNREACHABLE if isinstance(error, UnreachableError) else Exit.USAGE)


def _takes_server(command: click.Command) -> bool:
    """Returns whether the command has the server flags, and so accepts `-- COMMAND`."""
    return any(param.name == "target" for param in command.params)


def _means_ui(args: list[str]) -> bool:
    """Returns whether the arguments name no command: they are empty, or begin with a URL or an option of
    `ui`.
    """
    while args and args[0].partition("=")[0] == "--data-dir":
        args = args[1 if "=" in args[0] else 2 :]
    if not args or "://" in args[0]:
        return True
    return args[0].startswith("-") and args[0] not in ("-h", "--help", "--version")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mrtr", message="%(prog)s %(version)s")
@data_dir_option
def main() -> None:
    """Inspect MCP Multi Round-Trip Requests.

    With no command, or with only a server's URL or `-- COMMAND`, it opens the page.

    \b
    From a first call to a test in CI:
      mrtr new server.py
      mrtr init -- python server.py
      mrtr call wizard --auto --save traces/wizard.mrtr.json
      mrtr check

    For a server on HTTP, write -t URL in place of -- COMMAND.
    """
