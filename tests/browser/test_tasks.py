"""A task's questions look like any other round."""

from playwright.sync_api import expect

from tests.support.inspector import (
    add_server,
    answer,
    call,
    card,
    edit,
    field,
    inspector_on,
    pick,
    press,
    settled,
)
from tests.support.scripted import done
from tests.support.tasks import script, task


def start(page, seconds):
    pick(page, "task_wizard")
    field(page, "seconds").fill(seconds)
    press(page, "Call")


def test_a_task_is_answered_branched_cancelled_and_switched_off(playground):
    page, server_page = playground, playground.url
    start(page, "0.1")
    expect(card(page, 1)).to_contain_text("Waiting for you")
    answer(page, name="Ada")
    answer(page, age="36")
    expect(card(page, 3)).to_contain_text("Welcome, Ada! You are 36 years old.")
    expect(card(page, 1).locator(".task").get_by_role("status")).to_have_text("answered")
    edit(page, 3)
    expect(card(page, 3)).to_contain_text("A task takes each answer only once.")
    field(card(page, 3), "age").fill("41")
    press(page, "Re-run and send")
    expect(card(page, 3)).to_contain_text("You are 41 years old.")
    expect(card(page, 1)).to_contain_text("branch 2 of 2")

    start(page, "0")
    press(page, "Cancel the task")
    expect(card(page, 2)).to_contain_text("The task was cancelled.")
    expect(card(page, 1).locator(".task").get_by_role("status")).to_have_text("cancel sent")

    start(page, "600")
    expect(card(page, 1).locator(".task")).to_contain_text("Preparing a question")
    press(page, "Cancel")
    expect(card(page, 1)).to_contain_text("The task was cancelled.")

    page.goto(server_page)
    with page.expect_response("**/capabilities"):
        page.get_by_role("switch", name="Tasks").uncheck()
    settled(page)
    call(page, "task_wizard")
    expect(card(page, 1)).to_contain_text("requestState")
    expect(card(page, 1).locator(".task")).to_have_count(0)


def test_a_task_resumes_once_after_the_inspector_is_killed(context, server, tmp_path):
    script(server, task(statusMessage="Crunching", pollIntervalMs=50))
    with inspector_on(tmp_path) as first, context.new_page() as page:
        page.goto(first.sign_in_url)
        add_server(page, server.url)
        call(page, "echo")
        expect(card(page, 1)).to_contain_text("Crunching")
        path = page.url.removeprefix(first.origin)
        page.close()
        first.running.process.kill()
    server.on("tasks/get", task("completed", result=done("Crunched")))
    with inspector_on(tmp_path) as second, context.new_page() as page:
        page.goto(second.sign_in_url)
        page.goto(second.origin + path)
        expect(card(page, 2)).to_contain_text("Crunched")
    assert len(server.received("tools/call")) == 1
