"""A list of tools that changes while clients are connected."""

from dataclasses import replace

from inspector.playground import changes
from inspector.playground.rounds import Call, tool
from inspector.playground.state import expect_none

# One switch for the whole process: a stateless client has no session to keep its own in.
_switched_on = False


@tool("Adds extra_tool to the list or takes it away, and announces the change.")
async def toggle_extra_tool(call: Call) -> str:
    global _switched_on
    expect_none(call.state)
    added = _switched_on = not _switched_on
    await changes.announce_tools()
    return "Added extra_tool." if added else "Removed extra_tool."


@tool("Is here only until you call toggle_extra_tool again.")
async def extra_tool(call: Call) -> str:
    expect_none(call.state)
    return "Hello from the extra tool."


WHILE_SWITCHED_ON = replace(extra_tool, offered=lambda: _switched_on)
