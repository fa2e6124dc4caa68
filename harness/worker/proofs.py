"""Checks that a time is the time of real work. Each raises a Failure that makes the cell invalid.

A "cell" is one function on one set of "operands" (input arrays). An "adapter" drives one framework,
and its `wait` should block until a result has been computed. A "download" copies a result from the
framework into NumPy arrays.

The longest check is that of `wait`. If it returns before the work is done, calls look quicker than
they are. The rest of the work then shows in the download, which cannot return without it. So the
check times a batch of calls and the download of its last result, which together are an "attempt",
and compares that download with one of a finished array of the same size.

Noise only lengthens a download, so one quick download clears the adapter, whereas it takes several
slow ones to fail it. Time for which the thread was queued, ready to run but with no core, can
mislead either way. During the calls it gives the work time to finish, so such a batch clears
nobody. During the download it is not the adapter's doing, so it is subtracted.
"""

import math
import random
import time
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from harness.wire import messages
from harness.wire.arrays import Array
from harness.wire.errors import Failure
from harness.worker.meters import thread_seconds_queued
from harness.worker.program import SHORTEST_S, Program, clock
from harness.worker.timer import Timer

# Less work than this share of the calls' time, plus these seconds, cannot be told from noise.
NOISE_SHARE = 0.2
NOISE_S = 50e-6
DOWNLOAD_MARGIN = 3  # an honest download may take this many times as long as a finished array's
MOST_ATTEMPTS = 24
PATIENCE_S = 3.0  # after this long, attempts go on only if some download is suspect
SLOW_DOWNLOADS_TO_FAIL = 6  # or half as many, once PATIENCE_S has passed
# A batch is sized to last as long as a download or this long, whichever is longer, up to a limit.
LEAST_BATCH_S = 0.001
MOST_BATCH_CALLS = 256
LONG_CALL_S = 1.0  # for a longer call, the time that the thread was queued is ignored


def require_device(program: Program, result: Any) -> None:
    """Require every array of a result to be on the device that was asked for."""
    adapter = program.adapter
    for array in program.device_arrays(result):
        device = adapter.device_of(array)
        if device != adapter.settings.device:
            wanted = "the GPU" if adapter.settings.on_gpu else "the CPU"
            raise Failure(
                "invalid", f"the result is on {device}, not on {wanted} that was asked for"
            )


def require_unchanged(program: Program, operands: list[Any], files: messages.Operands) -> None:
    """Require the operands, after a call, still to hold the values in their files."""
    for number, (operand, file) in enumerate(zip(operands, files, strict=False), start=1):
        if not program.matches_file(operand, file):
            raise Failure(
                "invalid", f"it changed input {number} in place, so later calls time other data"
            )


def require_finished(timer: Timer, calls: list[messages.CallTimes], queued_s: float) -> None:
    """Require the adapter's `wait` to return only when the work is done.

    `calls` has the times of the calls made so far, whose downloads may be quick enough to settle
    it. `queued_s` is how long this thread was queued during them.
    """
    call_s = min(times.call_s for times in calls)
    download_s = min(times.download_s for times in calls)

    # A GPU's download can outlast the work of one call and so hide it, but not that of a batch.
    batch_s = max(download_s, LEAST_BATCH_S)
    batch_calls = min(int(batch_s / max(call_s, SHORTEST_S)), MOST_BATCH_CALLS)
    if timer.source.program.traits.changes_arguments:
        batch_calls = 1  # its arguments are copied between calls, so it has no true batches

    kept_its_core = queued_s <= _noise_s(call_s) or call_s > LONG_CALL_S
    single_call_is_clear = download_s <= _noise_s(call_s) and kept_its_core
    if single_call_is_clear and batch_calls <= 1:
        return
    timer.load_operands(random.Random(0))
    # One call is tried first, since a batch of long calls that seem short would take minutes.
    if not single_call_is_clear:
        _require_batch_finished(timer, calls=1)
    if batch_calls > 1:
        _require_batch_finished(timer, batch_calls)
    timer.release()


def _noise_s(batch_s: float) -> float:
    """Return the longest delay that counts as noise beside calls that took `batch_s`."""
    return NOISE_SHARE * batch_s + NOISE_S


def _time_finished_download(program: Program, outputs: dict[str, Array]) -> float:
    """Return the seconds that downloading these outputs takes when no computation is pending."""
    arrays = {name: program.upload(np.asarray(host, order="C")) for name, host in outputs.items()}
    time.sleep(0.001)  # let the upload finish without relying on `wait`, which is in doubt
    start = clock()
    program.download(arrays)
    return clock() - start


class _Attempt(NamedTuple):
    """The times of a batch of calls and of its download, and how long each was queued."""

    batch_s: float
    batch_queued_s: float
    download_s: float
    download_queued_s: float


class _Evidence:
    """What the attempts so far show about an adapter's `wait`."""

    def __init__(self) -> None:
        self.finished_downloads_s: list[float] = []
        """The times of downloads with no computation pending."""
        self.slow_attempts: list[_Attempt] = []
        """The attempts whose download, less its time queued, exceeded `longest_honest_s`."""
        self.quickest_total_s = math.inf
        """The least time that a batch and its download have taken together."""

    def longest_honest_s(self, batch_s: float) -> float:
        """Return the longest that a download can take after a batch that had truly finished."""
        return _noise_s(batch_s) + self._download_allowance_s()

    def _download_allowance_s(self) -> float:
        if not self.finished_downloads_s:
            return 0.0
        return DOWNLOAD_MARGIN * median(self.finished_downloads_s)

    def add(self, attempt: _Attempt) -> None:
        self.quickest_total_s = min(self.quickest_total_s, attempt.batch_s + attempt.download_s)
        if attempt.download_s - attempt.download_queued_s > self.longest_honest_s(attempt.batch_s):
            self.slow_attempts.append(attempt)

    def is_cleared_by(self, attempt: _Attempt) -> bool:
        """Return whether an attempt's download was quick, after a batch that kept its core."""
        is_quick = attempt.download_s <= self.longest_honest_s(attempt.batch_s)
        return is_quick and attempt.batch_queued_s <= _noise_s(attempt.batch_s)

    def suspect_downloads_s(self) -> list[float]:
        """Return the times of the slow downloads whose batches were also too quick to be true.

        An honest batch includes all the work. So, with allowances for noise and for a download, it
        takes at least as long as the quickest batch and download together.
        """
        allowance_s = self._download_allowance_s()
        suspects = []
        for attempt in self.slow_attempts:
            if attempt.batch_s + _noise_s(attempt.batch_s) + allowance_s < self.quickest_total_s:
                suspects.append(attempt.download_s)
        return suspects


def _require_batch_finished(timer: Timer, calls: int) -> None:
    """Time batches of `calls` calls with their downloads, until the adapter is cleared or fails.

    It passes if the attempts run out with no verdict.
    """
    program = timer.source.program
    evidence = _Evidence()
    deadline = clock() + PATIENCE_S
    for _ in range(MOST_ATTEMPTS):
        queued_at_start = thread_seconds_queued()
        batch_s = timer.run(calls)
        arrays = program.arrays_to_download(timer.last_result)
        queued_after_batch = thread_seconds_queued()
        start = clock()
        outputs = program.download(arrays)
        download_s = clock() - start
        download_queued_s = thread_seconds_queued() - queued_after_batch
        timer.last_result = None
        del arrays  # or the next batch would need room for two results

        if download_s > _noise_s(batch_s):
            evidence.finished_downloads_s.append(_time_finished_download(program, outputs))
        attempt = _Attempt(
            batch_s, queued_after_batch - queued_at_start, download_s, download_queued_s
        )
        evidence.add(attempt)
        if evidence.is_cleared_by(attempt):
            return

        suspects_s = evidence.suspect_downloads_s()
        is_late = clock() > deadline
        enough = SLOW_DOWNLOADS_TO_FAIL // 2 if is_late else SLOW_DOWNLOADS_TO_FAIL
        if len(suspects_s) >= enough:
            suspect_ms = min(suspects_s) * 1e3
            finished_ms = median(evidence.finished_downloads_s) * 1e3
            raise Failure(
                "invalid",
                "wait() returns before the work is done: fetching the result then took "
                f"{suspect_ms:.3g} ms, and a finished one {finished_ms:.3g} ms",
            )
        if is_late and not suspects_s:
            return
