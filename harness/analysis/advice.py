"""The sentences that say what to use."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby

from harness.analysis import variants
from harness.analysis.crossover import COUNTINGS, capacities, curves
from harness.analysis.grouping import grouped, present, series, work
from harness.analysis.ladder import ladders, projection
from harness.analysis.naming import Namer, namer, owner, shape_name, size_name
from harness.analysis.search import approximate_search
from harness.analysis.standings import Standing, standings, undisturbed
from harness.analysis.training import model_by_model
from harness.analysis.wording import Statement, closeness, listed, times
from harness.model.results import Cell, Results
from harness.model.units import counted, duration

MOST_SENTENCES = 5  # for one workload; past that, a count reads better
MOST_SIZES = 4  # in one sentence; past that, it gives the ends of their range


def advice(results: Results) -> list[Statement]:
    cells = present(results)
    name = namer(cells, dtype=False)
    several_dtypes = len({cell.dtype for cell in cells}) > 1

    def topic(cell: Cell) -> str:
        return f"{cell.workload} in {cell.dtype}" if several_dtypes else cell.workload

    quiet = undisturbed(results)
    by_topic = grouped(
        (s for s in standings(results) if not s.fastest.texts), lambda each: topic(each.fastest)
    )
    return [
        *model_by_model(results),
        *(Statement(subject, _what_to_use(found, name)) for subject, found in by_topic.items()),
        *approximate_search(results, namer(cells)),
        *_gpu(results, name, topic),
        *_sparse(results, name, topic),
        *_compiling(quiet, namer(cells)),
        *_pitfalls(results),
    ]


def _what_to_use(found: list[Standing], name: Namer) -> str:
    by_size = sorted(found, key=lambda each: work(each.fastest))
    runs = groupby(by_size, lambda each: (each.outcome, name(each.fastest)))
    sentences = [_sentence(list(alike), name) for _, alike in runs]
    if len(sentences) <= MOST_SENTENCES:
        return "\n".join(sentences)
    wins = Counter(name(each.fastest) for each in found if each.outcome in ("winner", "close"))
    outcomes = Counter(each.outcome for each in found)
    parts = [f"use {winner} in {count}" for winner, count in wins.most_common()]
    if close := [each.within for each in found if each.outcome == "close"]:
        parts[-1] += f" (each {closeness(max(close))})"
    others = {"unsure": "the run is unsure", "alone": "one ran alone"}
    parts += [f"{others[key]} in {count}" for key, count in outcomes.items() if key in others]
    return f"It depends on the size. Of {len(found)} cases, {listed(parts)}."


def _sentence(alike: list[Standing], name: Namer) -> str:
    first = alike[0]
    sizes = [size_name(each.fastest) for each in alike]
    at = (
        listed(sizes)
        if len(sizes) <= MOST_SIZES
        else f"the {len(sizes)} sizes from {sizes[0]} to {sizes[-1]}"
    )
    use = name(first.fastest)
    if first.outcome == "alone":
        return f"At {at}, only {use} was timed."
    if first.outcome == "close":
        within = closeness(max(each.within for each in alike))
        rivals = listed(name(cell) for each in alike for cell in each.rivals)
        return f"At {at}, use {use}: {within}; {rivals} may be as fast."
    lead = _leads(sizes, [each.gap.ratio for each in alike if each.gap])
    nexts = {name(each.next_cell) for each in alike if each.next_cell}
    rival = nexts.pop() if len(nexts) == 1 else "the next"
    if first.outcome == "unsure":
        return f"At {at}, {use} looks fastest, {lead} as fast as {rival}, but that is unsure."
    surely = times(min(each.sure_lead for each in alike))
    return f"At {at}, use {use}: {lead} as fast as {rival} (surely at least {surely})."


def _leads(sizes: list[str], ratios: list[float]) -> str:
    """In the order of the sizes. Of many, the least and the most, each with its size."""
    figures = [times(ratio) for ratio in ratios]
    if len(set(figures)) == 1:
        return figures[0]
    if len(figures) <= MOST_SIZES:
        return f"{', '.join(figures[:-1])} and {figures[-1]}"
    ends = sorted(ratios.index(end(ratios)) for end in (min, max))
    return " to ".join(f"{figures[end]} (at {sizes[end]})" for end in ends)


def _gpu(results: Results, name: Namer, topic: Callable[[Cell], str]) -> Iterator[Statement]:
    def subject(cell: Cell) -> str:
        return " ".join(filter(None, [topic(cell), series(cell)[1]]))

    for about, found in grouped(curves(results), lambda c: subject(c.pairs[0].gpu)).items():
        texts = grouped(found, lambda c: "; ".join(f"{how}, {c.where(how)}" for how in COUNTINGS))
        sentences = (
            f"For {listed(each.name(name) for each in alike)}: {text}."
            for text, alike in texts.items()
        )
        yield Statement(f"Where the GPU pays, {about}", "\n".join(sentences))
    for about, limits in grouped(capacities(results), lambda c: subject(c.too_big)).items():
        sentences = (
            f"{name(each.too_big)} ran out at {shape_name(each.too_big)}; "
            + (
                f"the largest size that fitted was {shape_name(each.largest_fitted)}."
                if each.largest_fitted
                else "no size fitted."
            )
            for each in limits
        )
        yield Statement(f"GPU memory, {about}", "\n".join(sentences), "warn")


def _sparse(results: Results, name: Namer, topic: Callable[[Cell], str]) -> Iterator[Statement]:
    shapes = grouped(
        variants.sparse_series(results),
        lambda pairs: f"{topic(pairs[0].cell)} at {shape_name(pairs[0].cell)}",
    )
    sentences = []
    for about, found in shapes.items():
        parts = (
            f"in {listed(name(pairs[0].cell) for pairs in alike)}, {where}"
            for where, alike in grouped(found, variants.where_sparse_wins).items()
        )
        sentences.append(f"For {about}: {'; '.join(parts)}.")
    if sentences:
        yield Statement("Sparse or dense", "\n".join(sentences))


def _compiling(results: Results, name: Namer) -> Iterator[Statement]:
    found = variants.compiled(results)
    repaid = [(calls, v.cell) for v in found if (calls := variants.calls_to_repay_compiling(v))]
    if repaid:
        calls, cell = min(repaid, key=lambda pair: pair[0])
        yield Statement(
            "Compiling",
            f"It surely pays in {len(repaid)} of {counted(len(found), 'cell')}, soonest for "
            f"{name(cell)} at {cell.case}: after {counted(calls, 'call')}.",
        )
    elif unsure := sum(each.gap.verdict == "unsure" for each in found):
        cells = f"{unsure} of {counted(len(found), 'cell')}"
        rest = " In the rest it does not." * (unsure < len(found))
        yield Statement("Compiling", f"This run could not tell whether it pays in {cells}.{rest}")
    elif found:
        yield Statement("Compiling", "No compiled cell is surely faster than its eager one.")


def _pitfalls(results: Results) -> Iterator[Statement]:
    for ladder in ladders(results):
        worst = ladder.pitfalls[0]
        if (worst_s := projection(worst)) and ladder.best_s:
            yield Statement(
                f"Pitfalls, {ladder.case}",
                f"Vectorised, it takes {duration(ladder.best_s)}. The slowest way, “{worst.name}” "
                f"in {owner(worst)}, is projected to take {'at least ' * worst.at_least}"
                f"{duration(worst_s)}: {times(worst_s / ladder.best_s)} as long."
                + (f" {worst.note}" if worst.note else ""),
            )
