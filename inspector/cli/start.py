"""The program's entry point. What suits only a process of our own is set here."""

import gc

# A collection costs more than it frees while modules load, and a redraw allocates thousands of objects.
OBJECTS_PER_COLLECTION = 20_000


def run() -> None:
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    from inspector.cli import main

    main(prog_name="mrtr")
