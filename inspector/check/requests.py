"""The tries that every request must survive, whichever tool it is for: its headers, `_meta` and origin."""

from collections.abc import Iterator

from inspector.check.tries import Try, TryName, Vary
from inspector.lint import tries as rules
from inspector.lint.rule import Rule
from inspector.protocol.drafts import with_edit
from inspector.protocol.model import Branch, Edit, HeadersEdit, RawEdit
from inspector.protocol.reading import call_of
from inspector.protocol.revisions import LEGACY, META_REVISION
from inspector.protocol.wire.jsontext import dump

# The rule that is broken when the server takes such a request, and what it then took.
TAKEN: dict[TryName, tuple[Rule, str]] = {
    "header-mismatch": (rules.HEADER_MISMATCH_ACCEPTED, "whose Mcp-Name header disagrees with its body"),
    "meta-missing": (rules.META_MISSING_ACCEPTED, "without the _meta that this revision requires"),
    "foreign-origin": (rules.FOREIGN_ORIGIN_ACCEPTED, "from a web page of another site"),
}


def request_tries(good: Branch) -> Iterator[Try]:
    connection, call = good.connection, call_of(good.conversation, good.rounds[0])
    over_http, is_modern = connection.transport != "stdio", connection.revision not in LEGACY
    if over_http:
        yield Try("foreign-origin", vary=_with(HeadersEdit({"Origin": "https://another-site.invalid"})))
    if over_http and is_modern:
        yield Try("header-mismatch", vary=_with(HeadersEdit({"Mcp-Name": "mrtr-another-name"})))
    if is_modern:
        # On stdio nothing else names the revision, and a server may rightly take it for a legacy request.
        params = call.params | ({} if over_http else {"_meta": {META_REVISION: connection.revision}})
        message = {"jsonrpc": "2.0", "id": "mrtr-meta-missing", "method": call.method, "params": params}
        yield Try("meta-missing", vary=_with(RawEdit(dump(message))))


def _with(edit: Edit) -> Vary:
    return lambda draft: with_edit(draft, edit)
