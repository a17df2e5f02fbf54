"""Opening a lesson, and what its buttons do. Code comes in only by a POST, which needs the page's key."""

from fastapi import APIRouter, Request, Response

from inspector.errors import InputError
from inspector.lessons.copies import lessons
from inspector.web import urls
from inspector.web.conversation.page import Showing, conversation_page
from inspector.web.conversation.watching import branch_shown
from inspector.web.lessons.view import LessonRunner, lesson_view, warm_up
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.workbench import Bench

router = APIRouter(prefix="/lessons")


@router.get("")
async def first() -> Response:
    return see(urls.lesson(lessons()[0].name))


@router.post("/warm")
async def warm(bench: Bench) -> Response:
    """Starts the process that lessons are forked from. The editor asks for this as it opens."""
    await warm_up(bench)
    return Response(status_code=204)


@router.get("/{lesson_name}")
async def lesson(request: Request, bench: Bench, lesson_name: str) -> Response:
    runner = LessonRunner.of(bench, lesson_name)
    if conversation := runner.conversation:
        return conversation_page(request, conversation, conversation.rounds[-1], Showing(follow=True))
    return page(request, "lessons/page.html", lesson=lesson_view(bench, runner), conversation=None)


@router.get("/{lesson_name}/download")
async def download(bench: Bench, lesson_name: str) -> Response:
    copy = LessonRunner.of(bench, lesson_name).copy
    headers = {"Content-Disposition": f'attachment; filename="{copy.path.name}"'}
    return Response(copy.code, media_type="text/x-python", headers=headers)


@router.post("/{lesson_name}")
async def act(bench: Bench, posted: Posted, lesson_name: str) -> Response:
    """Handles each of a lesson's buttons, with the code that is in the editor."""
    runner = LessonRunner.of(bench, lesson_name)
    code = posted.get("code", runner.copy.code)
    shown = branch_shown(bench, posted.get("of", ""), runner.copy.server.id)
    match posted.get("do", "run").partition(":"):
        case "run", _, _:
            await runner.run(code, shown)
        case "call", _, tool:
            await runner.run(code, None, tool)
        case "reset", _, _:
            await runner.replace_code(code, runner.copy.lesson.code, shown)
        case "undo", _, _:
            await runner.replace_code(code, runner.copy.before_reset, shown)
        case "check", _, _:
            await runner.check(code, shown, "check")
        case "explore", _, _:
            await runner.check(code, shown, "explore")
        case "table", _, _:
            await runner.fill_table(code, shown)
        case "stop", _, _:
            await runner.stop()
        case _:
            raise InputError("A lesson has no such button.")
    return see(urls.lesson(lesson_name))
