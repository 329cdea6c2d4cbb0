"""A quicker start for the commands that load the detector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Python's 700 would have it search after every few batches, and they leave next to no cycles.
YOUNG_OBJECTS = 5000


@contextmanager
def loading() -> Iterator[None]:
    """What imports make is never garbage, so the collector need not search it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        gc.enable()
