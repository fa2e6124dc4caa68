"""Racing remedies against their subject.

Each remedy's output is first checked as any cell's is. Then all take a few short rounds with the
subject, which choose the best remedy for each suspect. The best of several tries is flattered by
luck, so those rounds decide nothing else: the chosen remedies are timed again, in new rounds and
new processes, and only that result is reported as their gain.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.explain.remedies import Remedy, with_remedy
from harness.explain.suspects import Suspect
from harness.model.explanation import Trial
from harness.model.results import Cell, seconds
from harness.run import device_memory, limits
from harness.run.cell import Measurement
from harness.run.checking import REPRODUCE
from harness.run.context import Run
from harness.run.machine import free_memory
from harness.run.measure import BEFORE_ROUNDS, JUDGE_LAST
from harness.run.records import record
from harness.run.rounds import sample_in_rounds
from harness.run.stopping import DEFAULT_BUDGET_S
from harness.stats.estimates import typical_times
from harness.stats.verdicts import versus
from harness.wire.errors import Failure

CHOOSING_BUDGET_S = 0.1
PROMISING_GAIN = 1.1  # a remedy that looks no better than this in the short rounds is not confirmed
SPARE_MEMORY_BYTES = 4e9  # with less free, a remedy's workers are not kept for the next case


@dataclass
class Entry:
    """One remedy in the race, with what has been measured of it so far."""

    suspect: Suspect
    remedy: Remedy
    cell: Measurement
    trial: Trial


class Race:
    """The race of one subject's remedies. `fastest` is the cell that it is behind, if any."""

    def __init__(
        self,
        run: Run,
        subject: Measurement,
        fastest: Measurement | None,
        round_numbers: Iterator[int],
    ) -> None:
        self.run = run
        self.subject = subject
        self.fastest = fastest
        self.round_numbers = round_numbers

    def hold(self, suspects: Sequence[Suspect]) -> list[Entry]:
        """Return an entry for each remedy of these suspects, with its finished `trial`."""
        entries: list[Entry] = []
        try:
            for suspect in suspects:
                for remedy in suspect.remedies:
                    entries.append(self._checked(suspect, remedy, entries))
            if right := [entry for entry in entries if not entry.cell.failure]:
                self._time_briefly(right)
            if chosen := _best_for_each_suspect(entries):
                self._confirm(chosen)
            # A moment's load can leave a large gain unsure. It gets one more try, and the last
            # counts.
            if unsure := [entry for entry in chosen if entry.trial.is_unsure_gain]:
                self._confirm(unsure)
        finally:
            self._close(entries)
        for entry in entries:
            if failure := entry.cell.failure:
                entry.trial.confirmed = None  # it may have failed only in the second try
                entry.trial.status = failure.status
                entry.trial.reason = failure.reason.partition(REPRODUCE)[0].strip()
        return entries

    def _checked(self, suspect: Suspect, remedy: Remedy, earlier: Sequence[Entry]) -> Entry:
        cell = with_remedy(self.subject, remedy)
        others = [self.subject, self.fastest, *(entry.cell for entry in earlier)]
        racing = [other for other in [*others, cell] if other and not other.failure]
        if problem := _why_not_together(racing):
            cell = replace(cell, failure=Failure("skipped", problem))
        else:
            device_memory.make_room([cell], kept=racing)
        cell = cell.then(*BEFORE_ROUNDS, self._require_same_integers)
        trial = Trial(
            name=remedy.name,
            cause=suspect.kind,
            suspicion=suspect.because,
            paste=remedy.paste,
            status="ok",
        )
        trial.checked = bool(cell.agreement and cell.agreement.checks)
        return Entry(suspect, remedy, cell, trial)

    def _require_same_integers(self, cell: Measurement) -> Measurement:
        """The usual check lets floats round, but a remedy may not make an exact answer inexact."""
        assert self.subject.first and cell.first
        for name, exact in self.subject.first.outputs.items():
            remedied = cell.first.outputs.get(name)
            if remedied and exact.dtype.kind in "iu" and remedied.dtype.kind == "f":
                with np.errstate(invalid="ignore"):
                    as_integers = remedied.read().astype(exact.dtype)
                if not np.array_equal(as_integers, exact.read()):
                    raise Failure("mismatch", "its floats cannot hold the exact integers")
        return cell

    def _time_briefly(self, entries: Sequence[Entry]) -> None:
        records = self._rounds([self.subject], entries, CHOOSING_BUDGET_S)
        before = records.get(self.subject.remote.id)
        for entry in entries:
            after = records.get(entry.cell.remote.id)
            if before and after:
                entry.trial.first_ratio = seconds(after) / seconds(before)

    def _confirm(self, entries: Sequence[Entry]) -> None:
        # A small --budget would leave too few rounds for a verdict, so only a large one is kept.
        budget = self.run.settings.budget
        rivals = [self.subject, self.fastest] if self.fastest else [self.subject]
        records = self._rounds(
            rivals, entries, budget if budget and budget > DEFAULT_BUDGET_S else None
        )
        before = records.get(self.subject.remote.id)
        fastest = records.get(self.fastest.remote.id) if self.fastest else None
        for entry in entries:
            entry.cell = entry.cell.then(*JUDGE_LAST)
            after = records.get(entry.cell.remote.id)
            if before and after and not entry.cell.failure:
                entry.trial.confirmed = versus(after, before)
                entry.trial.versus_fastest = versus(after, fastest) if fastest else None

    def _rounds(
        self, rivals: Sequence[Measurement], entries: Sequence[Entry], budget: float | None
    ) -> dict[str, Cell]:
        """Time the cells in new rounds. Return the record of each that did not fail, by its id."""
        cells = [*rivals, *(entry.cell for entry in entries)]
        untimed = [replace(cell, turns={}, starts={}).then(_ensure_open) for cell in cells]
        settings = self.run.settings.model_copy(update={"budget": budget, "fail_slower": None})
        cells = sample_in_rounds(untimed, self.round_numbers, settings, self.subject.renewal)
        for entry, cell in zip(entries, cells[len(rivals) :], strict=True):
            entry.cell = cell
        timed = [cell for cell in cells if not cell.failure]
        pairs = zip(timed, typical_times(timed), strict=True)
        return {cell.remote.id: record(cell, time_s) for cell, time_s in pairs}

    def _close(self, entries: Sequence[Entry]) -> None:
        for cell in [self.subject, self.fastest or self.subject]:
            cell.remote.close()
        for entry in entries:
            worker = entry.cell.remote.worker
            entry.cell.remote.close()
            if worker is not self.subject.remote.worker:
                worker.close()
            # The worker that imported the framework can serve the same remedy in the next case.
            is_for_remedies = worker.importer is not self.subject.remote.worker.importer
            if is_for_remedies and free_memory() < SPARE_MEMORY_BYTES:
                worker.importer.close()


def _why_not_together(cells: Sequence[Measurement]) -> str | None:
    """Return why these cells cannot take turns with each other, or None if they can."""
    keys = [cell.remote.key for cell in cells]
    if limits.count_fitting(cells[0].remote.case, keys, free_memory()) < len(cells):
        return "there is no memory to race it in"
    card = cells[0].remote.worker.card
    if card and card.exclusive:  # a remedy needs a process of its own
        return "the card takes one process at a time"
    if device_memory.count_fitting(cells) < len(cells):
        return "there is no room on the card to race it in"
    return None


def _ensure_open(cell: Measurement) -> Measurement:
    """Open a cell again if it is timed in its worker, which freed it after the case's rounds."""
    if not cell.remote.timing and not cell.remote.process:
        cell.remote.open()
    return cell


def _best_for_each_suspect(entries: Sequence[Entry]) -> list[Entry]:
    """Return each suspect's most promising remedy, if it has a promising one."""
    promising = [entry for entry in entries if (entry.trial.first_ratio or 1) * PROMISING_GAIN <= 1]
    best: dict[str, Entry] = {}
    for entry in sorted(promising, key=lambda entry: entry.trial.first_ratio or 1):
        best.setdefault(entry.suspect.because, entry)
    return list(best.values())
