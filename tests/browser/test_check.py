import shlex
import threading

from playwright.sync_api import expect

from tests.support import warm
from tests.support.inspector import add_server, answer, call, card, inspector_on, press
from tests.support.scripted import asks, done, form

MENDED = """
from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("orders")

@server.tool()
def cancel_order(ctx: Context) -> str | types.InputRequiredResult:
    if answer := (ctx.input_responses or {}).get("confirm"):
        if answer.action == "accept":
            open("cancelled", "w").close()
            return "Cancelled."
        return "Kept."
    schema = {"type": "object", "properties": {}}
    form = types.ElicitRequestFormParams(message="Cancel?", requested_schema=schema)
    return types.InputRequiredResult(input_requests={"confirm": types.ElicitRequest(params=form)})

server.run()
"""


def test_a_server_is_checked_and_its_report_outlasts_a_restart(context, tmp_path):
    page = context.new_page()
    with inspector_on(tmp_path) as first:
        page.goto(first.sign_in_url)
        press(page, "Open the broken one")
        press(page, "Check", "link")
        for box in page.locator(".subjects input:not([name='call.crashes_on_decline'])").all():
            box.uncheck()
        press(page, "Run the check")
        expect(page.get_by_role("button", name="Stop")).to_have_count(0, timeout=30_000)
        expect(page.locator("#tested")).to_contain_text("1 of 1 tool tested")
        headline, path = page.locator("#headline").inner_text(), page.url.removeprefix(first.origin)
        page.goto("about:blank")
    with inspector_on(tmp_path) as second:
        page.goto(second.sign_in_url)
        page.goto(second.origin + path)
        expect(page.locator("#headline")).to_have_text(headline)
        page.locator(".opens[open] .guilty").get_by_role("link").click()
        expect(card(page, 2).locator(".tried")).to_contain_text("decline-crashes")
        expect(page.locator(".node[aria-current]")).to_be_in_viewport()
        press(page, "Report", "link")
        expect(page.locator(".opens[open]")).to_contain_text("decline-crashes")
        page.goto("about:blank")


def test_a_finding_is_saved_as_a_test_that_passes_once_the_server_is_fixed(page, tmp_path):
    (project := tmp_path / "shop").mkdir()
    (script := project / "server.py").write_text(MENDED.replace('answer.action == "accept"', "True"), "utf-8")
    with inspector_on(tmp_path / "data", cwd=project) as inspector:
        page.goto(inspector.sign_in_url)
        add_server(page, shlex.join(warm.python("server.py")))
        press(page, "Check", "link")
        page.get_by_label("Work in a scratch copy").check()
        press(page, "Run the check")
        expect(page.get_by_role("button", name="Check again")).to_be_visible(timeout=60_000)
        finding = page.locator(".opens[open]")
        expect(finding).to_contain_text("decline-ignored")
        press(finding, "Copy as Markdown")
        expect(finding.get_by_role("button", name="Copied")).to_be_visible()
        assert "**How to fix it:**" in page.evaluate("navigator.clipboard.readText()")
        press(finding, "Save as a test")
        expect(page.locator("#toast")).to_contain_text(f"Made {project / 'mrtr.toml'}")
        press(finding, "Replay the test")
        expect(page.locator("#totals")).to_have_text("1 file · 1 failed", timeout=30_000)

        script.write_text(MENDED, "utf-8")
        press(page, "Replay all")
        expect(page.locator("#totals")).to_have_text("1 file · 1 passed", timeout=30_000)
        assert not (project / "cancelled").exists(), "The replays work in a scratch copy too."
        press(page, "History", "link")
        expect(page.locator(".history tbody tr")).to_have_count(
            4
        )  # The check, the trace, and its two replays.
        page.get_by_label("Tick all rows").check()
        page.once("dialog", lambda dialog: dialog.accept())
        press(page, "Delete ticked")
        expect(page.locator("main")).to_contain_text("Nothing yet")
        page.goto("about:blank")

    script.write_text("open('started', 'w')", "utf-8")
    with inspector_on(tmp_path / "a colleague's data", cwd=project) as inspector:
        page.goto(inspector.sign_in_url)
        expect(card(page, "Project")).to_contain_text("1 trace")
        expect(page.locator("h1 + .tag")).to_have_text("not connected")
        page.goto("about:blank")
    assert not (project / "started").exists()


def test_an_opened_row_stays_open_while_the_report_grows_and_is_stopped(page, connect, server):
    go_on = threading.Event()

    def handle(request):
        action = request.params.get("inputResponses", {}).get("go", {}).get("action")
        replies = {"accept": done(), "decline": done("No"), "cancel": [go_on, done("No")]}
        if "mrtr-unknown-key" in request.params.get("inputResponses", {}):
            return [threading.Event()]
        return replies[action] if action else asks(go=form("Go?"))

    server.on("tools/call", handle)
    connect(server.url)
    press(page, "Check", "link")
    press(page, "Run the check")
    expect(page.locator("#doing")).to_contain_text("trying refusals")
    page.get_by_text("passed").first.click()
    fold, arrow = page.locator(".detail .fold").first, page.locator(".opens[open] .flow-step")
    expect(fold).to_have_attribute("open", "")
    tested = page.locator("#tested b").inner_text()
    go_on.set()
    expect(page.locator("#tested b")).not_to_have_text(tested)
    press(page, "Stop")
    expect(page.locator(".opens[open]")).to_contain_text("It was stopped before its end.")
    expect(arrow).to_be_visible()
    expect(page.locator(".detail .fold[open]")).to_have_count(1)


def test_a_long_replay_opens_at_its_verdicts(page, connect, server):
    run = (asks("one", name=form("Name?", name="string")), done("line\n" * 80))
    server.on("tools/call", *run, *run)
    connect(server.url)
    call(page, "echo")
    answer(page, name="Ada")
    press(page, "Replay", "link")
    press(page, "Replay")
    expect(card(page, "Replay")).to_contain_text("passed")
    expect(card(page, "Replay")).to_be_in_viewport(ratio=1)
    page.reload()
    expect(card(page, "Replay")).to_be_in_viewport(ratio=1)
