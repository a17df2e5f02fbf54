"""Whether the page stays usable with a large server or a large reply."""

from tests.bench.measuring import milliseconds, row, scratch, signed_in, timed_click
from tests.support.inspector import pick, settled
from tests.support.scripted import done, notification, scripted, tool

# A click that takes longer than this no longer feels like a direct response.
USABLE_MILLISECONDS = 1000
PAGE_KILOBYTES = 500


def _search(page, text, found):
    page.locator("#search").fill(text)
    page.get_by_text(found).wait_for()


def all_three(setting):
    fields = {f"field_{number}": {"type": "string", "description": "A field. " * 10} for number in range(5)}
    tools = [
        tool(f"tool_{number}", **fields) | {"description": f"Does thing {number}."} for number in range(1000)
    ]
    rows = [{"id": number, "text": "x" * 80} for number in range(100_000)]
    logs = [notification("notifications/message", level="info", data=f"Line {n}") for n in range(10_000)]
    replies = {
        "1,000 tools": done("The end."),
        "A 20 MB result": done("The end." + "y" * 10_000_000, structuredContent={"rows": rows}),
        "10,000 notifications": [*logs, done("The end.")],
    }
    with scripted(tools) as server, scratch() as folder, signed_in(setting, folder, server.url) as (page, _):
        took = timed_click(page.get_by_role("link", name="All 1,000"), "Does thing 50.", wants_field=False)
        yield row("1,000 tools: their list", took, "ms", limit=USABLE_MILLISECONDS)
        took = milliseconds(lambda: _search(page, "tool_987", "Does thing 987."))
        yield row("1,000 tools: a search, from typing", took, "ms", limit=USABLE_MILLISECONDS)
        for name, reply in replies.items():
            server.on("tools/call", reply)
            pick(page, "tool_3")
            took = timed_click(page.locator("#send"), "The end.", wants_field=False)
            settled(page)
            size = len(page.content().encode()) / 1000
            following = timed_click(page.get_by_role("link", name="Edit & resend"), "as a new branch")
            yield row(
                f"{name}: the next click (the call took {took:,.0f} ms)",
                following,
                "ms",
                limit=USABLE_MILLISECONDS,
            )
            yield row(f"{name}: the page's HTML", size, "kB", limit=PAGE_KILOBYTES)
