"""Tells when other programs, or a container's quota, keep our threads off the cores.

OpenMP's threads meet at the end of every operation, and spin while they wait. If one of them has
no core, the others spin for its whole absence, and one thread alone is far faster.
"""

import contextlib
import time
from pathlib import Path

WINDOW = 0.05  # seconds between looks
CROWDED = 0.25  # of that time, spent by our threads in the queue for a core
WINDOWS_ALONE = 10  # after that, since a lone thread may well have a core to itself


def _seconds_queued() -> dict[str, float]:
    """By thread, as Linux counts them. Other systems show none."""
    found = {}
    for thread in Path("/proc/self/task").glob("*"):
        with contextlib.suppress(OSError, IndexError):  # it has just ended
            found[thread.name] = int((thread / "schedstat").read_text().split()[1]) / 1e9
    return found


class Crowding:
    def __init__(self) -> None:
        self.looked, self.queued = time.monotonic(), _seconds_queued()
        self.windows_alone = 0

    def is_crowded(self) -> bool:
        elapsed = time.monotonic() - self.looked
        if elapsed > WINDOW:
            before, self.queued = self.queued, _seconds_queued()
            waited = sum(total - before.get(thread, 0) for thread, total in self.queued.items())
            was_crowded = waited > CROWDED * elapsed
            self.windows_alone = WINDOWS_ALONE if was_crowded else self.windows_alone - 1
            self.looked = time.monotonic()
        return self.windows_alone > 0
