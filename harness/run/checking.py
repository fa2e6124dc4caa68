"""The steps that judge a cell's outputs, and turn any that are wrong into one reason."""

import filecmp
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.agreement.outcome import Evidence, Outcome
from harness.model.dtypes import DTYPES, Dtype
from harness.model.results import Agreement
from harness.planning.options import command_line
from harness.run.caller import Caller
from harness.run.cell import Judged, Measurement, RemoteCell
from harness.wire import messages
from harness.wire.arrays import Outputs, Stored, values_in
from harness.wire.errors import Failure
from harness.wire.tasks import CallableTask, FileTask, SearchTask, StepTask
from harness.workloads.base import CheckedInput
from harness.workloads.edge_cases.matmul import precision_products

SAMPLED_VALUES = 2**14
LONGEST_PROBE = 30  # times --timeout
INVENTED = (
    "it differs on a second input, which the harness made by moving yours a little. That is no "
    "fault if the move broke something that it relies on, such as unit rows or sorted values"
)
TITLES = {
    "bound": "Wrong against the error bound",
    "exact": "Wrong in the exact probe",
    "precision": "Wrong in the precision probe",
    "long sums": "Wrong on long sums",
    "last": "Wrong in the last timed output",
}


def _same(ours: Outputs, theirs: Outputs) -> bool:
    return ours.keys() == theirs.keys() and all(
        filecmp.cmp(ours[name].path, theirs[name].path, shallow=False) for name in ours
    )


def _judge(given: CheckedInput, outputs: Outputs, earlier: Sequence[Judged] = ()) -> Judged:
    outcome = given.check.judge(outputs)
    if outcome.failure:
        # The first output may itself be left over from another case, and so be wrong.
        sources = [each for each in earlier if each is earlier[0] or not each.outcome.failure]
        if any(_same(each.outputs, outputs) for each in sources) and not outcome.may_repeat:
            outcome.cause = "a stale result: it returned its output for earlier inputs again"
            outcome.evidence, outcome.remedy = Evidence.MATCH, None
        elif outcome.is_advisory:
            outcome = Outcome(notes=[f"{INVENTED}: {outcome.failure}"])
        elif given.name == "last":
            detail = f": {outcome.cause}" if outcome.cause else ""
            outcome.cause = f"right at first and wrong later{detail}"
    return Judged(given.name, outputs, outcome, given.title or TITLES[given.name])


def _with_agreement(cell: Measurement, judged: Sequence[Judged]) -> Measurement:
    first, bits = judged[0].outcome, (each.outcome.bits for each in judged)
    failed = {each.name for each in judged if each.outcome.failure}
    widest = max((each.outcome for each in judged), key=lambda each: each.recall_queries)
    agreement = Agreement(
        method=cell.checks[0].check.method,
        error=first.error,
        error_eps=first.error_eps,
        bound_used=first.bound_used,
        bits=min((each for each in bits if each is not None), default=None),
        checks={} if first.blind and not failed else {j.name: j.name not in failed for j in judged},
        unchecked=first.unchecked,
        recall=widest.recall,
        recall_queries=widest.recall_queries or None,
        split_sums=cell.split and not failed,
        accept=first.accept,
        measured=first.measured,
    )
    return replace(cell, judged=judged, agreement=agreement)


def make_first_call(cell: Measurement) -> Measurement:
    first = cell.remote.open()
    return replace(cell, first=first, device_peak_bytes=first.device_peak_bytes)


def _subnormal_share(stored: Stored, dtype: Dtype) -> float:
    """In the type that is computed in, from an even sample."""
    if stored.is_text or stored.dtype.kind not in "fV" or not (count := math.prod(stored.shape)):
        return 0.0
    step = count // SAMPLED_VALUES | 1
    sizes = np.abs(np.concatenate([each[::step].astype(np.float64) for _, each in stored.pieces()]))
    return float(np.mean((sizes > 0) & (sizes < np.finfo(dtype.accumulator).tiny)))


def make_reference(cell: Measurement) -> Measurement:
    _ = cell.checks
    return cell


def judge_first(cell: Measurement) -> Measurement:
    assert cell.first
    timed = cell.checks[0]
    values = values_in([*timed.operands, *cell.first.outputs.values()])
    subnormal = max((_subnormal_share(each, cell.remote.dtype) for each in values), default=0.0)
    return replace(cell, judged=[_judge(timed, cell.first.outputs)], subnormal_share=subnormal)


def judge_probes(cell: Measurement) -> Measurement:
    remote, judged = cell.remote, list(cell.judged)
    for probe in [] if judged[0].outcome.unsupported else cell.checks[1:]:
        outputs = remote.ask(
            messages.Probe(remote.id, probe.operands, remote.reference.stem()),
            remote.run.pool.at_once * min(max(probe.calls, 1), LONGEST_PROBE),
        )
        judged.append(_judge(probe, outputs, judged))
    for output in (output for each in judged[1:] for output in each.outputs.values()):
        Path(output.path).unlink(missing_ok=True)  # a large case would otherwise fill the disk
    return _with_agreement(cell, judged)


def allow_split_sums(cell: Measurement) -> Measurement:
    """Judge a failed cell again, if its library cannot be told to add chunks in float32."""
    if cell.remote.may_split_sums and any(each.outcome.failure for each in cell.judged):
        return judge_probes(judge_first(replace(cell, split=True)))
    return cell


def judge_last(cell: Measurement) -> Measurement:
    remote, last = cell.remote, replace(cell.judged[0], name="last")
    for outputs in remote.last_outputs():
        if _same(last.outputs, outputs):
            continue
        last = _judge(replace(cell.checks[0], name="last", title=None), outputs)
        if last.outcome.failure:
            if isinstance(remote.task, FileTask) and not isinstance(remote.task, StepTask):
                advice = "If it keeps state, write it under SETUPS"
                last.outcome.cause = f"{last.outcome.cause}. {advice}"
            break
    return _with_agreement(cell, [*cell.judged, last])


def _reproduction(remote: RemoteCell) -> str:
    settings, workload, key = remote.run.settings, remote.case.workload, remote.key
    alone = [remote.planned.spec.text]
    only = {
        "cases": [remote.case.argument],
        "frameworks": alone if workload.can_be_judged_alone() else settings.frameworks,
        "devices": [key.device],
        "dtypes": [key.dtype],
        "modes": [remote.task.mode],
        "threads": [key.threads],
        "preset": None,
        "name": None,
        **({} if isinstance(remote.task, SearchTask) else {"queries": None, "min_recall": None}),
        "fail_slower": None,
        "unsure": "pass",
    }
    return command_line(settings.model_copy(update=only))


def require_right(cell: Measurement) -> Measurement:
    if failed := [each for each in cell.judged if each.outcome.failure]:
        best = max(failed, key=lambda each: each.outcome.evidence).outcome
        cause = f"{best.cause}. " if best.cause else ""
        remedy = f" {failed[0].outcome.remedy}." if failed[0].outcome.remedy else ""
        again = (
            ""
            if isinstance(cell.remote.task, CallableTask)
            else f" Reproduce with: {_reproduction(cell.remote)}"
        )
        raise Failure(
            "mismatch",
            f"{cause}{failed[0].title}: {failed[0].outcome.failure}.{remedy}{again}",
        )
    for each in cell.judged:
        if each.outcome.unsupported:
            raise Failure("unsupported", each.outcome.unsupported)
    read = [each.outcome.bits for each in cell.judged if each.name == "precision"]
    if cell.remote.dtype.precision == "tf32" and read:
        if not any(read):
            raise Failure("unsupported", "this shape is too small to show whether TF32 is used")
        if min(filter(None, read)) == cell.remote.dtype.storage_bits:
            raise Failure("unsupported", "at this shape it computes in full float32, not in TF32")
    return cell


def require_tf32(cell: Measurement) -> Measurement:
    """TF32 is a permission, which hardware without it ignores. It rounds 1 + 2⁻¹² to 1."""
    worker = cell.remote.worker
    if cell.remote.dtype.precision != "tf32":
        return cell
    if worker.has_tf32 is None:
        (product,) = precision_products(DTYPES["float32"])
        worker.has_tf32 = not product.ask(
            Caller(worker, implementation=cell.remote.task.implementation)
        ).right
        worker.close()  # or the test would have paid for the start-up that is yet to be timed
    if not worker.has_tf32:
        raise Failure("unsupported", "it has no TF32 on this device, and would compute in float32")
    return cell
