"""Sharing a GPU's memory among workers, each of which keeps all that it has ever taken."""

from collections.abc import Sequence
from dataclasses import replace

from harness.analysis.grouping import grouped
from harness.model.units import size
from harness.run import limits
from harness.run.cell import Measurement, RemoteCell
from harness.wire.errors import Failure

SHARE = 0.75  # the rest is for contexts, workspaces and what pools round up
HOPELESS = 4  # a need is an estimate, and for sparse operands up to 2.5 times too high


def _need(*cells: Measurement) -> float:
    return sum(limits.need(cell.remote.case, cell.remote.key).device for cell in cells)


def _fit(cells: Sequence[Measurement]) -> bool:
    """Whether these cells of one GPU can all be on it at once."""
    pool, device = cells[0].remote.run.pool, cells[0].remote.key.device
    by_worker = grouped(cells, lambda cell: cell.remote.worker).values()
    limit, free = pool.settings.gpu_memory, pool.free_at_start.get(device)
    if len(by_worker) > 1 and device in pool.cards and pool.cards[device].exclusive:
        return False
    if limit and any(_need(*own) > SHARE * limit for own in by_worker):
        return False
    return free is None or _need(*cells) <= SHARE * free


def planned(cell: Measurement) -> Measurement:
    """A cell that nearly fills its card gets it alone. One far too large is not tried."""
    remote = cell.remote
    if cell.failure or not remote.worker.on_gpu:
        return cell
    total = remote.worker.card.record.memory_bytes if remote.worker.card else 0
    if total and _need(cell) > HOPELESS * total:
        reason = f"not tried: it needs about {size(_need(cell))}, and the card has {size(total)}"
        return replace(cell, failure=Failure("out_of_memory", reason))
    return replace(cell, alone=not _fit([cell]))


def room(cells: Sequence[Measurement]) -> int:
    """How many of these cells, from the first, can be on their GPUs together."""
    for count, cell in enumerate(cells):
        sharing = [c for c in cells[: count + 1] if c.remote.key.device == cell.remote.key.device]
        crowd = cell.remote.worker.on_gpu and len(sharing) > 1
        if crowd and (any(each.alone for each in sharing) or not _fit(sharing)):
            return count
    return len(cells)


def make_room(cells: Sequence[Measurement], kept: Sequence[Measurement]) -> None:
    """End the workers on a card that is too full for `cells`. Not every pool can be handed back."""
    on_gpus = (cell for cell in cells if cell.remote.worker.on_gpu)
    for device, own in grouped(on_gpus, lambda cell: cell.remote.key.device).items():
        pool = own[0].remote.run.pool
        free = pool.cards[device].free_bytes() if device in pool.cards else None
        taken = any(w.alone for w in pool.workers.values() if w.key.device == device)
        if taken or own[0].alone or (free is not None and _need(*own) > SHARE * free):
            pool.clear(device, but=[cell.remote.worker for cell in kept])
        own[0].remote.worker.alone = own[0].alone


def second_try(cell: Measurement) -> Measurement | None:
    """For a cell that ran out of memory, unless it had its card to itself."""
    remote = cell.remote
    ran_out = cell.failure and cell.failure.status == "out_of_memory"
    if not (ran_out and remote.worker.on_gpu) or cell.alone:
        return None
    return Measurement(RemoteCell(remote.run, remote.planned, remote.reference), alone=True)
