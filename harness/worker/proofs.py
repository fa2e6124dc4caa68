"""Proof that a timing means what it says. Each raises a Failure that makes the cell invalid."""

import random
import time
from statistics import median
from typing import Any

from frameworks import Adapter
from harness.wire import messages
from harness.wire.arrays import Array, Stored
from harness.wire.errors import Failure
from harness.worker.operands import Operands
from harness.worker.program import EndToEndCall, Program, clock, named
from harness.worker.timer import Timer

HIDDEN_SHARE = 0.2  # of a call: less than this hidden in the download cannot be told from noise
HIDDEN_S = 50e-6
RETRIES = 12
RETRY_S = 3.0
SLOW_DOWNLOADS = 6
AS_TIMED = 1.5  # a worker just woken runs up to 35% slow
COLD_S = 5e-4  # after a download, JAX took 0.1 to 0.3 ms to queue a batch timed at 0.05


def require_device(adapter: Adapter, result: Any) -> None:
    for part in named(result).values():
        found = adapter.device_of(part)
        if found != adapter.settings.device:
            wanted = "the GPU" if adapter.settings.on_gpu else "the CPU"
            raise Failure(
                "invalid", f"the result is on {found}, not on {wanted} that was asked for"
            )


def require_unchanged(adapter: Adapter, operands: list[Any], files: messages.Operands) -> None:
    for place, (operand, file) in enumerate(zip(operands, files, strict=False), start=1):
        if isinstance(file, Stored) and not file.holds(adapter.to_host(operand)):
            raise Failure(
                "invalid", f"it changed input {place} in place, so later calls time other data"
            )


def _plain_download_s(program: Program, outputs: dict[str, Array]) -> float:
    """The time to download these outputs when no computation stands behind them."""
    placed = {name: program.upload(array) for name, array in outputs.items()}
    time.sleep(0.001)  # `wait` is what is in doubt
    start = clock()
    program.download(placed)
    return clock() - start


def _unfinished(download_s: float, plain_s: float) -> Failure:
    return Failure(
        "invalid",
        "wait() returns before the work is done: fetching the result then took "
        f"{download_s * 1e3:.3g} ms, and a finished one {plain_s * 1e3:.3g} ms",
    )


def require_finished(source: Operands, last: EndToEndCall, download_s: float) -> None:
    """Work that `wait` leaves undone shows up in the download, which cannot return without it.

    Noise only ever lengthens a download, so one quick enough clears the adapter.
    """
    program, rng = source.program, random.Random(0)
    allowed = HIDDEN_SHARE * last.times.call_s + HIDDEN_S
    plain: list[float] = []
    give_up = clock() + RETRY_S
    while download_s > allowed:
        plain.append(_plain_download_s(program, last.outputs))
        if download_s <= allowed + 3 * median(plain):
            return
        if len(plain) > RETRIES or (len(plain) > 2 and clock() > give_up):
            raise _unfinished(download_s, median(plain))
        download_s = min(download_s, source.end_to_end(rng).times.download_s)


def require_finished_as_timed(program: Program, timer: Timer, calls: int, median_s: float) -> None:
    """The same proof, on batches as quick as those that were timed.

    On a busy machine a single call can lose its core until the work is done, and so look honest.
    """
    downloads: list[float] = []
    plain: list[float] = []
    give_up = clock() + RETRY_S
    for _ in range(messages.ProveFinished.BATCHES):
        batch_s = timer.run(calls)
        start = clock()
        outputs = program.download(timer.last)
        download_s = clock() - start
        allowed = HIDDEN_SHARE * batch_s + HIDDEN_S
        if batch_s <= AS_TIMED * calls * median_s + COLD_S:
            if download_s <= allowed:
                return
            downloads.append(download_s)
            # Three, so that one which lost its core does not raise the bar.
            plain += [_plain_download_s(program, outputs) for _ in range(3)]
            if min(downloads) <= allowed + 3 * median(plain):
                return
            if len(downloads) == SLOW_DOWNLOADS:
                raise _unfinished(min(downloads), median(plain))
        if clock() > give_up:
            return
