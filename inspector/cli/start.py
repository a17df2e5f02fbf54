"""The program's entry point, which makes it start sooner."""

import gc
import sys

# A collection costs more than it frees while modules load, and a redraw allocates thousands of objects.
OBJECTS_PER_COLLECTION = 20_000
# httpx and FastAPI load these if they can, and do without them if the import fails.
_UNNEEDED = ("httpx._main", "pydantic.v1")


def run() -> None:
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    for name in _UNNEEDED:
        sys.modules[name] = None  # type: ignore[assignment]
    from inspector.cli import main

    main(prog_name="mrtr")
