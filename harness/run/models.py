"""The steps that only a model's cells take: getting ready, and being judged on every example.

A *cell* here is one *variant* of a model, at one batch size. The *original* is the first model as
the user gave it, and its outputs are the *truth*. A variant is *proposed* if the harness added it,
and *lossy* if it computes in fewer bits than its model. A *step* takes a cell's `Measurement` and
returns it with more filled in, or raises Failure.

A variant that is not close enough to the truth is a `mismatch`, with one exception. If it is both
proposed and lossy, nobody has claimed that it is right. It is then timed with the others, so that
the user sees what the lost accuracy would buy, and is recorded as `unsupported`.
"""

import pickle
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.agreement.accuracy import Accuracy, line_up, rounding_allowance
from harness.agreement.divergence import first_divergence
from harness.agreement.outcome import Outcome
from harness.model.accept import ANY, LARGEST_DIFFERENCE, parse_limits
from harness.model.dtypes import DTYPES
from harness.model.results import Agreement
from harness.model.units import counted
from harness.run.cell import Judged, Measurement
from harness.run.exports import file_for, worker_of
from harness.run.remote_cell import RemoteCell
from harness.run.truths import TrueBatch, Truths, truths_for
from harness.wire import messages
from harness.wire.arrays import Outputs, Stored
from harness.wire.errors import Failure
from harness.wire.models import DescribeServing, WatchLayers
from harness.wire.tasks import ModelFileTask, ModelTask
from harness.workloads.cross_checked import accept_caller
from harness.workloads.models import ModelWorkload, Variant

# A proposed half type is not compiled if, uncompiled, it takes over this many times as long as the
# model's own dtype. The device then has no fast arithmetic for it, which compiling cannot mend: on
# MiniLM, float16 took 2.0 times as long as float32 uncompiled, and 2.4 times with both compiled.
HOPELESS_SLOWDOWN = 1.5


def _variant_and_workload(remote: RemoteCell) -> tuple[Variant, ModelWorkload]:
    variant, workload = remote.planned.variant, remote.case.workload
    assert variant and isinstance(workload, ModelWorkload)
    return variant, workload


# Before the cell's worker starts.


def prepare(cell: Measurement) -> Measurement:
    """Compute the truth, make the variant's file, and put its dtype or file in the cell's task."""
    remote = cell.remote
    if not remote.is_model:
        return cell
    variant, _ = _variant_and_workload(remote)
    remote.run.progress(remote.case.text, "running the original")
    truths_for(remote)
    task = remote.task
    if variant.runs_a_file:
        remote.run.progress(remote.case.text, "exporting and converting")
        file = file_for(remote, variant)
        remote.task = ModelFileTask(
            "", file.path, mode=task.mode, implementation=task.implementation
        )
        return replace(cell, model_file=file)
    assert isinstance(task, ModelTask)
    remote.task = replace(task, dtype=variant.cast_to)
    if remote.compiles and variant.proposed and variant.cast_to:
        _skip_if_hopeless(remote, variant)
    return cell


def _skip_if_hopeless(remote: RemoteCell, variant: Variant) -> None:
    """Raise Failure for a compiled cell in a dtype that is far slower than the model's own."""
    _, workload = _variant_and_workload(remote)
    worker = worker_of(remote, variant.model, remote.key.device)

    def eager_s(dtype: str | None) -> float:
        request = messages.Pilot(
            replace(workload.task_of(variant.model), dtype=dtype), remote.operands
        )
        key = ("eager", remote.key.device, variant.model.name, dtype)
        calls = remote.reference.cached(key, lambda: worker.request(request))
        return min(call.call_s for call in calls)

    slowdown = eager_s(variant.cast_to) / eager_s(None)
    if slowdown > HOPELESS_SLOWDOWN:
        raise Failure(
            "skipped",
            f"not compiled, since this dtype takes over {HOPELESS_SLOWDOWN:g}× as long as "
            f"{variant.model.dtype} here. To compile it anyway, name it in --dtypes",
        )


# Judging.


def judge_examples(cell: Measurement) -> Measurement:
    """Run the variant on every example, and hold it to the user's rule, or else to rounding."""
    remote = cell.remote
    assert cell.first
    _, workload = _variant_and_workload(remote)
    truths = truths_for(remote)
    rule = workload.accept
    accuracy = Accuracy(parse_limits(rule) if rule and not workload.accept_function else {})
    refused_batches = 0
    worst, worst_error = truths.batches[0], 0.0
    for true_batch in truths.batches:
        outputs = _outputs_for(cell, true_batch)
        if outputs is None:
            continue
        got = line_up(outputs, true_batch.outputs)
        accuracy.add(got, true_batch.outputs, true_batch.batch.size, true_batch.batch.repeats)
        if accuracy.relative_error > worst_error:
            worst, worst_error = true_batch, accuracy.relative_error
        if workload.accept_function and not _is_accepted(remote, got, true_batch.outputs):
            refused_batches += 1
        if outputs is not cell.first.outputs:
            for output in outputs.values():
                Path(output.path).unlink(missing_ok=True)  # they would soon fill the disk

    shortfall: str | None
    if refused_batches:
        shortfall = f"{rule} refuses it in {counted(refused_batches, 'call')}"
    elif rule:
        shortfall = accuracy.shortfall()
    else:
        shortfall = accuracy.beyond_rounding(_allowance(remote, truths))
    cell = _with_accuracy(cell, accuracy, shortfall)
    if accuracy.judges_nothing:
        reason = f"{rule} says nothing of one number for each example: accept it by rtol and atol"
        return replace(cell, failure=Failure("unsupported", reason))
    if not shortfall:
        return cell
    return _falling_short(cell, shortfall, worst, worst_error)


def _outputs_for(cell: Measurement, true_batch: TrueBatch) -> Outputs | None:
    """Return the variant's outputs for a batch, or None if its file is fixed at another shape."""
    remote = cell.remote
    assert cell.first
    _, workload = _variant_and_workload(remote)
    timed = workload.batches[remote.case.shape].timed
    if true_batch.batch is timed:
        return cell.first.outputs
    request = messages.Probe(remote.id, true_batch.operands, remote.reference.new_stem())
    try:
        # Other cells are judged at the same time, and slow this one.
        return remote.ask(request, remote.run.pool.max_parallel)
    except Failure as failure:
        shapes = [[array.shape for array in batch.arrays] for batch in (timed, true_batch.batch)]
        if failure.status == "unsupported" and shapes[0] != shapes[1]:
            return None
        raise


def _is_accepted(remote: RemoteCell, got: Outputs, truth: Outputs) -> bool:
    """Ask the user's function of `accept` about one batch's outputs."""
    _, workload = _variant_and_workload(remote)
    assert workload.accept_function

    def pickled(outputs: Outputs) -> Stored:
        arrays = {name: _as_float32_if_bfloat16(outputs[name].read()) for name in got}
        value: Any = arrays
        if list(truth) == [""] or (workload.original.path and len(truth) == 1):
            (value,) = arrays.values()
        elif all(name.isdigit() for name in truth):
            value = tuple(arrays.values())
        data = np.frombuffer(pickle.dumps(value), np.uint8)
        return Stored.write(f"{remote.reference.new_stem()}.npy", data)

    accepts = accept_caller(remote.run.pool.ask_accept, workload.accept_function.pickled, None)
    files = pickled(got), pickled(truth)
    try:
        return bool(accepts(*files))
    finally:
        for file in files:
            Path(file.path).unlink()


def _as_float32_if_bfloat16(array: Any) -> Any:
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _allowance(remote: RemoteCell, truths: Truths) -> float:
    _, workload = _variant_and_workload(remote)
    return rounding_allowance(remote.dtype, DTYPES[workload.original.dtype], truths.noise)


def _with_accuracy(cell: Measurement, accuracy: Accuracy, shortfall: str | None) -> Measurement:
    """Return the cell with its accuracy, and with the facts of what really ran."""
    remote = cell.remote
    assert cell.first
    _, workload = _variant_and_workload(remote)
    rule = workload.accept
    examples = counted(accuracy.examples, "example")
    criterion = f"by your rule, {rule}" if rule else "within rounding"
    agreement = Agreement(
        method=f"against the original model on {examples}, {criterion}",
        error=accuracy.measured.get(LARGEST_DIFFERENCE),
        checks={} if rule == ANY else {"examples": shortfall is None},
        accept=rule,
        measured=accuracy.measured,
    )
    if rule == ANY:
        agreement.unchecked = 'you asked for no check, with accept "any"'
    elif unjudged := accuracy.unjudged_outputs():
        agreement.unchecked = (
            f"{rule} says nothing of the output {', '.join(unjudged)}, which has one number for "
            "each example: add rtol and atol to check it"
        )
    facts = remote.ask(DescribeServing(remote.id), remote.run.pool.max_parallel * 2)
    notes = list(facts.notes)
    if accuracy.missing:
        notes.append(f"it does not return the original's {', '.join(accuracy.missing)}")
    return replace(
        cell,
        judged=[Judged("examples", cell.first.outputs, Outcome(failure=shortfall), title="")],
        agreement=agreement,
        serving=facts,
        examples=accuracy.examples,
        notes=notes,
    )


def _falling_short(
    cell: Measurement, shortfall: str, worst: TrueBatch, error: float
) -> Measurement:
    """Return a cell that is not close enough. Its relative `error` is largest in `worst`."""
    remote = cell.remote
    variant, workload = _variant_and_workload(remote)
    if variant.proposed and variant.is_lossy:
        return replace(cell, too_inaccurate=f"not accurate enough: {shortfall}")

    sentences = [f"not the original's answer: {shortfall}"]
    if remote.planned.is_original:
        sentences = [
            f"it gives another answer each time, even in evaluation mode: {shortfall}",
            'To time it anyway, give accept="any"',
        ]
    elif variant.runs_a_file and not (variant.is_lossy or variant.model.is_quantised):
        sentences += _where_it_diverges(remote, worst, error)
    if not workload.accept and not remote.planned.is_original:
        sentences.append('If it is meant to differ, say how much, as in accept="cosine=0.99"')
    return replace(cell, failure=Failure("mismatch", ". ".join(sentences) + "."))


def _where_it_diverges(remote: RemoteCell, batch: TrueBatch, error: float) -> list[str]:
    """Return a sentence that names the first layer at which a file differs, if one can be found."""
    variant, workload = _variant_and_workload(remote)
    model = variant.model if variant.is_exported else workload.original
    stem = remote.reference.new_stem
    with suppress(Failure), remote.run.original_lock:
        request = WatchLayers(workload.task_of(model), batch.operands, stem())
        original = worker_of(remote, model).request(request)
        file = remote.worker.request(WatchLayers(remote.task, batch.operands, stem()))
        if sentence := first_divergence(original, file, error):
            return [sentence]
    return []


def judge_last(cell: Measurement) -> Measurement:
    """Require the last timed outputs to be the first ones again, to within rounding."""
    remote = cell.remote
    assert cell.first
    variant, workload = _variant_and_workload(remote)
    later = remote.collect_last_outputs()
    if workload.accept == ANY:
        return cell
    first = cell.first.outputs
    for outputs in later:
        accuracy = Accuracy({})
        accuracy.add(line_up(outputs, first), first, workload.batches[remote.case.shape].timed.size)
        allowance = rounding_allowance(remote.dtype, DTYPES[variant.model.dtype], noise=None)
        if difference := accuracy.beyond_rounding(allowance):
            raise Failure(
                "mismatch",
                f"it gives another answer for the same batch later on: {difference}. To time it "
                'anyway, give accept="any".',
            )
    return cell
