"""Timing cells again with freed memory kept, where page faults may have decided their order.

glibc hands large blocks back to the system, so a function with large temporaries pays for page
faults in every call. A program can be told to keep that memory, and another function may then be
the fastest. Ranks stay those of a plain script, and these times are recorded beside them.
"""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.analysis.grouping import grouped
from harness.model.results import Settings
from harness.run import limits
from harness.run.cell import Measurement
from harness.run.context import Run
from harness.run.machine import free_memory
from harness.run.rounds import sample_in_rounds
from harness.run.stopping import QUICK_S
from harness.stats.estimates import typical_times

# The most that a page fault is taken to cost. One measured 2.3 to 3.5 µs on a virtual machine,
# where they are expensive.
FAULT_S = 5e-6
PAGE_BYTES = 4096
LEAST_FAULTS = 8  # fewer are ignored: a fork takes a few while it copies the pages that it shared
CLEARED_BYTES_PER_S = 1e9  # a huge page is one fault, and costs the time that it takes to clear


def time_with_memory_kept(
    run: Run, cells: Sequence[Measurement], round_numbers: Iterator[int]
) -> Iterator[list[Measurement]]:
    """Yield new measurements, with freed memory kept, for each dtype whose order may change.

    `cells` have been timed and found right. Each list holds the cell that was the fastest, and then
    those that might overtake it.
    """
    if not can_keep_memory():
        return
    settings = _quick_settings(run.settings)
    in_fresh_processes = [cell for cell in cells if cell.starts]
    for same_dtype in grouped(in_fresh_processes, lambda cell: cell.remote.key.dtype).values():
        timed = zip(typical_times(same_dtype), same_dtype, strict=True)
        (fastest_s, fastest), *others = sorted(timed, key=lambda time_and_cell: time_and_cell[0])
        # A rival is a cell whose page faults could be all that puts it behind the fastest.
        rivals = [cell for time_s, cell in others if time_s - page_faults_s(cell) < fastest_s]
        if not rivals:
            continue
        group = [
            replace(cell, turns={}, starts={}, keeps_memory=True) for cell in [fastest, *rivals]
        ]
        keys = [cell.remote.key for cell in group]
        fitting = limits.count_fitting(fastest.remote.case, keys, free_memory())
        retimed = sample_in_rounds(group[:fitting], round_numbers, settings, fastest.renewal)
        for cell in retimed:
            cell.remote.close()
        yield retimed


def _quick_settings(settings: Settings) -> Settings:
    """Return the settings without a gate, and without a --budget unless that is a small one."""
    is_small = settings.budget and settings.budget < QUICK_S
    budget = settings.budget if is_small else None
    return settings.model_copy(update={"budget": budget, "fail_slower": None})


def can_keep_memory() -> bool:
    """Return whether the allocator is glibc's, since no other takes the setting."""
    return platform.libc_ver()[0] == "glibc"


def page_faults_s(cell: Measurement) -> float:
    """Return the most time that the page faults of one call can be taken to cost."""
    faults = cell.page_faults or 0.0
    if faults < LEAST_FAULTS:
        return 0.0
    # Memory that its faults do not account for, at an ordinary page each, came in huge pages.
    huge_page_bytes = max((cell.host_peak_bytes or 0) - faults * PAGE_BYTES, 0)
    return faults * FAULT_S + huge_page_bytes / CLEARED_BYTES_PER_S
