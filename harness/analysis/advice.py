"""The statements that say what to use: which cell, which device, and whether to compile.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count. A *standing* says which cell is the fastest in one
case and dtype, and how sure that is. Most functions here take two functions of a cell: `name` gives
the cell's name, and `topic` gives its workload, with the dtype if the run has several, for a
heading.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from harness.analysis import variants
from harness.analysis.crossover import COUNTINGS, Capacity, Crossover, capacities, curves
from harness.analysis.grouping import (
    arithmetic_size,
    grouped,
    has_several_dtypes,
    parameters_text,
    reportable_cells,
)
from harness.analysis.ladder import ladders, projection
from harness.analysis.naming import Namer, contender_name, namer, shape_name, size_name, with_dtype
from harness.analysis.search import approximate_search
from harness.analysis.standings import Standing, standings, undisturbed
from harness.analysis.training import model_statements
from harness.analysis.wording import Statement, closeness, join_nonempty, listed, times
from harness.model.results import Cell, Results
from harness.model.units import counted, duration

MOST_SENTENCES = 5  # for one workload; with more, a count of the winners reads better
MOST_SIZES = 4  # in one sentence; with more, it gives only the ends of their range


def advice(results: Results) -> list[Statement]:
    """Return all the advice that a run supports."""
    cells = reportable_cells(results)
    show_dtype = has_several_dtypes(cells)
    full_name = namer(cells)
    name = namer(cells, dtype=False)  # for statements whose topic already gives the dtype

    def topic(cell: Cell) -> str:
        return with_dtype(cell.workload, cell, show_dtype)

    return [
        *model_statements(results),
        *_what_to_use(results, name, topic),
        *approximate_search(results, full_name),
        *_where_the_gpu_pays(results, name, topic),
        *_gpu_memory_limits(results, name, topic),
        *_sparse_or_dense(results, name, topic),
        *_whether_compiling_pays(undisturbed(results), full_name),  # omits a busy machine's cases
        *_cost_of_pitfalls(results),
    ]


def _what_to_use(results: Results, name: Namer, topic: Namer) -> Iterator[Statement]:
    """Yield a statement for each workload and dtype that names the cell to use at each size."""
    # Training cells get their advice from `model_statements`. They are the cells with `texts`,
    # the number of examples in a training step.
    others = [standing for standing in standings(results) if not standing.fastest.texts]
    for heading, group in grouped(others, lambda standing: topic(standing.fastest)).items():
        by_size = sorted(group, key=lambda standing: arithmetic_size(standing.fastest))
        # Neighbouring sizes with the same result share a sentence.
        stretches = groupby(by_size, lambda standing: (standing.outcome, name(standing.fastest)))
        sentences = [_recommend(list(stretch), name) for _, stretch in stretches]
        if len(sentences) <= MOST_SENTENCES:
            yield Statement(heading, "\n".join(sentences))
        else:
            yield Statement(heading, _count_winners(group, name))


def _recommend(stretch: list[Standing], name: Namer) -> str:
    """Return the sentence for neighbouring sizes that have the same outcome and fastest cell."""
    outcome = stretch[0].outcome
    fastest = name(stretch[0].fastest)
    sizes = [size_name(standing.fastest) for standing in stretch]
    if len(sizes) <= MOST_SIZES:
        where = listed(sizes)
    else:
        where = f"the {len(sizes)} sizes from {sizes[0]} to {sizes[-1]}"

    if outcome == "alone":
        return f"At {where}, only {fastest} was timed."
    if outcome == "close":  # another cell may be as fast
        within = closeness(max(standing.within for standing in stretch))
        rivals: list[str] = []
        for standing in stretch:
            rivals += map(name, standing.rivals)
        return f"At {where}, use {fastest}: {within}; {listed(rivals)} may be as fast."

    ratios = [standing.gap.ratio for standing in stretch if standing.gap]
    runners_up = {name(standing.next_cell) for standing in stretch if standing.next_cell}
    runner_up = runners_up.pop() if len(runners_up) == 1 else "the next"
    lead = f"{_describe_leads(sizes, ratios)} as fast as {runner_up}"
    if outcome == "unsure":
        return f"At {where}, {fastest} looks fastest, {lead}, but that is unsure."
    # The remaining outcome is "winner": every other cell is surely slower.
    sure_lead = times(min(standing.sure_lead for standing in stretch))
    return f"At {where}, use {fastest}: {lead} (surely at least {sure_lead})."


def _describe_leads(sizes: list[str], ratios: list[float]) -> str:
    """List the lead at each size, in the order of the sizes.

    For many sizes, give only the least and the greatest lead, each with its size.

    `ratios` holds the leads: at each size, the runner-up's time over the fastest cell's.
    """
    leads = [times(ratio) for ratio in ratios]
    if len(set(leads)) == 1:
        return leads[0]
    if len(leads) <= MOST_SIZES:
        # `listed` would drop a repeated figure, and each size needs its own.
        return f"{', '.join(leads[:-1])} and {leads[-1]}"
    first, second = sorted([ratios.index(min(ratios)), ratios.index(max(ratios))])
    return f"{leads[first]} (at {sizes[first]}) to {leads[second]} (at {sizes[second]})"


def _count_winners(group: list[Standing], name: Namer) -> str:
    """Sum up a workload whose winner changes often, by counting the cases that each cell wins."""
    decided = [standing for standing in group if standing.outcome in ("winner", "close")]
    wins = Counter(name(standing.fastest) for standing in decided)
    parts = [f"use {winner} in {count}" for winner, count in wins.most_common()]
    close_margins = [standing.within for standing in group if standing.outcome == "close"]
    if close_margins:
        parts[-1] += f" (each {closeness(max(close_margins))})"
    for outcome, count in Counter(standing.outcome for standing in group).items():
        if outcome == "unsure":
            parts.append(f"the run is unsure in {count}")
        elif outcome == "alone":
            parts.append(f"one ran alone in {count}")
    return f"It depends on the size. Of {len(group)} cases, {listed(parts)}."


def _series_heading(cell: Cell, topic: Namer) -> str:
    """Return a cell's topic followed by its case's parameters, if it has any."""
    return join_nonempty(" ", [topic(cell), parameters_text(cell)])


def _where_the_gpu_pays(results: Results, name: Namer, topic: Namer) -> Iterator[Statement]:
    """Yield a statement for each series of sizes that says from which size a GPU wins."""

    def crossover_points(curve: Crossover) -> str:
        """Say where the GPU wins under each way of counting time, such as "with copies"."""
        return "; ".join(f"{counting}, {curve.where(counting)}" for counting in COUNTINGS)

    by_heading = grouped(curves(results), lambda curve: _series_heading(curve.pairs[0].gpu, topic))
    for heading, series_curves in by_heading.items():
        sentences = []
        for points, group in grouped(series_curves, crossover_points).items():
            who = listed(curve.name(name) for curve in group)
            sentences.append(f"For {who}: {points}.")
        yield Statement(f"Where the GPU pays, {heading}", "\n".join(sentences))


def _gpu_memory_limits(results: Results, name: Namer, topic: Namer) -> Iterator[Statement]:
    """Yield a warning for each series of sizes in which a GPU ran out of memory."""
    by_heading = grouped(capacities(results), lambda limit: _series_heading(limit.too_big, topic))
    for heading, limits in by_heading.items():
        sentences = [_describe_capacity(limit, name) for limit in limits]
        yield Statement(f"GPU memory, {heading}", "\n".join(sentences), "warn")


def _describe_capacity(limit: Capacity, name: Namer) -> str:
    ran_out = f"{name(limit.too_big)} ran out at {shape_name(limit.too_big)}"
    if not limit.largest_fitted:
        return f"{ran_out}; no size fitted."
    return f"{ran_out}; the largest size that fitted was {shape_name(limit.largest_fitted)}."


def _sparse_or_dense(results: Results, name: Namer, topic: Namer) -> Iterator[Statement]:
    """Yield one statement that says, for each shape, at which densities sparse beats dense."""

    def workload_and_shape(series: list[variants.Variant]) -> str:
        cell = series[0].cell  # a series pairs sparse with dense at each density of one shape
        return f"{topic(cell)} at {shape_name(cell)}"

    sentences = []
    for subject, all_series in grouped(variants.sparse_series(results), workload_and_shape).items():
        clauses = []
        for verdict, group in grouped(all_series, variants.where_sparse_wins).items():
            who = listed(name(series[0].cell) for series in group)
            clauses.append(f"in {who}, {verdict}")
        sentences.append(f"For {subject}: {'; '.join(clauses)}.")
    if sentences:
        yield Statement("Sparse or dense", "\n".join(sentences))


def _whether_compiling_pays(results: Results, name: Namer) -> Iterator[Statement]:
    """Yield one statement on the compiled cells, if any has an eager cell to compare with."""
    compiled = variants.compiled(results)
    if not compiled:
        return
    total = counted(len(compiled), "cell")
    repaid = []
    for variant in compiled:
        calls = variants.calls_to_repay_compiling(variant)
        if calls is not None:
            repaid.append((calls, variant.cell))
    if repaid:
        fewest_calls, cell = min(repaid, key=lambda calls_and_cell: calls_and_cell[0])
        yield Statement(
            "Compiling",
            f"It surely pays in {len(repaid)} of {total}, soonest for "
            f"{name(cell)} at {cell.case}: after {counted(fewest_calls, 'call')}.",
        )
        return
    unsure = sum(1 for variant in compiled if variant.gap.verdict == "unsure")
    if unsure:
        text = f"This run could not tell whether it pays in {unsure} of {total}."
        if unsure < len(compiled):
            text += " In the rest it does not."
    else:
        text = "No compiled cell is surely faster than its eager one."
    yield Statement("Compiling", text)


def _cost_of_pitfalls(results: Results) -> Iterator[Statement]:
    """Yield a statement for each ladder that sets its slowest way against its fastest.

    A ladder holds the deliberately slow ways to compute one case, and its vectorised cells. A slow
    way is not run to the end, so its time is projected from a sample.
    """
    for ladder in ladders(results):
        worst = ladder.pitfalls[0]
        worst_s = projection(worst)
        if not worst_s or not ladder.best_s:
            continue
        projected = f"at least {duration(worst_s)}" if worst.at_least else duration(worst_s)
        text = (
            f"Vectorised, it takes {duration(ladder.best_s)}. The slowest way, “{worst.name}” "
            f"in {contender_name(worst)}, is projected to take {projected}: "
            f"{times(worst_s / ladder.best_s)} as long."
        )
        if worst.note:
            text += f" {worst.note}"
        yield Statement(f"Pitfalls, {ladder.case}", text)
