"""Deciding which cells can share a GPU's memory.

A framework keeps all the GPU memory that it has ever taken, in an allocator of its own, and not
every framework can hand that back. So the only sure way to free a card is to end its workers.

A *card* is a GPU, and a *worker* is a process that runs one framework on one device. A *cell* is
one implementation run on one input. Its `remote` is the handle on it in its worker.
"""

from collections.abc import Sequence
from dataclasses import replace

from harness.analysis.grouping import grouped
from harness.model.units import size
from harness.run import limits
from harness.run.cell import Measurement
from harness.run.remote_cell import RemoteCell
from harness.wire.errors import Failure

# Cells may fill this share of the memory. The rest is for contexts, workspaces and what allocators
# round up.
USABLE_SHARE = 0.75
# A cell is not tried if it needs this many times the card's memory. A need is only an estimate,
# and for sparse operands it is up to 2.5 times too high.
HOPELESS_FACTOR = 4
FULL_SHARE = 0.05  # a card with less than this share of its memory free counts as full


def _bytes_needed(cells: Sequence[Measurement]) -> float:
    """Return an estimate of the GPU memory that these cells need in all."""
    return sum(limits.space_needed(cell.remote.case, cell.remote.key).device for cell in cells)


def _fit_together(cells: Sequence[Measurement]) -> bool:
    """Return whether these cells, which are all for one GPU, can be on it at once."""
    pool, device = cells[0].remote.run.pool, cells[0].remote.key.device
    cells_by_worker = grouped(cells, lambda cell: cell.remote.worker)
    card = pool.cards.get(device)
    if len(cells_by_worker) > 1 and card and card.exclusive:  # it takes one process at a time
        return False
    if worker_limit := pool.settings.gpu_memory:
        for workers_cells in cells_by_worker.values():
            if _bytes_needed(workers_cells) > USABLE_SHARE * worker_limit:
                return False
    free = pool.gpu_bytes_free_at_start.get(device)
    return free is None or _bytes_needed(cells) <= USABLE_SHARE * free


def plan_gpu_use(cell: Measurement) -> Measurement:
    """Give the whole card to a cell that nearly fills it, and fail one that is far too large."""
    worker = cell.remote.worker
    if cell.failure or not worker.on_gpu:
        return cell
    needed = _bytes_needed([cell])
    total = worker.card.record.memory_bytes if worker.card else 0
    if total and needed > HOPELESS_FACTOR * total:
        reason = f"not tried: it needs about {size(needed)}, and the card has {size(total)}"
        return replace(cell, failure=Failure("out_of_memory", reason))
    return replace(cell, needs_whole_gpu=not _fit_together([cell]))


def count_fitting(cells: Sequence[Measurement]) -> int:
    """Return how many of these cells, from the first, can be on their GPUs together."""
    for index, cell in enumerate(cells):
        if not cell.remote.worker.on_gpu:
            continue
        device = cell.remote.key.device
        sharing = [other for other in cells[: index + 1] if other.remote.key.device == device]
        if len(sharing) == 1:
            continue
        if any(other.needs_whole_gpu for other in sharing) or not _fit_together(sharing):
            return index
    return len(cells)


def make_room(cells: Sequence[Measurement], kept: Sequence[Measurement]) -> None:
    """End the workers on each card that has no room for `cells`, which are about to start.

    A card also has no room if a worker has it to itself, or if the arriving cell needs it to
    itself. The workers of the cells in `kept` are spared.
    """
    gpu_cells = [cell for cell in cells if cell.remote.worker.on_gpu]
    for device, arriving in grouped(gpu_cells, lambda cell: cell.remote.key.device).items():
        first = arriving[0]  # a cell that needs the whole GPU arrives alone
        pool = first.remote.run.pool
        free = pool.cards[device].free_bytes() if device in pool.cards else None
        is_too_full = free is not None and _bytes_needed(arriving) > USABLE_SHARE * free
        workers = [worker for worker in pool.workers.values() if worker.key.device == device]
        is_taken = any(worker.has_whole_gpu for worker in workers)
        if is_taken or is_too_full or first.needs_whole_gpu:
            pool.clear_device(device, keep=[cell.remote.worker for cell in kept])
        first.remote.worker.has_whole_gpu = first.needs_whole_gpu


def require_no_spill(cell: Measurement) -> Measurement:
    """Fail a timed cell as out of memory if the driver may have moved its arrays to the host.

    Such a cell would have the time of the bus, and not of the card. The driver does not say what it
    has moved, so a full card is the sign. But a worker that has the card to itself may fill it with
    a pool, so there the cell's own peak decides.
    """
    card = cell.remote.worker.card
    if not (card and card.can_spill()):
        return cell
    free = card.free_bytes()
    if free is None or free > FULL_SHARE * card.record.memory_bytes:
        return cell
    room = cell.remote.run.pool.gpu_bytes_free_at_start.get(card.record.device) or 0
    peak = cell.device_peak_bytes
    if cell.needs_whole_gpu and peak is not None and peak < (1 - FULL_SHARE) * room:
        return cell
    reason = "it filled the card, and Windows's driver then uses host memory, which is far slower"
    return replace(cell, failure=Failure("out_of_memory", reason))


def retry_with_whole_gpu(cell: Measurement) -> Measurement | None:
    """Return a blank measurement with which to try the cell again, with the GPU to itself.

    Returns None unless the cell ran out of memory on a GPU that it did not have to itself.
    """
    remote = cell.remote
    ran_out = cell.failure is not None and cell.failure.status == "out_of_memory"
    if ran_out and remote.worker.on_gpu and not cell.needs_whole_gpu:
        new_remote = RemoteCell(remote.run, remote.planned, remote.reference)
        if remote.is_model:
            new_remote.task = remote.task  # it names the variant's dtype or file
        return Measurement(new_remote, needs_whole_gpu=True, model_file=cell.model_file)
    return None
