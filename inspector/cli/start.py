"""The program's entry point."""

import gc

# Rendering a page allocates thousands of objects, so by default garbage is collected many times per page.
OBJECTS_PER_COLLECTION = 20_000


def run() -> None:
    from inspector.cli import main

    gc.set_threshold(OBJECTS_PER_COLLECTION)
    # On Windows, click would expand $NAME, %NAME%, ~ and * in every argument, passwords included.
    main(prog_name="mrtr", windows_expand_args=False)
