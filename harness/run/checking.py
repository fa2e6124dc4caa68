"""The steps that judge a cell's outputs, and turn any that are wrong into one reason.

A cell is judged three times: on its first output for the timed input; on *probes*, which are extra
inputs made to expose a fault; and, after the rounds, on the last outputs of its timed calls. The
`judge_` steps only record outcomes, so that a later step can judge the cell again more leniently.
`require_right` then fails the cell if any outcome is still wrong.
"""

import filecmp
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.agreement.outcome import Evidence, Outcome
from harness.model.dtypes import DTYPES, Dtype
from harness.model.results import Agreement
from harness.planning.options import command_line
from harness.run.cell import Judged, Measurement
from harness.run.method_runner import MethodRunner
from harness.run.remote_cell import RemoteCell
from harness.wire import messages
from harness.wire.arrays import Outputs, Stored, values_in
from harness.wire.errors import Failure
from harness.workloads.base import CheckedInput
from harness.workloads.edge_cases.matmul import precision_products

REPRODUCE = "Reproduce with:"
SAMPLED_VALUES = 2**14  # about this many of an array's values are looked at for subnormals
MOST_PROBE_CALLS = 30  # however much work a probe is, it counts as at most this many calls
ADVISORY_NOTE = (
    "it differs on a second input, which the harness made by moving yours a little. That is no "
    "fault if the move broke something that it relies on, such as unit rows or sorted values"
)
# The words that introduce a mismatch, by the name of the check.
TITLES = {
    "bound": "The error is too large to be rounding",
    "exact": "Wrong in the exact probe",
    "precision": "Wrong in the precision probe",
    "long sums": "Wrong on long sums",
    "last": "Wrong in the last timed output",
}


def require_tf32(cell: Measurement) -> Measurement:
    """Refuse a TF32 cell on a device that has no TF32.

    Asking for TF32 only permits it, and hardware without it computes in float32 without a word.
    So each worker is tested once with a product that shows it: TF32 rounds 1 + 2⁻¹² to 1.
    """
    worker = cell.remote.worker
    if cell.remote.dtype.precision != "tf32":
        return cell
    if worker.has_tf32 is None:
        (product,) = precision_products(DTYPES["float32"])
        caller = MethodRunner(worker, implementation=cell.remote.task.implementation)
        worker.has_tf32 = not product.ask(caller).right
        worker.close()  # or the test would have paid for the start-up that is yet to be timed
    if not worker.has_tf32:
        raise Failure("unsupported", "it has no TF32 on this device, and would compute in float32")
    return cell


def make_first_call(cell: Measurement) -> Measurement:
    """Open the cell in its worker, and keep the outputs and times of its first call."""
    first = cell.remote.open()
    return replace(cell, first=first, device_peak_bytes=first.device_peak_bytes)


def make_reference(cell: Measurement) -> Measurement:
    """Have the reference compute the cell's checks now, before several threads ask for them."""
    _ = cell.checks
    return cell


def judge_first(cell: Measurement) -> Measurement:
    """Judge the first call's outputs, and look for subnormals in those and in the operands."""
    assert cell.first
    timed_input, outputs = cell.checks[0], cell.first.outputs
    arrays = values_in([*timed_input.operands, *outputs.values()])
    subnormal = max((_subnormal_share(array, cell.remote.dtype) for array in arrays), default=0.0)
    return replace(cell, judged=[_judge(timed_input, outputs)], subnormal_share=subnormal)


def judge_probes(cell: Measurement) -> Measurement:
    """Run the cell on each probe and judge the outputs, unless its dtype cannot be judged."""
    remote = cell.remote
    judged = list(cell.judged)
    probes = [] if judged[0].outcome.unsupported else cell.checks[1:]
    for probe in probes:
        request = messages.Probe(remote.id, probe.operands, remote.reference.new_stem())
        calls = min(max(probe.calls, 1), MOST_PROBE_CALLS)
        # Other cells are probed at the same time, and slow this one.
        outputs = remote.ask(request, remote.run.pool.max_parallel * calls)
        judged.append(_judge(probe, outputs, earlier=judged))
    for judged_probe in judged[1:]:
        for output in judged_probe.outputs.values():
            Path(output.path).unlink(missing_ok=True)  # a large case would otherwise fill the disk
    return _with_agreement(cell, judged)


def allow_split_sums(cell: Measurement) -> Measurement:
    """Judge a failed cell again, if its library cannot be told to add chunks in float32."""
    if cell.remote.may_split_sums and cell.failed_checks:
        return judge_probes(judge_first(replace(cell, split_sums=True)))
    return cell


def judge_last(cell: Measurement) -> Measurement:
    """Judge the last outputs of the timed calls, as far as the first that is wrong."""
    last = replace(cell.judged[0], name="last")  # outputs equal to the first share its outcome
    for outputs in cell.remote.collect_last_outputs():
        if _have_same_bytes(last.outputs, outputs):
            continue
        last = _judge(replace(cell.checks[0], name="last", title=None), outputs)
        if last.outcome.failure:
            if cell.remote.is_file_function:
                advice = "If it keeps state, write it under SETUPS"
                last.outcome.cause = f"{last.outcome.cause}. {advice}"
            break
    return _with_agreement(cell, [*cell.judged, last])


def require_right(cell: Measurement) -> Measurement:
    """Fail the cell if an output was wrong, or if it did not compute in the dtype asked for."""
    if cell.failed_checks:
        raise Failure("mismatch", _mismatch_reason(cell))
    for judged in cell.judged:
        if judged.outcome.unsupported:
            raise Failure("unsupported", judged.outcome.unsupported)
    if cell.remote.dtype.precision == "tf32":
        _require_tf32_was_used(cell)
    return cell


def _judge(checked: CheckedInput, outputs: Outputs, earlier: Sequence[Judged] = ()) -> Judged:
    """Check the outputs for one input. `earlier` holds the cell's outputs for other inputs."""
    outcome = checked.check.judge(outputs)
    if outcome.failure:
        if _repeats_earlier_output(outputs, earlier) and not outcome.may_repeat:
            outcome.cause = "a stale result: it returned its output for earlier inputs again"
            outcome.evidence = Evidence.MATCH
            outcome.remedy = None
        elif outcome.is_advisory:
            outcome = Outcome(notes=[f"{ADVISORY_NOTE}: {outcome.failure}"])
        elif checked.name == "last":
            detail = f": {outcome.cause}" if outcome.cause else ""
            outcome.cause = f"right at first and wrong later{detail}"
    return Judged(checked.name, outputs, outcome, checked.title or TITLES[checked.name])


def _repeats_earlier_output(outputs: Outputs, earlier: Sequence[Judged]) -> bool:
    """Return whether the outputs equal the cell's first outputs, or later ones that were right."""
    for judged in earlier:
        # The first output counts even if it is wrong: it may be left over from another case.
        counts = judged is earlier[0] or not judged.outcome.failure
        if counts and _have_same_bytes(judged.outputs, outputs):
            return True
    return False


def _have_same_bytes(first: Outputs, second: Outputs) -> bool:
    if first.keys() != second.keys():
        return False
    return all(filecmp.cmp(first[name].path, second[name].path, shallow=False) for name in first)


def _subnormal_share(stored: Stored, dtype: Dtype) -> float:
    """Estimate the share of an array's values that are subnormal in the dtype's accumulator."""
    if stored.is_text or stored.dtype.kind not in "fV":  # NumPy gives bfloat16 the kind "V"
        return 0.0
    count = math.prod(stored.shape)
    if not count:
        return 0.0
    stride = (count // SAMPLED_VALUES) | 1  # made odd, and so never 0
    samples = [piece[::stride].astype(np.float64) for _, piece in stored.pieces()]
    magnitudes = np.abs(np.concatenate(samples))
    smallest_normal = np.finfo(dtype.accumulator).tiny
    return float(np.mean((magnitudes > 0) & (magnitudes < smallest_normal)))


def _with_agreement(cell: Measurement, judged: Sequence[Judged]) -> Measurement:
    """Return the cell with these outcomes, and with the summary of them that results store."""
    outcomes = [check.outcome for check in judged]
    timed = outcomes[0]
    failed_names = {check.name for check in judged if check.outcome.failure}
    passed_by_name = {check.name: check.name not in failed_names for check in judged}
    if timed.nothing_checked and not failed_names:
        passed_by_name = {}  # a check that could see nothing must not read as a pass
    bits = [outcome.bits for outcome in outcomes if outcome.bits is not None]
    most_queries = max(outcomes, key=lambda outcome: outcome.recall_queries)
    agreement = Agreement(
        method=cell.checks[0].check.method,
        error=timed.error,
        error_eps=timed.error_eps,
        bound_used=timed.bound_used,
        bits=min(bits, default=None),
        checks=passed_by_name,
        unchecked=timed.unchecked,
        recall=most_queries.recall,
        recall_queries=most_queries.recall_queries or None,
        split_sums=cell.split_sums and not failed_names,
        accept=timed.accept,
        measured=timed.measured,
    )
    return replace(cell, judged=judged, agreement=agreement)


def _mismatch_reason(cell: Measurement) -> str:
    """Describe the first check that failed, after the best supported cause of any failure."""
    failed = cell.failed_checks
    first = failed[0]
    cause = max(failed, key=lambda judged: judged.outcome.evidence).outcome.cause
    sentences = []
    if cause:
        sentences.append(f"{cause}.")
    sentences.append(f"{first.title}: {first.outcome.failure}.")
    if first.outcome.remedy:
        sentences.append(f"{first.outcome.remedy}.")
    if not cell.remote.is_callers_function:  # no command line can name such a function
        sentences.append(f"{REPRODUCE} {_reproducing_command(cell.remote)}")
    return " ".join(sentences)


def _reproducing_command(remote: RemoteCell) -> str:
    """Return a command line that runs this cell, and as little else as is needed to judge it."""
    settings, key = remote.run.settings, remote.key
    changes: dict[str, Any] = {
        "cases": [remote.case.argument],
        "devices": [key.device],
        "dtypes": [key.dtype],
        "modes": [remote.task.mode],
        "threads": [key.threads],
        "preset": None,
        "explain": False,
        "name": None,
        "fail_slower": None,
        "unsure": "pass",
    }
    if remote.case.workload.can_be_judged_alone():
        changes["frameworks"] = [remote.planned.spec.text]
        records = {contender.spec.label: contender.record for contender in remote.run.contenders}
        changes["env"] = {key.contender: records[key.contender].environment}
    else:
        changes["frameworks"] = settings.frameworks
    if not remote.is_search:
        changes |= {"queries": None, "min_recall": None}
    return command_line(settings.model_copy(update=changes))


def _require_tf32_was_used(cell: Measurement) -> None:
    """Raise Failure unless the precision probes, if there are any, show fewer bits than float32."""
    probed_bits = [judged.outcome.bits for judged in cell.judged if judged.name == "precision"]
    if not probed_bits:
        return
    known_bits = [bits for bits in probed_bits if bits]
    if not known_bits:
        raise Failure("unsupported", "this shape is too small to show whether TF32 is used")
    if min(known_bits) == cell.remote.dtype.storage_bits:
        raise Failure("unsupported", "at this shape it computes in full float32, not in TF32")
