"""Each contender against the baseline: where it wins, where it loses, and its memory.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count.

The sides that are compared are called rivals. They are the contenders or, if there is only one
contender, its implementations. A contender's approximate searches form a rival of their own. The
baseline is the first rival that was timed.

Rivals are compared once for each "place", which is a case in one dtype. There each is represented
by its fastest cell, whatever that cell's device, mode or thread count.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.analysis.grouping import grouped, has_several_dtypes, on_gpu, reportable_cells, timed
from harness.analysis.naming import case_namer, distance, namer, with_dtype
from harness.analysis.standings import undisturbed
from harness.analysis.wording import Statement, join_nonempty, listed, times
from harness.model.results import FAILURES, Cell, Results, Versus, seconds
from harness.model.units import counted, size
from harness.stats.verdicts import fastest_first, versus

NOT_TOLD_APART = "not told apart"
# How a rival can compare with the baseline, in the order in which the sentences come.
OUTCOMES = ("faster", "slower", "perhaps faster", "perhaps slower", NOT_TOLD_APART)
MOST_NAMED = 2  # more places than this are counted instead of named
WIDE_GAP = 1.25  # an unsure gap beyond this factor is reported, lest it be taken for a tie
LEAST_MEMORY = 1e6  # bytes; a smaller peak mostly shows how the allocator rounds up requests


@dataclass(frozen=True)
class Duel:
    """The fastest cells of a rival and of the baseline, in one case and dtype."""

    place: str
    """The name of the case, with the dtype if the run has several."""
    cell: Cell
    baseline: Cell

    @cached_property
    def gap(self) -> Versus:
        """The rival's time over the baseline's."""
        return versus(self.cell, self.baseline)

    @property
    def factor(self) -> float:
        """The slower side's time over the faster side's, which is at least 1."""
        return max(self.gap.ratio, 1 / self.gap.ratio)


@dataclass(frozen=True)
class RivalRecord:
    """How one rival fared against the baseline over the whole run."""

    name: str
    duels: list[Duel]
    """A comparison for each place where both were timed."""
    missed: list[Cell]
    """One cell for each place where the rival failed, or did not run though the baseline did."""
    alone: list[str]
    """The places where the rival was timed and the baseline was not."""


def records_of_rivals(results: Results) -> tuple[str, list[RivalRecord]]:
    """Return the baseline's name and each other rival's record, or ("", []) if none was timed."""
    cells_by_rival = _cells_by_rival_and_place(results)
    fastest = {rival: _fastest_by_place(cells) for rival, cells in cells_by_rival.items()}
    timed_rivals = [rival for rival in fastest if fastest[rival]]
    if not timed_rivals:
        return "", []
    baseline = timed_rivals[0]

    rival_records = []
    for rival, cells_by_place in cells_by_rival.items():
        if rival == baseline:
            continue
        record = _compare(rival, cells_by_place, fastest[rival], fastest[baseline])
        failed = any(cell.status in FAILURES for cell in record.missed)
        if rival in timed_rivals or failed:  # one that merely did not run is left out
            rival_records.append(record)
    return baseline, rival_records


def _cells_by_rival_and_place(results: Results) -> dict[str, dict[str, list[Cell]]]:
    """Group the cells of the finished cases by rival, and then by place."""
    pending = set(results.pending)
    cells = [cell for cell in reportable_cells(results) if cell.case not in pending]
    several_contenders = len({cell.contender for cell in cells}) > 1
    show_dtype = has_several_dtypes(cells)
    case_name = case_namer(cells)

    def rival(cell: Cell) -> str:
        name = cell.contender
        if not several_contenders and cell.implementation:
            name = cell.implementation
        return f"{name} (approximate)" if cell.approximate else name

    def place(cell: Cell) -> str:
        return with_dtype(case_name(cell), cell, show_dtype)

    # A busy machine spoils a case's times, but its failures still count.
    quiet_cases = undisturbed(results).by_case()
    usable = [cell for cell in cells if cell.case in quiet_cases or cell.status in FAILURES]
    # Exact cells go first, so that an approximate search is the baseline only as a last resort.
    usable.sort(key=lambda cell: cell.approximate)
    return {name: grouped(group, place) for name, group in grouped(usable, rival).items()}


def _fastest_by_place(cells_by_place: dict[str, list[Cell]]) -> dict[str, Cell]:
    """Return one rival's fastest cell in each place where it was timed."""
    return {
        place: fastest_first(cells)[0] for place, cells in cells_by_place.items() if timed(cells)
    }


def _compare(
    rival: str,
    cells_by_place: dict[str, list[Cell]],
    fastest: dict[str, Cell],
    baseline_fastest: dict[str, Cell],
) -> RivalRecord:
    """Build a rival's record from all its cells, its fastest ones and the baseline's, by place."""
    duels = []
    for place, baseline_cell in baseline_fastest.items():
        if place in fastest:
            duels.append(Duel(place, fastest[place], baseline_cell))
    missed = []
    for place, cells in cells_by_place.items():
        if place in fastest:
            continue
        failures = [cell for cell in cells if cell.status in FAILURES]
        if failures:
            missed.append(failures[0])
        elif place in baseline_fastest:
            missed.append(cells[0])
    alone = [place for place in fastest if place not in baseline_fastest]
    return RivalRecord(rival, duels, missed, alone)


def baseline_statements(results: Results) -> Iterator[Statement]:
    """Yield a statement for each rival that says how it compares with the baseline."""
    baseline, rival_records = records_of_rivals(results)
    writer = _Writer(results, baseline)
    for record in rival_records:
        yield Statement(f"{record.name} against {baseline}", writer.describe(record))


class _Writer:
    """Puts the records of one run into words."""

    def __init__(self, results: Results, baseline: str) -> None:
        self.baseline = baseline
        self.cell_name = namer(reportable_cells(results), dtype=False)
        self.place_count = len({(cell.case, cell.dtype) for cell in results.cells})
        # What the sentences call a place.
        self.place_noun = "comparison" if has_several_dtypes(results.cells) else "case"

    def describe(self, record: RivalRecord) -> str:
        """Return the sentences on a rival's speed, on what it missed, and on its memory."""
        clauses = []
        duels_by_outcome = grouped(record.duels, _outcome)
        for outcome in OUTCOMES:
            if outcome in duels_by_outcome:
                clauses.append(self._speed(record.name, outcome, duels_by_outcome[outcome]))
        if record.alone:
            clauses.append(f"runs {self._where(record.alone)}, where {self.baseline} has no time")
        for verb, cells in grouped(record.missed, _how_it_missed).items():
            clauses.append(f"{verb} in {counted(len(cells), self.place_noun)}")
        memory = _describe_memory(record.duels)
        if memory:
            clauses.append(memory)
        # str.capitalize would lower the case of the rest of the clause.
        return " ".join(f"{clause[0].upper()}{clause[1:]}." for clause in clauses)

    def _where(self, places: Sequence[str]) -> str:
        """Name a few places ("at matmul:64"), or count many ("in 5 of 7 cases")."""
        if len(places) <= MOST_NAMED:
            return f"at {listed(places)}"
        share = "all" if len(places) == self.place_count else f"{len(places)} of"
        return f"in {share} {counted(self.place_count, self.place_noun)}"

    def _speed(self, rival: str, outcome: str, duels: Sequence[Duel]) -> str:
        """Say where a rival had this outcome, and by how much."""
        where = self._where([duel.place for duel in duels])
        if outcome == NOT_TOLD_APART:
            return f"{outcome} {where}"
        if len(duels) <= MOST_NAMED:
            margins = listed(self._margin(rival, duel) for duel in duels)
            return f"{outcome} by {margins}"
        widest = max(duels, key=lambda duel: duel.factor)
        text = f"{outcome} {where}: by up to {self._margin(rival, widest)}"
        # The widest gap is often at a size too small to matter, so the heaviest case is named too.
        # That is the case in which the faster side takes longest.
        heaviest = max(duels, key=lambda duel: min(seconds(duel.cell), seconds(duel.baseline)))
        if heaviest is not widest:
            text += f", and by {self._margin(rival, heaviest)}, the heaviest of them"
        return text

    def _margin(self, rival: str, duel: Duel) -> str:
        """Give a duel's factor and place, with details: "2.10× at matmul:64 (gpu:0 compiled)"."""
        cell = duel.cell
        # Without the contender and the rival, a cell's name is its device, its mode and so on.
        configuration = self.cell_name(cell).removeprefix(cell.contender).strip()
        configuration = configuration.removeprefix(rival).strip()
        details = [configuration]
        if cell.approximate and cell.agreement:
            details.append(f"{cell.agreement.recall or 0:.1%} recall")
        details.append(distance(cell))  # how far off its output is, or "" without --accept
        margin = f"{times(duel.factor)} at {duel.place}"
        return f"{margin} ({join_nonempty(', ', details)})" if any(details) else margin


def _outcome(duel: Duel) -> str:
    """Return which of OUTCOMES describes the rival's speed in a duel."""
    if duel.gap.verdict in ("faster", "slower"):
        return duel.gap.verdict
    if duel.factor <= WIDE_GAP:
        return NOT_TOLD_APART
    return "perhaps slower" if duel.gap.ratio > 1 else "perhaps faster"


def _how_it_missed(cell: Cell) -> str:
    """Return the words for why a cell has no time."""
    if cell.status == "mismatch":
        return "wrong"
    return "failed" if cell.status in FAILURES else "did not run"


def _peak_bytes(cell: Cell) -> int:
    """Return a cell's peak memory, or 0 if it was not measured.

    It is the device's for a GPU cell, the whole process's in training, and otherwise the call's.
    """
    if on_gpu(cell):
        return cell.device_peak_bytes or 0
    return cell.process_bytes or cell.host_peak_bytes or 0


def _describe_memory(duels: Sequence[Duel]) -> str | None:
    """Compare the two sides' peak memory in the duel that needs the most.

    Return None if no duel has both peaks measured, or if they are all under LEAST_MEMORY.
    """

    def larger_peak(duel: Duel) -> int:
        return max(_peak_bytes(duel.cell), _peak_bytes(duel.baseline))

    def peak_text(cell: Cell) -> str:
        peak = size(_peak_bytes(cell))
        return f"{peak} on the GPU" if on_gpu(cell) else peak

    measured = [duel for duel in duels if _peak_bytes(duel.cell) and _peak_bytes(duel.baseline)]
    duel = max(measured, key=larger_peak, default=None)
    if duel is None or larger_peak(duel) < LEAST_MEMORY:
        return None
    return f"memory at {duel.place}: {peak_text(duel.cell)} against {peak_text(duel.baseline)}"
