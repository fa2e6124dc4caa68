"""What changed from one run to another, cell by cell or finding by finding.

A machine's speed drifts between runs, so a cell's change in speed is measured against its controls.
These are the other cells of the same case, device, dtype, mode
and thread count that ran the same code in both runs. This module matches the cells and chooses the
controls, and `harness.stats.drift` does the arithmetic.

A `margin` is the change in speed that matters, as a fraction: 0.1 means 10%.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

from harness.analysis.changes import unchanged_cells
from harness.analysis.grouping import grouped
from harness.analysis.naming import Names, namer
from harness.analysis.wording import precise_factor, times
from harness.model.key import same_but
from harness.model.results import Cell, Finding, Results
from harness.stats.drift import Pair, Shift, estimate_shift, pool_shifts
from harness.wire.errors import InputError

NOTABLE = 0.05  # the margin when no gate sets one
# An error is mentioned if it moves by more than this factor. Another order of summation alone
# moves it by less.
NOTABLE_ERROR = 2.0

# The reasons why two times cannot be compared at all.
OTHER_METHOD = "the runs were timed by different methods: make the old one again with this release"
OTHER_SUBJECT = (
    "the work may differ, as an argument or a lambda's code does: give both runs the same "
    "arguments, drawn from a seed, and give names to lambdas that you edit"
)

# Cells with the same key can be each other's controls. A GPU, or another thread count, drifts in
# its own way.
drift_group = same_but("contender", "implementation")


@dataclass(frozen=True)
class CellChange:
    """One cell in the old run and in the new. `old` or `new` is None if that run lacks it."""

    old: Cell | None
    new: Cell | None
    shift: Shift | None
    """The change in its time with the drift taken out, or None unless both runs timed it."""

    @property
    def cell(self) -> Cell:
        """The new cell, or the old one if the new run lacks it."""
        cell = self.new or self.old
        assert cell
        return cell

    @property
    def pair(self) -> Pair | None:
        """The two cells, or None unless both runs timed the cell."""
        if self.old and self.new and self.shift:
            return Pair(self.old, self.new)
        return None

    @property
    def statuses(self) -> tuple[str, str]:
        """The old status and the new one. That of a missing cell is "absent"."""
        old_status = self.old.status if self.old else "absent"
        new_status = self.new.status if self.new else "absent"
        return old_status, new_status

    @property
    def stopped(self) -> bool:
        """Whether the cell was timed in the old run but not in the new one."""
        old_status, new_status = self.statuses
        return old_status == "ok" and new_status != "ok"

    def speed(self, margin: float) -> Literal["slower", "faster", "unsure", "same"] | None:
        """Return whether the speed surely changed by over `margin`, or None if not timed twice.

        "same" means that no such change showed, and does not prove that there is none.
        """
        if not self.shift:
            return None
        if self.shift.doubt:
            return "unsure"
        limit = 1 + margin
        if self.shift.low > limit:
            return "slower"
        if self.shift.high < 1 / limit:
            return "faster"
        return "same" if 1 / limit <= self.shift.ratio <= limit else "unsure"

    def accuracy(self) -> str | None:
        """Describe the change in precision, error and recall, or return None if none is notable."""
        before = self.old.agreement if self.old else None
        after = self.new.agreement if self.new else None
        if not before or not after:
            return None
        parts = []
        if before.bits and after.bits and before.bits != after.bits:
            parts.append(f"{before.bits} → {after.bits} bits")
        if before.error is not None and after.error is not None:
            smaller, larger = sorted([before.error, after.error])
            if larger > NOTABLE_ERROR * smaller:
                parts.append(f"error {before.error:.2g} → {after.error:.2g}")
        if before.recall is not None and after.recall is not None and before.recall != after.recall:
            parts.append(f"recall {before.recall:.4g} → {after.recall:.4g}")
        return ", ".join(parts) if parts else None


def _old_cells_by_new_id(old: Results, new: Results) -> dict[str, Cell]:
    """Return the old run's cells, each under the id that it has in the new run.

    The ids are normally the same. But an id includes the thread count, whose default differs
    between timing methods. So if the methods differ, and each run has a single thread count that
    is not the other's, cells are matched without it.
    """
    old_threads = {cell.threads for cell in old.cells}
    new_threads = {cell.threads for cell in new.cells}
    one_count_each = len(old_threads) == 1 and len(new_threads) == 1
    if old.timing != new.timing and one_count_each and old_threads != new_threads:
        key = same_but("threads")
        new_ids = {key(cell): cell.id for cell in new.cells}
        return {new_ids.get(key(cell), cell.id): cell for cell in old.cells}
    return {cell.id: cell for cell in old.cells}


def check_comparable(old: Results, new: Results) -> None:
    """Raise InputError unless the runs are of one kind, and share a cell or a finding."""
    if old.kind != new.kind:
        raise InputError(f"cannot diff the results of {old.kind} against those of {new.kind}")
    old_ids = set(_old_cells_by_new_id(old, new)) | {finding.id for finding in old.findings}
    new_ids = {cell.id for cell in new.cells} | {finding.id for finding in new.findings}
    if old_ids.isdisjoint(new_ids):
        raise InputError(
            "these runs have nothing in common: "
            "give both the same cases, contender labels, dtypes and --threads"
        )


def cell_changes(old: Results, new: Results) -> list[CellChange]:
    """Return a change for every cell of the new run, and then for those that only the old has."""
    old_cells = _old_cells_by_new_id(old, new)
    new_cells = {cell.id: cell for cell in new.cells}
    pairs = []
    for cell_id, new_cell in new_cells.items():
        old_cell = old_cells.get(cell_id)
        if old_cell and old_cell.status == "ok" and new_cell.status == "ok":
            pairs.append(Pair(old_cell, new_cell))
    shifts = _shifts(pairs, old, new)
    return [
        CellChange(old_cells.get(cell_id), new_cells.get(cell_id), shifts.get(cell_id))
        for cell_id in new_cells | old_cells
    ]


def _shifts(pairs: list[Pair], old: Results, new: Results) -> dict[str, Shift]:
    """Return each pair's change in speed against its controls, by the id of the new cell."""
    unchanged_ids = unchanged_cells(old, new)
    unchanged = [pair for pair in pairs if pair.new.id in unchanged_ids and pair.has_one_subject]
    unchanged_by_group = grouped(unchanged, lambda pair: drift_group(pair.new))
    shifts = {}
    for pair in pairs:
        if old.timing != new.timing:
            shifts[pair.new.id] = replace(estimate_shift(pair, []), doubt=OTHER_METHOD)
        elif not pair.has_one_subject:
            shifts[pair.new.id] = replace(estimate_shift(pair, []), doubt=OTHER_SUBJECT)
        else:
            candidates = unchanged_by_group.get(drift_group(pair.new), [])
            controls = [other for other in candidates if other is not pair]
            shifts[pair.new.id] = estimate_shift(pair, controls)
    return shifts


def finding_changes(old: Results, new: Results) -> list[tuple[Finding | None, Finding | None]]:
    """Return the findings that differ between two audits, as (old, new) with None for an absence.

    Only the contenders that are in both audits count.
    """
    old_contenders = {finding.contender for finding in old.findings}
    new_contenders = {finding.contender for finding in new.findings}
    in_both = old_contenders & new_contenders
    old_findings = {_question(each): each for each in old.findings if each.contender in in_both}
    new_findings = {_question(each): each for each in new.findings if each.contender in in_both}
    changes = []
    for finding_id in new_findings | old_findings:
        before, after = old_findings.get(finding_id), new_findings.get(finding_id)
        if not before or not after or before.outcome != after.outcome or before.got != after.got:
            changes.append((before, after))
    return changes


def _question(finding: Finding) -> str:
    """Return a finding's id without the way in which its vectors are written, which may change."""
    return re.sub(r": \([^)]*\) and \([^)]*\)", "", finding.id)


def gate(changes: list[CellChange], margin: float) -> list[str]:
    """Return a line for each regression that fails --fail-slower.

    A regression is a cell that stopped running, a cell that is surely slower by over `margin`, or
    a contender that is so when its cases are taken together.
    """
    return _cell_regressions(changes, margin) + _contender_regressions(changes, margin)


def _cell_regressions(changes: list[CellChange], margin: float) -> list[str]:
    names = Names([change.cell for change in changes])
    lines = []
    for change in changes:
        subject = f"{names.where([change.cell])}, {names.cell_in_dtype(change.cell)}"
        if change.stopped:
            _, new_status = change.statuses
            lines.append(f"{subject} ran before, and is now {new_status}")
        elif change.shift and change.speed(margin) == "slower":
            ratio, low = times(change.shift.ratio), precise_factor(change.shift.low)
            lines.append(f"{subject} takes {ratio} as long as before, and surely {low}× or more")
    return lines


def _contender_regressions(changes: list[CellChange], margin: float) -> list[str]:
    """Return a line for each contender that is surely slower over its cases, but in no one case."""
    name = namer(change.cell for change in changes)
    key_without_case = same_but("case")
    lines = []
    for group in grouped(changes, lambda change: key_without_case(change.cell)).values():
        overall = pool_shifts([change.shift for change in group if change.shift])
        already_reported = any(change.speed(margin) == "slower" for change in group)
        if overall and overall.low > 1 + margin and not already_reported:
            ratio, low = times(overall.ratio), precise_factor(overall.low)
            who = name(group[0].cell)
            lines.append(
                f"{who} takes {ratio} as long as before over its cases, and surely {low}× or more"
            )
    return lines


def undecided(changes: list[CellChange], margin: float) -> list[CellChange]:
    """Return the cells that may be slower by over `margin`, but are not surely so."""

    def is_undecided(change: CellChange) -> bool:
        if not change.shift or change.speed(margin) == "slower":
            return False
        return bool(change.shift.doubt) or change.shift.high > 1 + margin

    return [change for change in changes if is_undecided(change)]
