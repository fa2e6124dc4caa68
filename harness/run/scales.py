"""The step that lets a cosine be timed if it is right at the data's scale, though not at every one.

A cosine does not depend on the lengths of its rows, but a simple implementation overflows or
underflows on very long or short ones. The probe of scales, which is the check named "exact", has
rows of every length. A cell that fails only there is probed again within the range of the timed
rows. If it passes, it is timed, with a note of the norms at which it would go wrong.

A *cell* is one implementation run on one input, and a *step* is one stage of measuring it. A
*probe* is an extra input that is made to expose a fault. A row's length is its *norm*.
"""

import math
from dataclasses import replace

import numpy as np

from harness.model.key import EAGER
from harness.run.cell import Measurement
from harness.run.checking import judge_probes
from harness.run.remote_cell import RemoteCell
from harness.wire.arrays import Stored, blocks
from harness.wire.errors import Failure
from harness.wire.messages import Evaluate
from harness.workloads.base import Case
from harness.workloads.kinds import CosineWorkload

NORM_STEP = 4.0  # the factor between one norm that is tried and the next
SMALLEST_CASE = 1e-12  # a factor that shrinks any case as far as it goes
LARGEST_EXPONENT = 1000  # a Python float overflows at 2**1024


def allow_data_range(cell: Measurement) -> Measurement:
    """Judge a cosine again within the timed rows' range, if only the probe of scales failed.

    If it is right there, and wrong at some more extreme norm, it is returned as passed, with a
    note.
    """
    remote = cell.remote
    failed_names = [judged.name for judged in cell.failed_checks]
    if failed_names != ["exact"] or not _may_have_limited_range(remote):
        return cell
    low, high = _range_of_norms(remote)
    # Keep the outcome for the timed input, which comes first, and run the probes again.
    rejudged = judge_probes(replace(cell, norm_range=(low, high), judged=cell.judged[:1]))
    if rejudged.failed_checks:
        return rejudged

    wrong_ranges = []
    if too_small := _first_wrong_norm(remote, low, 1 / NORM_STEP):
        wrong_ranges.append(f"of {too_small:.0e} or below")
    if too_large := _first_wrong_norm(remote, high, NORM_STEP):
        wrong_ranges.append(f"of {too_large:.0e} or above")
    if not wrong_ranges:
        return cell  # its fault is not one of scale, so the failure stands
    where = " or ".join(wrong_ranges)
    note = f"it is right for these rows, but would be wrong for rows with norms {where}"
    return replace(rejudged, notes=[*cell.notes, note])


def _may_have_limited_range(remote: RemoteCell) -> bool:
    """Return whether this is a cosine that need not be right at every scale.

    That is so on the user's --data, or if the framework's adapter declares that its cosine is wrong
    for very short or very long rows.
    """
    if not isinstance(remote.case.workload, CosineWorkload):
        return False
    adapter = remote.worker.description
    admits_limit = adapter is not None and not adapter.any_scale
    return bool(remote.case.data) or admits_limit


def _range_of_norms(remote: RemoteCell) -> tuple[float, float]:
    """Return the least and greatest norm of the timed rows that are not all zeros, or 1 and 1."""
    norms_by_block = []
    for operand in remote.reference.inputs(remote.key.dtype):
        assert isinstance(operand, Stored)
        for block in blocks(*operand.mapped().shape):
            with np.errstate(over="ignore"):  # hypot overflows only if the norm itself does
                norms_by_block.append(np.hypot.reduce(abs(operand.rows(block)), axis=1))
    norms = np.minimum(np.concatenate(norms_by_block), np.finfo(float).max)
    if not norms.any():
        return 1.0, 1.0
    norms = norms[norms > 0]
    return float(norms.min()), float(norms.max())


def _first_wrong_norm(remote: RemoteCell, start: float, factor: float) -> float | None:
    """Return the first norm at which a small case fails, going from `start` in steps of `factor`.

    Returns None if it is right all the way to the end of the dtype's range.
    """
    assert isinstance(remote.case.workload, CosineWorkload)
    small = remote.case.workload.shrunk(remote.case, SMALLEST_CASE)
    nearest_power_of_two = 2.0 ** min(round(math.log2(start)), LARGEST_EXPONENT)
    norm = factor * nearest_power_of_two
    # Stay a little inside the range of the dtype's normal numbers.
    while 4 * remote.dtype.tiny < norm < remote.dtype.largest / 2:
        if not _is_right_at(remote, small, norm):
            return norm
        norm *= factor
    return None


def _is_right_at(remote: RemoteCell, small: Case, norm: float) -> bool:
    """Return whether the cell gets the small case right, with rows of this norm."""
    probe = remote.reference.scale_probe(remote.dtype.name, (norm, norm), small)
    request = Evaluate(remote.task_at(small, EAGER), probe.operands, remote.reference.new_stem())
    try:
        return not probe.check.judge(remote.ask(request)).failure
    except Failure:
        return False
