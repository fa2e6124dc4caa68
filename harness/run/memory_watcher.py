"""Measuring a worker's peak memory from outside it, where it cannot do that itself.

Linux lets a process restart the record of its own peak. On Windows and macOS the worker asks the
parent to watch it instead, and the parent reads its resident memory until it is asked for the peak.
A spike between two readings is missed, but while they are close together only a small one fits
there, since a process takes about a millisecond to touch a few megabytes for the first time.
"""

import threading
import time
from contextlib import suppress

import psutil

from harness.wire.messages import WatchMemory

INTERVAL_S = 0.001
# Readings that lie further apart than this on average, as on a very busy machine, give no peak.
LONGEST_MEAN_INTERVAL_S = 0.01


class _Watch:
    """The readings of one process's memory, which a thread takes until `stop` is called."""

    def __init__(self, pid: int) -> None:
        self.process = psutil.Process(pid)
        self.first = self.process.memory_info()
        self.most_bytes: int = self.first.rss
        self.readings = 1
        self.started = time.perf_counter()
        self.watched_s = 0.0
        self.is_stopped = False
        self.thread = threading.Thread(target=self._read_until_stopped, daemon=True)
        self.thread.start()

    def _read_until_stopped(self) -> None:
        with suppress(psutil.Error):  # the process has died
            while not self.is_stopped:
                self.most_bytes = max(self.most_bytes, self.process.memory_info().rss)
                self.readings += 1
                time.sleep(INTERVAL_S)  # on Windows, waiting for an Event would take 15.6 ms

    def stop(self) -> None:
        self.watched_s = time.perf_counter() - self.started
        self.is_stopped = True
        self.thread.join()

    def peak_bytes(self) -> int | None:
        """Return the most memory that the process has held, or None if too little was seen."""
        last = self.process.memory_info()
        # Windows keeps the peak of a process's whole life. If that has risen, it is the exact one.
        lifetime_peak: int = getattr(last, "peak_wset", 0)
        if lifetime_peak > getattr(self.first, "peak_wset", 0):
            return lifetime_peak
        if self.watched_s > self.readings * LONGEST_MEAN_INTERVAL_S:
            return None
        return max(self.most_bytes, int(last.rss))


class MemoryWatcher:
    """Answers one worker's `WatchMemory` messages."""

    def __init__(self) -> None:
        self.watch: _Watch | None = None

    def answer(self, message: WatchMemory) -> int | None:
        """Return the bytes in use at a "start" and the peak at a "stop", or None if unknown."""
        earlier = self.watch
        self.stop()
        with suppress(psutil.Error):  # the process has died, or may not be read
            if message.action == "start":
                self.watch = _Watch(message.pid)
                return int(self.watch.first.rss)
            if earlier:
                return earlier.peak_bytes()
        return None

    def stop(self) -> None:
        """Stop watching, as is needed too when the watched call has failed."""
        if self.watch:
            self.watch.stop()
        self.watch = None
