"""Rules on asks of every kind."""

from collections.abc import Iterator

from inspector.protocol.capabilities import declares, needed_by
from inspector.rules.rule import Breach, rule
from inspector.rules.subjects import Exchange

_REQUIREMENTS = "basic/patterns/mrtr#server-requirements-basic-workflow"


@rule(
    "capability-undeclared",
    "error",
    about="An ask needs a capability or a mode that the client did not declare.",
    remedy="Look at the client's capabilities first, and go on without the answer or fail (-32021 on 2026-07-28).",
    clause=_REQUIREMENTS,
)
def capability_undeclared(seen: Exchange) -> Iterator[Breach]:
    for each in seen.asks():
        declared = seen.capabilities
        if declared is not None and (
            lacking := [s for s in needed_by(each.ask) if not declares(declared, s)]
        ):
            yield Breach(
                f"The ask {each.label} needs {lacking[0]}, which the client did not declare.", each.pointer
            )


RULES = (capability_undeclared,)
