"""Choosing the cells of a case that need explaining, and explaining each.

A *cell* is one timed combination of a case, a contender and its settings. It has two forms here: a
`Cell` is its record in the results, and a `Measurement` can run it again. A *suspect* is something
that may make it slow. A suspect becomes a *cause* if its share of the time was measured, or if one
of its remedies makes the cell faster.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from harness.analysis.grouping import answer_dtype
from harness.explain.limits import limit_of
from harness.explain.observing import observe
from harness.explain.racing import Entry, Race
from harness.explain.suspects import (
    Subject,
    Suspect,
    more_arithmetic,
    suspects_of,
    time_shares,
)
from harness.model.explanation import Cause, Cost, Explanation, Library
from harness.model.key import DENSE
from harness.model.results import Cell, seconds
from harness.planning.plan import PlannedCase
from harness.run.context import Run
from harness.run.measure import MeasuredCase
from harness.stats.verdicts import too_busy, versus
from harness.wire.errors import Failure

WELL_BEHIND = 1.25
"""A cell is well behind another if it takes at least this many times as long."""


def explain_case(run: Run, planned: PlannedCase, measured: MeasuredCase) -> list[Explanation]:
    """Return an explanation of each cell that is well behind the fastest, or has no rival."""
    explanations = []
    for record, fastest in choose_subjects(measured.cells):
        run.progress(
            planned.title, f"explaining {measured.timed[record.id].remote.planned.function}"
        )
        explanations.append(_explain(run, measured, record, fastest))
    return explanations


def choose_subjects(cells: Sequence[Cell]) -> Iterator[tuple[Cell, Cell | None]]:
    """Yield each cell to explain, with the fastest cell that it is behind, or None if it is alone.

    Times from a busy machine are left alone, and so are approximate searches, which do other work.
    """
    timed = [cell for cell in cells if cell.status == "ok" and not cell.approximate]
    if too_busy(cells):
        return
    for cell in timed:
        if cell.serving and cell.serving.proposed:  # the user has no such code to mend
            continue
        same_dtype = [other for other in timed if answer_dtype(other) == answer_dtype(cell)]
        if len(same_dtype) == 1:
            yield cell, None
            continue
        # That a CPU is behind a GPU needs no explaining. The reverse does.
        rivals = [other for other in same_dtype if other.device in ("cpu", cell.device)]
        # Nor does it that a product which multiplies every zero is behind a sparse one.
        rivals = [other for other in rivals if cell.mode != DENSE or other.mode == DENSE]
        fastest = min(rivals, key=seconds)
        if fastest is not cell and _is_well_behind(cell, fastest):
            yield cell, fastest


def _is_well_behind(cell: Cell, fastest: Cell) -> bool:
    """Return whether a cell is much slower, with the ratio's whole 99% interval above 1."""
    gap = versus(cell, fastest)
    return gap.ratio >= WELL_BEHIND and gap.low > 1


def _explain(run: Run, measured: MeasuredCase, record: Cell, fastest: Cell | None) -> Explanation:
    """Observe one cell, time the remedies for whatever is suspected, and name the causes."""
    measurement = measured.timed[record.id]
    seen = observe(measurement, seconds(record))
    subject = Subject(measurement, record, seen, time_shares(measurement, record, seen))
    suspects = suspects_of(subject)
    explanation = Explanation(
        cell=record.id,
        fastest=fastest.id if fastest else None,
        shares=subject.shares,
        notes=seen.notes,
    )
    if seen.report:
        explanation.libraries = [Library(**asdict(library)) for library in seen.report.libraries]
    if seen.profile:
        explanation.lines = [Cost(**asdict(cost)) for cost in seen.profile.lines]
        explanation.operations = [Cost(**asdict(cost)) for cost in seen.profile.operations]

    if record.device == "cpu":
        try:
            explanation.limit = limit_of(measurement)
        except Failure as failure:
            explanation.notes.append(
                f"The machine's limits could not be measured: {failure.reason}"
            )
    else:
        explanation.notes.append("Libraries and limits are observed only on the CPU")

    entries = []
    if record.in_caller:  # it could not be sent to a worker
        explanation.notes.append(
            "No remedy was raced and no library was asked, since it runs only in your own process"
        )
    else:
        rival = measured.timed[fastest.id] if fastest else None
        race = Race(run, measurement, rival, measured.round_numbers)
        entries = race.hold(suspects)  # one entry for each remedy, with how it did
    explanation.trials = [entry.trial for entry in entries]
    explanation.causes = _causes(suspects, entries)
    if not explanation.causes:
        # The last resort is that the fastest cell skips arithmetic which this one does.
        suspect = more_arithmetic(record, fastest, explanation.limit)
        if suspect:
            explanation.causes = _causes([suspect], [])
    return explanation


def _causes(suspects: Sequence[Suspect], entries: Sequence[Entry]) -> list[Cause]:
    """Return the suspects that were measured or proved, from the one that accounts for most."""
    causes = []
    for suspect in suspects:
        shares = [] if suspect.share is None else [suspect.share]
        for entry in entries:
            if entry.suspect is suspect and entry.trial.helps and entry.trial.confirmed:
                shares.append(1 - entry.trial.confirmed.ratio)  # the part of the time that it saved
        if shares:
            causes.append(Cause(kind=suspect.kind, because=suspect.because, share=max(shares)))
    return sorted(causes, key=lambda cause: -cause.share)
