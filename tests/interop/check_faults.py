"""Check finds the faults that real SDKs let an author make."""

import pytest

from tests.interop.peers import HERE, NODE
from tests.support.checks import checked, verdicts
from tests.support.processes import running
from tests.support.records import recording

pytestmark = pytest.mark.anyio


async def test_the_typescript_zod_pattern_asks_again_after_a_decline(tmp_path):
    with running(NODE, HERE / "typescript_wizard.mjs") as server:
        async with recording(tmp_path, server.url) as client:
            report = await checked(client, "wizard")
    found = ((result, finding) for result in report.results for finding in result.findings)
    loops = {(result.name, result.round) for result, finding in found if finding.rule == "decline-loops"}
    assert loops == {("decline", 1), ("cancel", 1), ("decline", 2), ("cancel", 2)}
    for name in ("good-run", "capability", "wrong-type", "left-out", "revision"):
        assert verdicts(report, name) == {"passed"}, name
