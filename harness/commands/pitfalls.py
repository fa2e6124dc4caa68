"""Timing the slow ways to write all-pairs cosine, for --preset pitfalls.

A *slow loop* computes the cosines one pair of rows at a time. To finish would take too long, so
each loop runs for a few seconds. Its *sample* is four arrays with an entry for each element that it
set: "rows", "columns", "values", and "times" in seconds since the start. The values are checked
against the reference, and the time for all the pairs is projected from the times.

A `Pitfall` is the record of one loop's timing. The *reference* holds a case's inputs and true
answer. A *cell* is an ordinary, vectorised measurement of the case by one *contender*, or
framework, which runs in a *worker* process.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from harness.agreement.checks import BoundCheck
from harness.agreement.outcome import describe_worst_element, error_over_tolerance
from harness.model.results import Cell, Pitfall
from harness.model.units import duration
from harness.planning.plan import PlannedCase
from harness.run.context import Run
from harness.run.process import ask_once
from harness.run.reference import Reference
from harness.stats.projection import project
from harness.wire.arrays import Array, Stored
from harness.wire.errors import Failure
from harness.wire.messages import ListSlowLoops, Request, SampleSlowLoop, SlowLoop

SAMPLE_S = 1.0  # how long a loop runs for, unless --budget says otherwise
GROWING_FACTOR = 6  # a loop whose cost per pair grows runs this many times as long, to show it
LOOPS_PER_CELL = 2  # the number of loops that `estimate_sampling_s` assumes
# The error bound assumes sums in float32 or wider, which a plain loop over half types lacks.
FULL_PRECISION = ("float32", "float64")
NO_FRAMEWORK = "python"  # the contender's name for the loops that use no framework

Ask = Callable[[Request[Any], float], Any]
"""Sends a request to a worker, with a time limit in seconds, and returns the reply."""


def estimate_sampling_s(run: Run, cases: Sequence[PlannedCase]) -> float:
    """Estimate the seconds that these cases' slow loops will take, with one growing loop a case."""
    if run.settings.preset != "pitfalls":
        return 0.0
    # The count is in units of one ordinary loop's running time.
    samples = sum(LOOPS_PER_CELL * len(case.cells) + GROWING_FACTOR for case in cases)
    return samples * (run.settings.budget or SAMPLE_S)


def measure_pitfalls(
    run: Run, planned: PlannedCase, reference: Reference, cells: Sequence[Cell]
) -> list[Pitfall]:
    """Sample the slow loops in each dtype, contender and device in which a cell succeeded.

    The loops that use no framework come first, once for each dtype.
    """
    if run.settings.preset != "pitfalls":
        return []
    succeeded = [cell for cell in cells if cell.status == "ok"]
    sample_loops = partial(_sample_loops, run, planned.title, reference)
    pitfalls: list[Pitfall] = []
    ask_new_process = partial(ask_once, log=run.pool.log)
    for dtype in dict.fromkeys(cell.dtype for cell in succeeded):
        pitfalls += sample_loops(ask_new_process, dtype, NO_FRAMEWORK, "cpu")
    workers = {(worker.key.spec.label, worker.key.device): worker for worker in reference.workers}
    combinations = dict.fromkeys((cell.dtype, cell.contender, cell.device) for cell in succeeded)
    for dtype, contender, device in combinations:
        pitfalls += sample_loops(workers[contender, device].request, dtype, contender, device)
    return pitfalls


def _sample_loops(
    run: Run, title: str, reference: Reference, ask: Ask, dtype: str, contender: str, device: str
) -> Iterator[Pitfall]:
    """Yield the timing, or the failure, of each slow loop that the worker behind `ask` has.

    `title` is the case's line in the progress display.
    """
    case = reference.case
    rows = case.shape[0]
    record = partial(Pitfall, case=case.text, contender=contender, device=device, dtype=dtype)
    try:
        loops: list[SlowLoop] = ask(ListSlowLoops(), run.pool.start_limit_s)
    except Failure as failure:
        yield record(name="every slow way", code="", pairs=rows**2, **_failure_fields(failure))
        return
    for number, loop in enumerate(loops):
        run.progress(title, f"{loop.name}, in {contender} on {device}")
        seconds = (run.settings.budget or SAMPLE_S) * (GROWING_FACTOR if loop.grows else 1)
        # A symmetric loop computes only one triangle of the matrix, with the diagonal.
        pairs = rows * (rows + 1) // 2 if loop.symmetric else rows**2
        try:
            if dtype not in FULL_PRECISION:
                raise Failure("unsupported", f"they run only in {' and '.join(FULL_PRECISION)}")
            operand = cast(Stored, reference.inputs(dtype)[0])
            # The worker writes the sample's arrays to files whose paths start with the new stem.
            request = SampleSlowLoop(number, operand, seconds, reference.new_stem())
            reply = ask(request, seconds + run.pool.call_limit_s)
            sample = {name: stored.mapped() for name, stored in reply.items()}
            _check_sample(reference, dtype, sample)
            outcome = _timing_fields(sample, pairs, loop)
        except Failure as failure:
            outcome = _failure_fields(failure)
        yield record(name=loop.name, code=loop.code, pairs=pairs, **outcome)


def _failure_fields(failure: Failure) -> dict[str, Any]:
    """Return the fields of a Pitfall that say why it has no time."""
    return {"status": failure.status, "reason": failure.reason}


def _check_sample(reference: Reference, dtype: str, sample: dict[str, Array]) -> None:
    """Raise Failure unless every sampled value meets the vectorised cosine's error bound."""
    check = reference.checks(dtype)[0].check  # the first is the check for the timed input
    assert isinstance(check, BoundCheck)
    rows, columns, values = sample["rows"], sample["columns"], sample["values"]
    # Cosine is symmetric, so each element is looked up in the upper triangle. The reference is
    # then needed only for the rows that the loop began.
    needed_rows, row_positions = np.unique(np.minimum(rows, columns), return_inverse=True)
    expected = check.expect(needed_rows)
    positions = (row_positions, np.maximum(rows, columns))
    truth, tolerance = expected.reference[positions], expected.tolerance[positions]
    tolerance_used = error_over_tolerance(np.abs(values - truth), tolerance)
    wrong = int((tolerance_used > 1).sum())
    if wrong:
        i = tolerance_used.argmax()
        total = reference.case.shape[0] ** 2
        element = (rows[i], columns[i])
        worst = describe_worst_element(
            wrong, len(values), total, element, values[i], truth[i], tolerance[i]
        )
        raise Failure("mismatch", f"The error is too large to be rounding: {worst}.")


def _timing_fields(sample: dict[str, Array], pairs: int, loop: SlowLoop) -> dict[str, Any]:
    """Return the fields of a Pitfall that give the sample's time, and the projection to `pairs`."""
    elements = np.stack([sample["rows"], sample["columns"]], axis=1)
    if loop.symmetric:  # it sets (i, j) and (j, i) from one computed pair, which counts once
        elements = np.sort(elements)
    # A pair was finished when the first of its elements was set.
    _, first_indices = np.unique(elements, axis=0, return_index=True)
    finished_s = sample["times"][np.sort(first_indices)]
    projection = project(finished_s, pairs)
    early_s, late_s = projection.early_pair_s, projection.late_pair_s
    note = None
    if loop.grows and projection.growing_s and early_s and late_s:
        note = (
            f"A pair's cost grew from {duration(early_s)} to "
            f"{duration(late_s)} in the sample. The projection holds it at the mean; "
            f"growing on at that rate, all pairs would take {duration(projection.growing_s)}."
        )
    return {
        "status": "ok",
        "pairs_measured": len(finished_s),
        "measured_s": float(finished_s[-1]),
        "projected_s": projection.steady_s,
        "early_pair_s": early_s,
        "late_pair_s": late_s,
        "at_least": note is not None,  # the cost was still growing, so `projected_s` is too low
        "note": note,
    }
