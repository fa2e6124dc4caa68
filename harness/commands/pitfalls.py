"""The slow rungs of the pitfalls ladder: each run on a sample of pairs, checked and projected."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from harness.agreement.checks import BoundCheck
from harness.agreement.outcome import share, worst_of
from harness.model.results import Cell, Pitfall
from harness.model.units import duration
from harness.planning.plan import PlannedCase
from harness.run.discovery import Run
from harness.run.process import ask_once
from harness.run.reference import Reference
from harness.stats.projection import project
from harness.wire.arrays import Array, Stored
from harness.wire.errors import Failure
from harness.wire.messages import ListSlowLoops, Request, SampleSlowLoop, SlowLoop

SAMPLE_S = 1.0  # unless --budget says otherwise
GROWING_SAMPLES = 6  # a cost that grows needs this many times as long to show it
# The error bound assumes sums in float32 or wider, which a plain loop over half types lacks.
FULL_PRECISION = ("float32", "float64")
NO_FRAMEWORK = "python"

Ask = Callable[[Request[Any], float], Any]


def sampling_s(run: Run, cases: Sequence[PlannedCase]) -> float:
    """About how long these cases' slow loops will be run for: two a cell, and one that grows."""
    loops = sum(2 * len(each.cells) + GROWING_SAMPLES for each in cases)
    return loops * (run.settings.budget or SAMPLE_S) if run.settings.preset == "pitfalls" else 0.0


def measure_pitfalls(
    run: Run, planned: PlannedCase, reference: Reference, cells: Sequence[Cell]
) -> list[Pitfall]:
    """Those of each contender, device and dtype in which the vectorised cosine ran."""
    if run.settings.preset != "pitfalls":
        return []
    ran = dict.fromkeys((c.dtype, c.contender, c.device) for c in cells if c.status == "ok")
    asks: dict[tuple[str, str], Ask] = {
        (worker.key.spec.label, worker.key.device): worker.request for worker in reference.workers
    }
    of = partial(_pitfalls_of, run, planned.title, reference)
    alone, dtypes = partial(ask_once, log=run.pool.log), dict.fromkeys(place[0] for place in ran)
    pitfalls = [pitfall for dtype in dtypes for pitfall in of(alone, dtype, NO_FRAMEWORK, "cpu")]
    return pitfalls + [pitfall for place in ran for pitfall in of(asks[place[1:]], *place)]


def _pitfalls_of(
    run: Run, title: str, reference: Reference, ask: Ask, dtype: str, contender: str, device: str
) -> Iterator[Pitfall]:
    case, rows = reference.case, reference.case.shape[0]
    new = partial(Pitfall, case=case.text, contender=contender, device=device, dtype=dtype)
    try:
        loops: list[SlowLoop] = ask(ListSlowLoops(), run.pool.start_limit_s)
    except Failure as failure:
        yield new(name="every slow way", code="", pairs=rows**2, **vars(failure))
        return
    for number, each in enumerate(loops):
        run.progress(title, f"{each.name}, in {contender} on {device}")
        seconds = (run.settings.budget or SAMPLE_S) * (GROWING_SAMPLES if each.grows else 1)
        pairs = rows * (rows + 1) // 2 if each.symmetric else rows**2
        try:
            if dtype not in FULL_PRECISION:
                raise Failure("unsupported", f"they run only in {' and '.join(FULL_PRECISION)}")
            operand = cast(Stored, reference.inputs(dtype)[0])
            request = SampleSlowLoop(number, operand, seconds, reference.stem())
            made = ask(request, seconds + run.pool.call_limit_s)
            sample = {name: stored.mapped() for name, stored in made.items()}
            _require_right(reference, dtype, sample)
            outcome = _timing(sample, pairs, each.symmetric, each.grows)
        except Failure as failure:
            outcome = vars(failure)
        yield new(name=each.name, code=each.code, pairs=pairs, **outcome)


def _require_right(reference: Reference, dtype: str, sample: dict[str, Array]) -> None:
    """Hold every sampled element to the bound that the vectorised cosine met."""
    check = reference[dtype][0].check
    assert isinstance(check, BoundCheck)
    rows, columns, got = sample["rows"], sample["columns"], sample["values"]
    # Cosine is symmetric, so the reference is needed only for the rows that the loop began.
    index, at = np.unique(np.minimum(rows, columns), return_inverse=True)
    expected, where = check.expect(index), (at, np.maximum(rows, columns))
    truth, allowed = expected.reference[where], expected.tolerance[where]
    used = share(np.abs(got - truth), allowed)
    if wrong := int((used > 1).sum()):
        i, counts = used.argmax(), (wrong, len(got), reference.case.shape[0] ** 2)
        worst = worst_of(*counts, (rows[i], columns[i]), got[i], truth[i], allowed[i])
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
