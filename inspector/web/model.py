"""The settings of the model that drafts answers to sampling requests."""

from fastapi import APIRouter, Request, Response

from inspector.app.sampling import save_model, saved_model
from inspector.client.model import Model
from inspector.errors import InputError
from inspector.web.posted import Posted
from inspector.web.rendering import page, see
from inspector.web.workbench import Bench, Workbench

router = APIRouter(prefix="/model")


@router.get("")
async def form(request: Request, bench: Bench, back: str = "") -> Response:
    saved = saved_model(bench.store)
    return _page(request, bench, back, {"url": saved.url, "name": saved.name} if saved else {})


@router.post("")
async def save(request: Request, bench: Bench, posted: Posted, back: str = "") -> Response:
    typed = {name: posted.get(name, "").strip() for name in ("url", "name", "key")}
    try:
        await save_model(bench.store, None if "forget" in posted else Model(**typed))
    except InputError as error:
        return _page(request, bench, back, typed, str(error))
    return see(back if back.startswith("/conversations/") else "/")


def _page(
    request: Request, bench: Workbench, back: str, typed: dict[str, str], problem: str = ""
) -> Response:
    return page(
        request, "model.html", saved=saved_model(bench.store), back=back, typed=typed, problem=problem
    )
