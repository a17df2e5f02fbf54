"""The program's entry point, and how it spares itself needless garbage collections."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# A redraw allocates thousands of objects.
OBJECTS_PER_COLLECTION = 20_000


def run() -> None:
    from inspector.cli import main  # It imports this module.

    gc.set_threshold(OBJECTS_PER_COLLECTION)
    # On Windows, click would expand $NAME, %NAME%, ~ and * in every argument, passwords included.
    main(prog_name="mrtr", windows_expand_args=False)


@contextmanager
def without_collections() -> Iterator[None]:
    """For imports: what they make lives on, so looking for garbage in it is wasted."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This moves it all to the oldest generation, where it would end up, without looking at it.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()
