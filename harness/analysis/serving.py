"""What a run of models concludes: the variant to serve each batch size with, and what it loses.

A *variant* is one way to run a model: a runtime, a device, a dtype and a mode. The *original* is
the first model as the user gave it. All the variants of a batch size that are accurate enough
compete in one contest, whatever their dtypes. One that is *too inaccurate* has a time, but is never
compared with the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.analysis.claims import Advice, Busy, Choice, Claim, Summary, Unsure, Win, advise
from harness.analysis.contests import contests
from harness.analysis.grouping import grouped
from harness.analysis.naming import Names
from harness.analysis.wording import Statement, capitalised
from harness.model.accept import COSINE, LARGEST_DIFFERENCE, TOP1, parse_limits
from harness.model.results import Cell, Results, Serving
from harness.model.units import duration
from harness.wire.errors import InputError

MOST_BATCHES = 3  # the advice on any more batch sizes than this is summed up


@dataclass(frozen=True)
class SameForAllBatches(Claim):
    """One variant is surely faster than one other at every batch size."""

    wins: list[Win]


@dataclass(frozen=True)
class KeptAccuracy(Claim):
    """How close to the original the variants are that the advice names."""

    cells: list[Cell]
    """Those variants, without the original itself. There may be none."""
    measure: str
    """The name of the figure that says most about the user's rule."""
    generated: bool
    """Whether the examples were generated."""

    @property
    def worst(self) -> float | None:
        """The figure of the variant that is furthest off, or None if one lacks the figure."""
        figures = [figure_of(cell, self.measure) for cell in self.cells]
        known = [figure for figure in figures if figure is not None]
        if not known or len(known) < len(figures):
            return None
        return max(known) if self.measure == LARGEST_DIFFERENCE else min(known)

    @property
    def examples(self) -> int:
        """The fewest examples on which one of them was judged."""
        return min(serving_of(cell).examples or 0 for cell in self.cells)


def is_of_models(results: Results) -> bool:
    return bool(results.cells) and all(cell.serving for cell in results.cells)


def serving_of(cell: Cell) -> Serving:
    assert cell.serving
    return cell.serving


def time_of(cell: Cell) -> float | None:
    """Return the time of a call, also for a variant that is too inaccurate to be ranked."""
    return cell.median_s or serving_of(cell).unranked_s


def figure_of(cell: Cell, measure: str) -> float | None:
    return cell.agreement.measured.get(measure) if cell.agreement else None


def limits_of(results: Results) -> dict[str, float]:
    """Return the limits of the run's `accept`. There are none if that is a function, or absent."""
    try:
        return parse_limits(results.settings.accept or "any")
    except InputError:  # the results hold only the function's name
        return {}


def main_measure(results: Results) -> str:
    """Return the measure that the user's rule limits, or else the cosine if there is one."""
    limits = limits_of(results)
    for measure in (TOP1, COSINE):
        if measure in limits:
            return measure
    has_cosines = any(figure_of(cell, COSINE) is not None for cell in results.cells)
    return COSINE if has_cosines and not limits else LARGEST_DIFFERENCE


def advice_by_batch(results: Results) -> list[Advice]:
    return [advise(contest) for contest in contests(results)]


def headline_advice(results: Results) -> list[Claim]:
    """Return the advice on every batch size, in as few claims as say it all."""
    advice, names = advice_by_batch(results), Names.of(results)
    wins = [each for each in advice if isinstance(each, Win)]
    pairs = {(names.cell(win.cell), names.cell(win.over)) for win in wins}
    sizes = {serving_of(win.cell).batch for win in wins}
    if len(pairs) == 1 and len(sizes) == len(advice) > 1:
        return [SameForAllBatches(wins)]
    is_all_busy = all(isinstance(each, Busy) for each in advice)
    return [Summary(advice)] if is_all_busy or len(advice) > MOST_BATCHES else [*advice]


def kept_accuracy(results: Results) -> KeptAccuracy:
    named = [each.cell for each in advice_by_batch(results) if isinstance(each, (Choice, Unsure))]
    return KeptAccuracy(
        cells=[cell for cell in named if not serving_of(cell).is_original],
        measure=main_measure(results),
        generated=any(serving_of(cell).generated for cell in results.cells),
    )


def statements(results: Results) -> Iterator[Statement]:
    """Yield the lines that serve the chosen variants, and why others were not in the running."""
    if not is_of_models(results):
        return
    names = Names.of(results)
    chosen = [each.cell for each in advice_by_batch(results) if isinstance(each, Choice)]
    switches = [cell for cell in chosen if not serving_of(cell).is_original]
    for code, cells in grouped(switches, code_for).items():
        text = f"These lines run {names.cell(cells[0])} as it was timed"
        if file := serving_of(cells[0]).file:
            text += f". Its file is {file} in the results' folder"
        yield Statement("To serve it", f"{text}.", code=code)
    yield from _too_inaccurate(results, names)


def code_for(cell: Cell) -> str:
    """Return the lines that reproduce a variant. A file that was kept need not be made again."""
    serving = serving_of(cell)
    return "\n".join(serving.lines if serving.file else [*serving.making, *serving.lines])


def _too_inaccurate(results: Results, names: Names) -> Iterator[Statement]:
    """Yield one statement with a line for each variant that misses the user's rule."""
    missing = [cell for cell in results.cells if serving_of(cell).unranked_s]
    lines = []
    for name, cells in grouped(missing, names.cell).items():
        largest = max(cells, key=lambda cell: serving_of(cell).batch)
        where, time = capitalised(names.where([largest])), duration(time_of(largest) or 0)
        _, _, shortfall = (largest.reason or "").partition(": ")
        lines.append(f"{where}, {name} takes {time}, but {shortfall}.")
    if lines:
        yield Statement("Not accurate enough", "\n".join(lines))
