"""Files that come in. A config is passed on to its preview."""

import asyncio

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from inspector.app.importing import import_files, read_configs
from inspector.errors import InputError
from inspector.limits import IMPORT_BYTES, MIB
from inspector.web import urls
from inspector.web.configs.routes import to_preview
from inspector.web.rendering import see
from inspector.web.workbench import Bench

router = APIRouter()


@router.post("/import")
async def import_(request: Request, bench: Bench) -> Response:
    files = []
    async with request.form() as form:
        for upload in form.getlist("files"):
            if isinstance(upload, UploadFile) and upload.filename:
                if (upload.size or 0) > IMPORT_BYTES:
                    raise InputError(
                        f"{upload.filename} is larger than the limit of {IMPORT_BYTES // MIB} MiB."
                    )
                files.append((upload.filename, await upload.read()))
    if not files:
        raise InputError("Choose a file to import.")
    servers, traces = await asyncio.to_thread(read_configs, files)
    imported = await import_files(bench.store, traces)
    if servers:
        return to_preview(request, servers, len(imported))
    return see(urls.conversation(imported[0].id) if len(imported) == 1 else "/history")
