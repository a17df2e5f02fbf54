"""Systems that are not like the one that runs the tests."""

import mimetypes
import sqlite3

import pytest

from inspector.assets import asset_folder


@pytest.mark.anyio
async def test_the_types_of_our_files_do_not_come_from_the_system(user, monkeypatch):
    mimetypes.init()
    types = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
    for suffix in types:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    files = [path for path in asset_folder("static").rglob("*.*") if "LICENSE" not in path.name]
    assert files
    for path in files:
        reply = await user.get(f"/static/{path.relative_to(asset_folder('static')).as_posix()}")
        assert reply.headers["content-type"].partition(";")[0] == types[path.suffix]


def test_an_old_sqlite_is_named_before_anything_is_written(mrtr, monkeypatch, isolated_data_dir):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "needs 3.35 or later" in mrtr("history", code=2).stderr
    assert list(isolated_data_dir.iterdir()) == []
