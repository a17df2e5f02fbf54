"""Adds a failing test's rounds to its report, and saves them as a trace."""

import hashlib
import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pytest

from inspector.api import Conversation, InspectorError
from inspector.app.sharing import prepared, write_short_trace
from inspector.files.disk import write_file
from inspector.files.traces.files import SUFFIX
from inspector.files.transcript import transcript
from inspector.lines import plain

_MOST_LINES = 80


def explain(item: pytest.Item, report: pytest.TestReport, conversations: Sequence[Conversation]) -> None:
    """Adds a test's rounds to its report, and saves them as a trace. Both are redacted, as CI keeps them."""
    if not conversations:
        return
    trees = [conversation._tree for conversation in conversations]
    secrets = sorted(text for tree in trees for text in tree.secrets)
    redacted = prepared([tree.recorded for tree in trees], also=secrets).conversations
    lines = "\n\n".join(plain(transcript(conversation)) for conversation in redacted).split("\n")
    if len(lines) > _MOST_LINES:
        lines = [f"({len(lines) - _MOST_LINES:,} earlier lines are only in the trace)", *lines[-_MOST_LINES:]]
    try:
        write_file(path := str(_path_for(item)), write_short_trace(redacted))
        lines += ["", f"To open it in the page: mrtr ui --open {shlex.quote(path)}"]
    except (InspectorError, OSError) as error:
        lines += ["", f"The trace was not saved: {error}"]
    if hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("MRTR rounds", "\n".join(lines))  # type: ignore[union-attr]
    else:
        report.sections.append(("MRTR rounds", "\n".join(lines)))


def _path_for(item: pytest.Item) -> Path:
    """Returns the path for a failed test's trace: in pytest's cache, which git ignores and no
    run collects.
    """
    cache = getattr(item.config, "cache", None)
    folder = cache.mkdir("mrtr") if cache else Path(tempfile.mkdtemp(prefix="mrtr-"))
    name = "-".join(re.findall(r"[A-Za-z0-9_]+", item.name))[:60]
    return folder / f"{name}-{hashlib.sha256(item.nodeid.encode(errors='replace')).hexdigest()[:8]}{SUFFIX}"
