"""Rules on a server's lists of tools, prompts and resources."""

from inspector.model import Connection
from inspector.protocol.catalog import catalog
from inspector.rules.rule import Breach, Check, rule


def _problems(kind: str) -> Check[Connection]:
    return lambda connection: (
        Breach(problem.sentence, problem.pointer)
        for problem in catalog(connection).problems
        if problem.kind == kind
    )


RULES = (
    rule(
        "list-failed",
        "error",
        about="A list of a declared capability cannot be read to its end.",
        remedy="Serve the list of each declared capability, and leave nextCursor out of its last page.",
        clause="server/utilities/pagination#response-format",
    )(_problems("failed")),
    rule(
        "list-entry-malformed",
        "error",
        about="An entry of a list has no name or URI.",
        remedy="Give each tool and prompt a name, each resource a uri and each template a uriTemplate.",
        clause="basic/index#schema",
    )(_problems("entry")),
    rule(
        "list-cursor-repeated",
        "warning",
        about="A list gives the same cursor twice.",
        remedy="Give each page a cursor of its own, and leave nextCursor out of the last one.",
        clause="server/utilities/pagination#implementation-guidelines",
    )(_problems("cursor")),
    rule(
        "tool-header-invalid",
        "error",
        about="A tool's x-mcp-header breaks the rules, so clients must leave the tool out.",
        remedy="Give x-mcp-header a unique header name, on a string, integer or boolean under `properties`.",
        clause="basic/transports/streamable-http#schema-extension",
    )(_problems("header")),
)
