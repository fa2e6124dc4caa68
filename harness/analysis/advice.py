"""The statements on what else to change: the dtype, the device, the storage or the mode.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count.
"""

from collections.abc import Iterator

from harness.analysis import variants
from harness.analysis.crossover import Capacity, Crossover, capacities, curves
from harness.analysis.grouping import (
    grouped,
    has_several_dtypes,
    main_dtype,
    parameters_text,
    timed,
)
from harness.analysis.naming import Names, shape_name, with_dtype
from harness.analysis.search import approximate_search
from harness.analysis.standings import undisturbed
from harness.analysis.wording import Statement, about, capitalised, join_nonempty, listed, times
from harness.model.results import Cell, Results, seconds
from harness.stats.verdicts import fastest_first, versus

# About how many decimal digits a product keeps in each dtype. `model.dtypes` has the bits, but it
# needs NumPy, which a report does not.
DIGITS = {"float64": 16, "float32": 7, "tf32": 3, "float16": 3, "bfloat16": 2}


def advice(results: Results) -> list[Statement]:
    """Return all the advice that a run supports, beyond which cell is the fastest."""
    names = Names.of(results)
    return [
        *approximate_search(results, names),
        *_what_dtypes_trade(undisturbed(results), names),
        *_where_the_gpu_pays(results, names),
        *_gpu_memory_limits(results, names),
        *_sparse_or_dense(results, names),
        *_whether_compiling_pays(undisturbed(results), names),
    ]


def _what_dtypes_trade(results: Results, names: Names) -> Iterator[Statement]:
    """Yield one statement with each other dtype's speed and precision against the main one's.

    It compares each dtype's fastest exact cell on one device, in the longest case that has both.
    A case that shows the opposite gets a line too, so that the first is not taken for a rule.
    """
    exact_cells = [cell for cell in timed(results.cells) if not cell.approximate]
    if not has_several_dtypes(exact_cells):
        return
    usual_dtype = main_dtype(exact_cells)
    pairs = []
    for cells in grouped(exact_cells, lambda cell: (cell.case, cell.device)).values():
        by_dtype = grouped(fastest_first(cells), lambda cell: cell.dtype)
        if usual_dtype in by_dtype:
            usual = by_dtype.pop(usual_dtype)[0]
            pairs += [variants.Variant(others[0], usual) for others in by_dtype.values()]
    lines = []
    for group in grouped(pairs, lambda pair: pair.cell.dtype).values():
        longest = max(group, key=lambda pair: seconds(pair.plain))
        lines.append(_describe_dtype(longest.cell, longest.plain, names))
        if contrary := _contrary_pair(longest, group):
            lines.append(_describe_dtype(contrary.cell, contrary.plain, names))
    if lines:
        yield Statement("Other dtypes", "\n".join(lines))


def _contrary_pair(
    shown: variants.Variant, pairs: list[variants.Variant]
) -> variants.Variant | None:
    """Return the pair that most contradicts a sure gain or loss in `shown`, if any does."""
    gap = versus(shown.cell, shown.plain)
    ratios = [versus(pair.cell, pair.plain).ratio for pair in pairs]
    if gap.verdict == "faster" and max(ratios) > 1:
        return pairs[ratios.index(max(ratios))]
    if gap.verdict == "slower" and min(ratios) < 1:
        return pairs[ratios.index(min(ratios))]
    return None


def _describe_dtype(cell: Cell, usual: Cell, names: Names) -> str:
    gap = versus(cell, usual)
    speed = {
        "faster": f"is {times(1 / gap.ratio)} as fast as",
        "slower": f"takes {times(gap.ratio)} as long as",
        "tie": "is as fast as",
        "unsure": "is not clearly faster or slower than",
    }[gap.verdict]
    text = f"{capitalised(names.where([cell]))}, {names.cell_in_dtype(cell)} {speed} "
    text += names.cell_in_dtype(usual)
    if cell.dtype in DIGITS and usual.dtype in DIGITS:
        text += f", and keeps {DIGITS[cell.dtype]} digits instead of {DIGITS[usual.dtype]}"
    return f"{text}."


def _series_heading(cell: Cell, names: Names) -> str:
    """Name a cell's workload, with its dtype if the run has several, and its parameters."""
    workload = with_dtype(cell.workload, cell, names.several_dtypes)
    return join_nonempty(" ", [workload, parameters_text(cell)])


def _where_the_gpu_pays(results: Results, names: Names) -> Iterator[Statement]:
    """Yield a statement for each series of sizes that says from which size a GPU wins."""

    def crossover_points(curve: Crossover) -> str:
        return (
            f"the GPU wins {curve.where('data already there')}. "
            f"Counting the copies to and from it, it wins {curve.where('with copies')}. "
            f"In a script that makes one call, it wins {curve.where('one-off script')}."
        )

    by_heading = grouped(curves(results), lambda curve: _series_heading(curve.pairs[0].gpu, names))
    for heading, series_curves in by_heading.items():
        sentences = []
        for points, group in grouped(series_curves, crossover_points).items():
            who = listed(curve.name(names.cell) for curve in group)
            sentences.append(f"For {who}, {points}")
        yield Statement(f"Where the GPU pays, {heading}", "\n".join(sentences))


def _gpu_memory_limits(results: Results, names: Names) -> Iterator[Statement]:
    """Yield a warning for each series of sizes in which a GPU ran out of memory."""
    by_heading = grouped(capacities(results), lambda limit: _series_heading(limit.too_big, names))
    for heading, limits in by_heading.items():
        sentences = [_describe_capacity(limit, names) for limit in limits]
        yield Statement(f"GPU memory, {heading}", "\n".join(sentences), "warn")


def _describe_capacity(limit: Capacity, names: Names) -> str:
    ran_out = f"{names.cell(limit.too_big)} ran out of memory at {shape_name(limit.too_big)}"
    if not limit.largest_fitted:
        return f"{ran_out}, and no size fitted."
    return f"{ran_out}. The largest size that fitted was {shape_name(limit.largest_fitted)}."


def _sparse_or_dense(results: Results, names: Names) -> Iterator[Statement]:
    """Yield one statement that says, for each shape, at which densities sparse beats dense."""

    def shape(series: list[variants.Variant]) -> str:
        cell = series[0].cell  # a series pairs sparse with dense at each density of one shape
        return with_dtype(f"at {shape_name(cell)}", cell, names.several_dtypes)

    sentences = []
    for subject, all_series in grouped(variants.sparse_series(results), shape).items():
        for verdict, group in grouped(all_series, variants.where_sparse_wins).items():
            who = listed(names.cell(series[0].cell) for series in group)
            sentences.append(f"With {who} {subject}, {verdict}.")
    if sentences:
        yield Statement("Sparse or dense", "\n".join(sentences))


def _whether_compiling_pays(results: Results, names: Names) -> Iterator[Statement]:
    """Yield one statement on the compiled cells, if any has an eager cell to compare with."""
    compiled = variants.compiled(results)
    if not compiled:
        return
    faster = [variant for variant in compiled if variant.gap.verdict == "faster"]
    unsure = sum(1 for variant in compiled if variant.gap.verdict == "unsure")
    if faster:
        best = max(faster, key=lambda variant: variant.gain.ratio)
        text = (
            f"{capitalised(names.where([best.cell], dtype=True))}, {names.cell(best.cell)} is "
            f"{times(best.gain.ratio)} as fast as without compiling"
        )
        calls = variants.calls_to_repay_compiling(best)
        text += f", which pays off after {about(calls, 'call')}." if calls else "."
        if len(compiled) > 1:
            text = f"It helps in {len(faster)} of {len(compiled)} tries. {text}"
    elif unsure == len(compiled):
        text = "This run could not tell whether it helps."
    elif unsure:
        text = f"It does not help in {len(compiled) - unsure} of {len(compiled)} tries."
        text += " In the rest, this run could not tell."
    else:
        text = "It made nothing faster."
    yield Statement("Compiling", text)
