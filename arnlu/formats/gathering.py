"""For readers that must hold a whole file before they can give its first row."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 100_000


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Rows have no cycles, yet searching them for some, again and again as they pile up, is a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # This makes the new objects old at no cost, which spares them three searches.
            if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()
            gc.enable()
