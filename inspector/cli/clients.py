"""`mrtr clients`, which lists the profiles of real clients and drafts new ones."""

from dataclasses import fields
from pathlib import Path

import click

from inspector.app.sources import load_trace
from inspector.cli.files import history_store, prepare_outputs
from inspector.cli.options import data_dir, data_dir_option, json_option
from inspector.cli.terminal import note, say, say_columns, say_json, say_wrapped
from inspector.client.profiles.drafting import as_toml, drafted
from inspector.client.profiles.files import ALL, Profiles
from inspector.client.profiles.wording import CAVEAT, basis, caveat, citation, fact_lines, fact_text
from inspector.files.disk import write_file
from inspector.lines import Part
from inspector.protocol.model import Facts, Profile
from inspector.protocol.wire.jsontext import JsonObject
from inspector.secrets.redaction import redaction

_LEARN = "learn"


@click.command()
@click.argument("names", metavar="[NAME... | learn TRACE]", nargs=-1)
@click.option("--client", metavar="NAME", default="", help="With learn: which of the recording's clients.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    help="With learn: write the draft here.",
)
@json_option
@data_dir_option
def clients(names: tuple[str, ...], client: str, output: str | None, as_json: bool) -> None:
    """List the real clients that --as can act as.

    `mrtr clients learn TRACE` drafts a profile from what a client did through the proxy.
    """
    known = Profiles(data_dir())
    if names[:1] == (_LEARN,):
        if len(names) != 2:
            raise click.UsageError("learn takes one TRACE.")
        _learn(names[1], client, output, as_json, known)
    elif client or output:
        raise click.UsageError("--client and --output go with learn.")
    elif as_json:
        say_json({"clients": list(map(_as_json, known.several(names or [ALL]))), "note": CAVEAT})
    elif names:
        for profile in known.several(names):
            _say_facts(profile)
    else:
        _say_list(known)


def _learn(trace: str, client: str, output: str | None, as_json: bool, known: Profiles) -> None:
    """Drafts a profile from a recording of a client, and prints it or writes it to `output`."""
    prepare_outputs({"--output": output}, [trace])
    recorded = redaction(load_trace(trace, history_store)).conversations
    profile = drafted(recorded, f"the recording {Path(trace).name}", client)
    if output:
        write_file(output, as_toml(profile).encode())
    if as_json:
        say_json({"clients": [_as_json(profile)], "note": CAVEAT})
    elif not output:
        say(as_toml(profile).rstrip())
    note((f"{caveat(profile)} Use its file with --as FILE.toml, or put it in {known.folder}", "faint"))


def _say_list(known: Profiles) -> None:
    heads = ("Name", "Version", "Revision", "Declares", "Rounds", "Basis")
    rows: list[list[Part]] = [[(head, "strong") for head in heads]]
    for profile in known.all():
        facts = (fact_text(profile, name) for name in ("revision", "capabilities", "max_retries"))
        cells = (profile.name, profile.version or "unknown", *facts, basis(profile))
        rows.append([(cell, "faint" if cell == "unknown" else "") for cell in cells])
    say_columns(rows)
    note((f"{CAVEAT}\nFacts and sources: mrtr clients NAME. Your own go in {known.folder}", "faint"))


def _say_facts(profile: Profile) -> None:
    """Prints a profile's facts, with their sources as numbered footnotes."""
    say((profile.name, "strong"), f"  {profile.about}".rstrip())
    say((caveat(profile), "faint"))
    lines = fact_lines(profile)
    cited = [source for source in profile.sources if any(line.source is source for line in lines)]
    rows: list[list[Part]] = []
    for label, value, source in lines:
        mark = f"[{cited.index(source) + 1}]" if source else ""
        rows.append([f"  {label}", (mark, "faint"), (value, "" if source else "faint")])
    say_columns(rows)
    for number, source in enumerate(cited, 1):
        say_wrapped(f"[{number}] {citation(source)}. {source.note}".strip(), 2)
    say()


def _as_json(profile: Profile) -> JsonObject:
    facts = {field.name: getattr(profile.facts, field.name) for field in fields(Facts)}
    sources = {
        name: {"kind": source.kind, "where": source.where, "version": source.version or None}
        | {"read": source.read, "note": source.note}
        for name in facts
        if (source := profile.source_of(name))
    }
    told = {"name": profile.name, "title": profile.title, "version": profile.version or None}
    return told | {"about": profile.about, "basis": basis(profile), "facts": facts, "sources": sources}
