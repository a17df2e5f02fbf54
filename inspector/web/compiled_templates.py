"""Keeps compiled templates between runs. Otherwise the first visit to each page waits for the compiler."""

from contextlib import suppress
from pathlib import Path

from jinja2.bccache import Bucket, BytecodeCache, FileSystemBytecodeCache


class _Optional(FileSystemBytecodeCache):
    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, ValueError, TypeError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def template_cache(settings: Path) -> BytecodeCache | None:
    """In Jinja's private temporary folder. Jinja notices a changed template, but not changed `settings`."""
    try:
        return _Optional(pattern=f"mrtr-{settings.stat().st_mtime_ns}-%s.cache")
    except (OSError, RuntimeError):
        return None
