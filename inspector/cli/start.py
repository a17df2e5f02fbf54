"""The program's entry point, which makes it start sooner."""

import gc
import sys

# A collection costs more than it frees while modules load, and a redraw allocates thousands of objects.
_OBJECTS_PER_COLLECTION = 20_000


def run() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    # httpx would load its own command line, with rich and pygments. None makes that import fail, as it may.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    from inspector.cli import main

    main(prog_name="mrtr")
