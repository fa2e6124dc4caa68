"""The step that times a cosine which is right at the user's scale, though not at every one."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from harness.model.key import EAGER
from harness.run.cell import Measurement, RemoteCell
from harness.run.checking import judge_probes
from harness.wire.arrays import Stored, blocks
from harness.wire.errors import Failure
from harness.wire.messages import Evaluate
from harness.workloads.kinds import CosineWorkload

STEP = 4.0


def _norms(remote: RemoteCell) -> tuple[float, float]:
    """The least and the greatest of the timed rows, leaving out rows of zeros."""
    found = []
    for operand in remote.reference.inputs(remote.key.dtype):
        assert isinstance(operand, Stored)
        for part in blocks(*operand.mapped().shape):
            with np.errstate(over="ignore"):
                found.append(np.hypot.reduce(abs(operand.rows(part)), axis=1))
    norms = np.minimum(np.concatenate(found), np.finfo(float).max)
    norms = norms[norms > 0] if norms.any() else np.ones(1)
    return float(norms.min()), float(norms.max())


def _first_wrong(remote: RemoteCell, start: float, step: float) -> float | None:
    """The nearest norm at which a small case fails, going away from `start`."""
    assert isinstance(remote.case.workload, CosineWorkload)
    small, dtype = remote.case.workload.shrunk(remote.case, 1e-12), remote.dtype
    norm = step * 2.0 ** min(round(math.log2(start)), 1000)
    while 4 * dtype.tiny < norm < dtype.largest / 2:
        probe = remote.reference.scale_probe(dtype.name, (norm, norm), small)
        request = Evaluate(remote.task_at(small, EAGER), probe.operands, remote.reference.stem())
        with suppress(Failure):
            if not probe.check.judge(remote.ask(request)).failure:
                norm *= step
                continue
        return norm
    return None


def allow_own_range(cell: Measurement) -> Measurement:
    """Judge it again within the range of the timed rows, if only the probe of scales failed."""
    remote, failed = cell.remote, [each.name for each in cell.judged if each.outcome.failure]
    declared = remote.worker.description and not remote.worker.description.any_scale
    lenient = isinstance(remote.case.workload, CosineWorkload) and (remote.case.data or declared)
    if failed != ["exact"] or not lenient:
        return cell
    low, high = _norms(remote)
    again = judge_probes(replace(cell, norms=(low, high), judged=cell.judged[:1]))
    if any(each.outcome.failure for each in again.judged):
        return again
    ends = (
        (_first_wrong(remote, low, 1 / STEP), "below"),
        (_first_wrong(remote, high, STEP), "above"),
    )
    if not (where := " and ".join(f"of {norm:.0e} or {way}" for norm, way in ends if norm)):
        return cell  # its fault is not one of scale
    note = f"it is right for these rows, but would be wrong for rows with norms {where}"
    return replace(again, notes=[*cell.notes, note])
