"""Conversations as files to download."""

from fastapi import APIRouter, Response

from inspector.sharing.exporting import export_trace, file_name
from inspector.web.workbench import Bench

router = APIRouter()


@router.get("/conversations/{conversation_id}/export")
async def export(bench: Bench, conversation_id: str) -> Response:
    conversation = bench.store.conversations.get(conversation_id)
    headers = {"Content-Disposition": f'attachment; filename="{file_name(conversation)}"'}
    return Response(export_trace([conversation]), media_type="application/json", headers=headers)
