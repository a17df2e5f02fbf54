"""A map as a file: a picture, or a Mermaid flowchart."""

import re
from collections.abc import Iterator, Sequence

from inspector.assets import asset_folder
from inspector.check.drawing import drawing
from inspector.check.report import START, Report
from inspector.errors import InputError
from inspector.files.html_writer import export_template
from inspector.files.mermaid_writer import mermaid_text
from inspector.lines import inert

_STYLES = {
    "result": "fill:#e2f5ea,stroke:#12683e,color:#12683e",
    "refusal": "fill:#fff3dc,stroke:#8a5300,color:#8a5300",
    "fault": "fill:#fde9e7,stroke:#b0251c,color:#b0251c",
    "stopped": "stroke-dasharray:4 3",
}


def write_svg(maps: Sequence[Report]) -> bytes:
    if len(maps) != 1 or not (drawn := drawing(maps[0])):
        raise InputError("SVG is for the map of one whole check or exploration.")
    svg = export_template("check/map_file.html").render(drawn=drawn, style=_light_style())
    # XML cannot hold these, nor the controls that `inert` replaces.
    return re.sub("[\ufffe\uffff]", "\ufffd", inert(svg)).encode()


def write_flowchart(maps: Sequence[Report]) -> bytes:
    lines = [line for at, found in enumerate(maps, 1) for line in _flow(found, f"m{at}")]
    lines += [f"classDef {outcome} {style}" for outcome, style in _STYLES.items()]
    return "".join(("flowchart TD\n", *(f"    {line}\n" for line in lines))).encode()


def _flow(found: Report, prefix: str) -> Iterator[str]:
    endings = {each.id: each for each in found.endings}
    yield f'{prefix}{START}(["{mermaid_text(found.target)}"])'
    for step in found.steps:
        yield f'{prefix}{step.id}["{mermaid_text(f"{step.name} · {step.text}")}"]'
    for edge in found.edges:
        marks = ["changes data"] * bool(edge.effect) + edge.rules
        line = "-.->" if found.compared and not edge.covered else "-->"
        target = prefix + edge.target
        if ending := endings.get(edge.target):
            # A copy for each step, as in the drawing.
            target += f'{edge.source}(["{mermaid_text(ending.text) or ending.outcome}"]):::{ending.outcome}'
        yield f'{prefix}{edge.source} {line}|"{mermaid_text(" · ".join((edge.label, *marks)))}"| {target}'


def _light_style() -> str:
    """With plain colours, as few programs beside browsers know CSS variables."""
    base, own = ((asset_folder("static") / name).read_text("utf-8") for name in ("base.css", "map.css"))
    colours = dict(re.findall(r"(--[\w-]+): light-dark\((#\w+),", base))
    return re.sub(r"var\((--[\w-]+)\)", lambda found: colours[found[1]], own)
