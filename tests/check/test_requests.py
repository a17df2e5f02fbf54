"""Expired state, and requests that a server has to refuse whichever tool they are for."""

import pytest
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.request_state import RequestStateSecurity
from mcp.types import InputRequiredResult

import inspector
from tests.support import warm
from tests.support.scripted import asks, done

NAMES = ("foreign-origin", "header-mismatch", "meta-missing")


def found(report, names=NAMES):
    return {
        each.name: [one.rule for one in each.findings] or each.verdict
        for each in report.tries
        if each.name in names
    }


def test_a_server_that_looks_at_nothing(server):
    server.on("tools/call", lambda request: done() if "requestState" in request.params else asks("s"))
    with inspector.connect(server.url) as connected:
        report = connected.check("echo", state_lifetime=0.01, tries=[*NAMES, "state-expired"])
        with pytest.raises(inspector.InputError, match="lifetime must be above 0"):
            connected.check("echo", state_lifetime=-1)
    assert found(report) == {name: [f"{name}-accepted"] for name in NAMES}
    assert found(report, ["state-expired"]) == {"state-expired": ["state-never-expires"]}


def test_the_official_sdk_refuses_each_and_the_runs_replay():
    sdk = MCPServer("slow", request_state_security=RequestStateSecurity(keys=["k" * 32], ttl=1))

    @sdk.tool()
    def wait(ctx: Context) -> str | InputRequiredResult:
        return "Finished" if ctx.request_state else InputRequiredResult(request_state="begun")

    with inspector.connect(sdk) as connected:
        report = connected.check("wait", state_lifetime=1)
        assert found(report, (*NAMES, "state-expired")) == dict.fromkeys((*NAMES, "state-expired"), "passed")
        statuses = [branch.status for branch in connected.replay(report.conversation).branches]
    # The SDK fails with an internal error on the two older revisions.
    assert (statuses.count("skipped"), statuses[-5:]) == (1, ["passed"] * 3 + ["broken"] * 2)


def test_on_stdio_only_meta_is_tried(tmp_path):
    with inspector.connect(warm.python("tests/servers/sdk_shop.py"), env={"SHOP": str(tmp_path)}) as shop:
        assert found(shop.check("pay", tries=NAMES)) == {"meta-missing": "passed"}
