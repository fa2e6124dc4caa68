"""The slow rungs of the pitfalls ladder: each run on a sample of pairs, checked and projected."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from harness.agreement.checks import BoundCheck
from harness.agreement.outcome import counted, describe_worst, share
from harness.projection import project
from harness.results import Cell, Way
from harness.run.case import Run
from harness.run.process import Process
from harness.run.questions import Questions, unwire, wire
from harness.run.workers import Key
from harness.units import duration
from harness.worker.arrays import WRITE_FAILED, Array
from harness.worker.protocol import Failure
from harness.workloads.base import Case

SAMPLE_S = 1.0  # unless --budget says otherwise
GROWING_SAMPLES = 6  # a cost that grows needs this many times as long to show it
# The error bound assumes sums in float32 or wider, which a plain loop over half types lacks.
FULL_PRECISION = ("float32", "float64")
NO_FRAMEWORK = "python"

Request = Callable[..., Any]


def measure_ways(run: Run, case: Case, cells: Sequence[Cell]) -> list[Way]:
    """The ways of each contender, device and dtype in which the vectorised cosine ran."""
    ran = {(c.dtype, c.contender, c.device): c for c in cells if c.status == "ok"}
    ways: list[Way] = []
    with (
        tempfile.TemporaryDirectory(dir=run.pool.scratch, ignore_cleanup_errors=True) as folder,
        threadpool_limits(1),
    ):
        questions = Questions(case, run.settings.seed, Path(folder))
        for dtype in dict.fromkeys(cell.dtype for cell in ran.values()):
            ways += _ways_of(run, questions, partial(_alone, run), dtype, NO_FRAMEWORK, "cpu")
        for place, cell in ran.items():
            worker = run.pool[Key(run.spec(cell), cell.device, run.settings.threads[0])]
            ways += _ways_of(run, questions, worker.request, *place)
    return ways


def _alone(run: Run, call: str, limit_s: float, **arguments: Any) -> Any:
    """A request to a worker with no framework in it."""
    with Process(log=run.pool.log, title=NO_FRAMEWORK) as process:
        return process.request(call, limit_s, **arguments)


def _ways_of(
    run: Run, questions: Questions, request: Request, dtype: str, contender: str, device: str
) -> Iterator[Way]:
    case, rows = questions.case, questions.case.shape[0]
    new = partial(Way, case=case.text, contender=contender, device=device, dtype=dtype)
    try:
        described = request("pitfalls.describe", run.pool.start_limit_s)
    except Failure as failure:
        yield new(name="every slow way", code="", pairs=rows**2, **_outcome(failure))
        return
    for number, each in enumerate(described):
        run.say(case, f"{each['name']}, in {contender} on {device}")
        seconds = (run.settings.budget or SAMPLE_S) * (GROWING_SAMPLES if each["grows"] else 1)
        pairs = rows * (rows + 1) // 2 if each["symmetric"] else rows**2
        try:
            if dtype not in FULL_PRECISION:
                raise Failure("unsupported", f"they run only in {' and '.join(FULL_PRECISION)}")
            paths = request(
                "pitfalls.sample",
                seconds + run.pool.call_limit_s,
                way=number,
                operand=wire(questions.inputs(dtype))[0],
                seconds=seconds,
                stem=questions.stem(),
            )
            sample = {name: stored.mapped() for name, stored in unwire(paths).items()}
            _require_right(questions, dtype, sample)
            outcome = _timing(sample, pairs, each["symmetric"], each["grows"])
        except Failure as failure:
            outcome = _outcome(failure)
        yield new(name=each["name"], code=each["code"], pairs=pairs, **outcome)


def _outcome(failure: Failure) -> dict[str, Any]:
    if failure.status == WRITE_FAILED:
        raise OSError(failure.reason)
    return {"status": failure.status, "reason": failure.reason}


def _require_right(questions: Questions, dtype: str, sample: dict[str, Array]) -> None:
    """Hold every sampled element to the bound that the vectorised cosine met."""
    check = questions[dtype][0].check
    assert isinstance(check, BoundCheck)
    rows, columns, got = sample["rows"], sample["columns"], sample["values"]
    # Cosine is symmetric, so the reference is needed only for the rows that the loop began.
    index, at = np.unique(np.minimum(rows, columns), return_inverse=True)
    expected, where = check.expect(index), (at, np.maximum(rows, columns))
    reference, allowed = expected.reference[where], expected.tolerance[where]
    used = share(np.abs(got - reference), allowed)
    if wrong := int((used > 1).sum()):
        i, count = used.argmax(), counted(wrong, len(got), questions.case.shape[0] ** 2)
        worst = describe_worst((rows[i], columns[i]), got[i], reference[i], allowed[i], count)
        raise Failure("mismatch", f"Wrong against the error bound: {worst}.")


def _timing(sample: dict[str, Array], pairs: int, symmetric: bool, grows: bool) -> dict[str, Any]:
    places = np.stack([sample["rows"], sample["columns"]], axis=1)
    # A mirrored element is not a pair computed.
    _, firsts = np.unique(np.sort(places) if symmetric else places, axis=0, return_index=True)
    finished_s = sample["times"][np.sort(firsts)]
    found, note = project(finished_s, pairs), None
    if grows and found.growing_s and found.early_pair_s and found.late_pair_s:
        note = (
            f"A pair's cost grew from {duration(found.early_pair_s)} to "
            f"{duration(found.late_pair_s)} in the sample. The projection holds it at the mean; "
            f"growing on at that rate, all pairs would take {duration(found.growing_s)}."
        )
    return {
        "status": "ok",
        "pairs_measured": len(finished_s),
        "measured_s": float(finished_s[-1]),
        "projected_s": found.steady_s,
        "early_pair_s": found.early_pair_s,
        "late_pair_s": found.late_pair_s,
        "at_least": note is not None,
        "note": note,
    }
