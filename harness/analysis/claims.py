"""The claims that a report's opening sentences make, and the rules that choose them.

A *claim* is a conclusion as data: it holds the cells that it speaks of, and no words. `sentences`
words each kind of claim, and the tests check each kind against the verdicts.

A *cell* is one measurement, and a *contest* holds the cells of one case and dtype with their
*baseline*, which stands for what the user has today. One cell is *surely* faster than another if
the whole interval of their ratio says so, and *clearly* faster if it also leads by over 5%.
"""

from dataclasses import dataclass

from harness.analysis.contests import WIDE_GAP, Contest, contests
from harness.analysis.grouping import main_dtype, timed
from harness.analysis.standings import standing
from harness.model.results import FAILURES, Cell, Results, seconds
from harness.stats.verdicts import TIE_MARGIN, versus


class Claim:
    """The base of every claim."""


@dataclass(frozen=True)
class Advice(Claim):
    """The base of the claims about one contest."""

    cell: Cell
    """The cell that the claim is about."""


@dataclass(frozen=True)
class Choice(Advice):
    """The base of the claims that tell the reader to use `cell`."""

    is_baseline: bool
    """Whether to use the cell is to stay with what one has."""
    level: list[Cell]
    """All the other cells of the contest that are not surely slower than `cell`."""


@dataclass(frozen=True)
class Win(Choice):
    """`cell` is surely faster than `over`."""

    over: Cell
    """The baseline, unless that is `cell` itself or has no time. Then it is the runner-up."""

    @property
    def factor(self) -> float:
        return versus(self.over, self.cell).ratio


@dataclass(frozen=True)
class Tie(Choice):
    """No cell is clearly faster than `cell`, and those in `level` may be as fast."""

    within: float
    """The most by which any other cell may really be faster: 0.04 means 4%."""


@dataclass(frozen=True)
class Unsure(Advice):
    """`cell` took less time than `over`, but the run cannot say which cell to use."""

    over: Cell
    doubt: str
    """The reason, with its remedy."""


@dataclass(frozen=True)
class Alone(Advice):
    """`cell` is the only one of its contest that was timed."""


@dataclass(frozen=True)
class Busy(Advice):
    """The machine was too busy to rank the contest of `cell`."""


@dataclass(frozen=True)
class Summary(Claim):
    """What to use over all the cases of one dtype."""

    advice: list[Advice]
    """A claim for each case that has a timed cell in that dtype."""

    @property
    def switches(self) -> list[Choice]:
        return [each for each in self.advice if isinstance(each, Choice) and not each.is_baseline]

    @property
    def stays(self) -> list[Choice]:
        return [each for each in self.advice if isinstance(each, Choice) and each.is_baseline]

    @property
    def undecided(self) -> list[Advice]:
        return [each for each in self.advice if not isinstance(each, Choice)]


@dataclass(frozen=True)
class Correctness(Claim):
    """What the checks made of the outputs. Each cell that was timed or failed is in one list."""

    right: list[Cell]
    """The cells that passed the harness's own checks in full."""
    accepted: list[Cell]
    """The cells that passed the user's --accept rule."""
    approximate: list[Cell]
    """The approximate searches that reached the recall asked for."""
    unchecked: list[Cell]
    """The timed cells whose outputs were not checked, or only in part."""
    wrong: list[Cell]
    failed: list[Cell]
    """The cells that failed in any other way, such as by an error."""
    proven: bool
    """Whether `right` was held to a known truth. A user's functions are held to each other."""


def advise(contest: Contest) -> Advice:
    """Return the claim on which cell of a contest to use."""
    if contest.busy:
        return Busy(contest.cells[0])
    result = standing(contest.cells)
    fastest, runner_up = result.fastest, result.next_cell
    if runner_up is None:
        return Alone(fastest)
    baseline = contest.baseline
    if result.outcome == "unsure":
        over = runner_up
        if baseline and seconds(baseline) > seconds(fastest):
            over = baseline
        return Unsure(fastest, over, result.doubt or "")

    # A cell that took more cores than --threads allows is neither advised nor compared with.
    cells = [cell for cell in contest.cells if not cell.over_threads]
    if baseline is None or baseline.over_threads:
        return _choose(fastest, cells, is_baseline=False)
    if winners := [cell for cell in cells if _is_clearly_faster(cell, baseline)]:
        best = _best_of(winners)
        return Win(best, is_baseline=False, level=_level_with(best, cells), over=baseline)
    if baseline is not fastest:
        gap = versus(baseline, fastest)
        if gap.ratio > WIDE_GAP:
            return Unsure(fastest, baseline, gap.doubt or "")
    return _choose(baseline, cells, is_baseline=True)


def _best_of(cells: list[Cell]) -> Cell:
    """Return the first of these cells, unless it is approximate and not clearly worth that."""
    exact = next((cell for cell in cells if not cell.approximate), None)
    return exact if exact and not _is_clearly_faster(cells[0], exact) else cells[0]


def _is_clearly_faster(cell: Cell, other: Cell) -> bool:
    if cell is other:
        return False
    gap = versus(other, cell)
    return gap.verdict == "slower" and gap.ratio > 1 + TIE_MARGIN


def _level_with(cell: Cell, cells: list[Cell]) -> list[Cell]:
    """Return the other cells that are not surely slower than this one."""
    others = [other for other in cells if other is not cell]
    return [other for other in others if versus(other, cell).verdict != "slower"]


def _choose(cell: Cell, cells: list[Cell], is_baseline: bool) -> Choice:
    """Return the claim for a cell that none of `cells`, which are fastest first, clearly beats."""
    level = _level_with(cell, cells)
    if not level:
        runner_up = next(other for other in cells if other is not cell)
        return Win(cell, is_baseline, level, over=runner_up)
    # A cell that may take only `low` times as long may be 1 / `low` times as fast.
    lowest = min(versus(other, cell).low for other in level)
    return Tie(cell, is_baseline, level, within=max(1 / lowest - 1, 0.0))


def summary(results: Results) -> Summary:
    """Sum up the run's main dtype. The others differ in accuracy, so they do not compete."""
    dtype = main_dtype(timed(results.cells))
    in_dtype = [contest for contest in contests(results) if contest.cells[0].dtype == dtype]
    return Summary([advise(contest) for contest in in_dtype])


def correctness(results: Results) -> Correctness:
    """Sort the run's cells by what the checks made of their outputs."""
    right, accepted, approximate, unchecked = [], [], [], []
    for cell in timed(results.cells):
        check = cell.agreement
        if check is None or check.unchecked or (check.accept and not check.checks):
            unchecked.append(cell)
        elif cell.approximate:
            approximate.append(cell)
        elif check.accept:
            accepted.append(cell)
        else:
            right.append(cell)
    failures = [cell for cell in results.cells if cell.status in FAILURES]
    return Correctness(
        right=right,
        accepted=accepted,
        approximate=approximate,
        unchecked=unchecked,
        wrong=[cell for cell in failures if cell.status == "mismatch"],
        failed=[cell for cell in failures if cell.status != "mismatch"],
        proven=not any(is_cross_checked(cell, results) for cell in right),
    )


def is_cross_checked(cell: Cell, results: Results) -> bool:
    """Return whether a cell ran a user's code or a training step, which have no known truth."""
    return bool(cell.texts) or any(file.name == f"{cell.workload}.py" for file in results.inputs)
