"""Keeps Python's garbage collector from going over all that was imported, again and again.

With PyTorch that is a tenth of the time of the imports, and another second as each process ends.
"""

from __future__ import annotations

import atexit
import fcntl
import gc
import os
import stat

from .hazards import open_files

# Allocations between two collections, while pytest starts and collects.
RARELY = 2_000_000


def has_file_open_for_writing() -> bool:
    return any(
        stat.S_ISREG(status.st_mode)
        and status.st_nlink > 0
        and fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        for number, status in open_files().items()
    )


class Collector:
    def __init__(self) -> None:
        self.threshold = gc.get_threshold()
        self.frozen_at_first = gc.get_freeze_count()
        self.stays_frozen = False
        gc.set_threshold(RARELY, *self.threshold[1:])
        # It is the first to be registered, so it runs last.
        atexit.register(self.let_files_be_flushed)

    def resume(self, spares_imports: bool) -> None:
        """With `spares_imports`, what exists by now is never collected, not even when the interpreter ends."""
        if gc.get_threshold()[0] == RARELY:
            gc.set_threshold(*self.threshold)
        if gc.get_freeze_count() != self.frozen_at_first:
            return
        # Freezing and thawing makes every object old without a look at it.
        gc.freeze()
        self.stays_frozen = spares_imports
        if not spares_imports:
            gc.unfreeze()

    def let_files_be_flushed(self) -> None:
        """A file that nobody closed is flushed only when the object that holds it is collected."""
        if self.stays_frozen and has_file_open_for_writing():
            gc.unfreeze()
