"""Saying why cells are slow: what `--explain` found, or without it, what is known to be likely."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.analysis.grouping import grouped, timed
from harness.analysis.naming import Names, contender_namer
from harness.analysis.wording import Statement, listed, span, times
from harness.model.explanation import Explanation, Trial
from harness.model.results import Cell, Results, Versus, seconds
from harness.model.units import counted, duration, figure, size
from harness.stats.verdicts import too_busy, versus

WHY = "Why it is slow"
"""The title of the report's section."""
LEVEL = 1.1  # two times within this factor of each other are called level
LARGE_GAP = 1.5
MOST_CONCLUSIONS = 3  # on the first screen
LEAST_SHOWN_SHARE = 0.05
# In a smaller product the fixed cost of a call, and not its kernel, makes the gap.
LEAST_KERNEL_OPERATIONS = 1e7


@dataclass(frozen=True)
class Explained:
    """An explanation, with the cells that it speaks of and their names."""

    explanation: Explanation
    cell: Cell
    name: str
    fastest_name: str | None
    where: str
    """Its case, as in "for the 256 × 256 product"."""

    @property
    def best(self) -> Trial | None:
        """The remedy that helped most, if any helped."""
        helpful = [trial for trial in self.explanation.trials if trial.helps]
        return max(helpful, key=gain, default=None)


def gain(trial: Trial) -> float:
    """Return how many times as fast a confirmed remedy made its cell."""
    assert trial.confirmed
    return 1 / trial.confirmed.ratio


def explained(results: Results) -> list[Explained]:
    cells = {cell.id: cell for cell in results.cells}
    names = Names(timed(results.cells))
    name = names.cell_in_dtype
    found = []
    for explanation in results.explanations:
        cell = cells[explanation.cell]
        fastest_name = name(cells[explanation.fastest]) if explanation.fastest else None
        found.append(Explained(explanation, cell, name(cell), fastest_name, names.where([cell])))
    return found


def with_same_answer(results: Results) -> list[list[Explained]]:
    """Group the cases in which one contender has one cause and one remedy, slowest call first."""

    def answer(item: Explained) -> tuple[str, str | None, str | None]:
        causes = item.explanation.causes
        return item.name, causes[0].kind if causes else None, item.best.name if item.best else None

    slowest_first = sorted(explained(results), key=lambda item: -seconds(item.cell))
    return list(grouped(slowest_first, answer).values())


def conclusions(results: Results) -> Iterator[Statement]:
    """Yield the main things that `--explain` concluded, those with a remedy first."""
    groups = sorted(with_same_answer(results), key=lambda group: group[0].best is None)
    yield from map(conclusion, groups[:MOST_CONCLUSIONS])
    if rest := sum(len(group) for group in groups[MOST_CONCLUSIONS:]):
        text = f"The report's section “{WHY}” covers {counted(rest, 'more slow result')}."
        yield Statement("Also explained", text, "quiet")
    if results.settings.explain and results.complete and not results.explanations:
        if any(too_busy(cells) for cells in results.by_case().values()):
            yield Statement(WHY, "The machine was too busy to tell what is slow.", "warn")
        elif timed(results.cells):
            text = "Nothing is far behind the fastest. To profile one contender, run it alone."
            yield Statement(WHY, text)


def conclusion(group: list[Explained]) -> Statement:
    """Return the cause and the remedy of a group's first cell, and name the others."""
    first, *others = group
    sentences = [*_cause_sentences(first), _remedy_sentence(first)]
    if len(others) > 1:
        where = f"in {len(others)} other cases"
    else:
        where = others[0].where if others else ""
    if others and first.best:
        gains = span([gain(item.best) for item in others if item.best])
        sentences.append(f"The same change makes it {gains} as fast {where}.")
    elif others and first.explanation.causes:
        sentences.append(f"The cause is the same {where}.")
    elif others:
        sentences.append(f"No cause was found {where} either.")
    if first.best:
        sentences.append("To apply it:")
    text = " ".join(sentence for sentence in sentences if sentence)
    paste = first.best.paste if first.best else ""
    return Statement(f"{first.name}, {first.where}", text, see=WHY, code=paste)


def _cause_sentences(item: Explained) -> list[str]:
    causes = item.explanation.causes
    if not causes:
        if suspicions := dict.fromkeys(trial.suspicion for trial in item.explanation.trials):
            first_guess, *other_guesses = suspicions
            return [
                "No cause was proved.",
                f"One guess was that {first_guess}.",
                *(f"Another was that {guess}." for guess in other_guesses),
            ]
        if item.fastest_name:
            return [f"It is slower than {item.fastest_name}, and no cause was found."]
        return ["Nothing was found that slows it."]
    first, *others = causes
    return [
        f"It is slow here because {first.because}.",
        *(f"Also, {cause.because}." for cause in others),
    ]


def _remedy_sentence(item: Explained) -> str:
    best, trials = item.best, item.explanation.trials
    if not best:
        if unsure := [trial for trial in trials if trial.is_unsure_gain]:
            looks = f"it looks {times(gain(unsure[0]))} as fast"
            return f"With {unsure[0].name} {looks}, but that is unsure."
        if trials:
            return (
                "The one remedy tried did not help."
                if len(trials) == 1
                else f"None of the {len(trials)} remedies tried helped."
            )
        return "No setting is known that would help." if item.explanation.causes else ""
    text = f"With {best.name} it is {times(gain(best))} as fast"
    if best.versus_fastest and item.fastest_name:
        text += _against_fastest(best.versus_fastest, item.fastest_name)
    return f"{text}." if best.checked else f"{text}. Its answer could not be checked."


def _against_fastest(gap: Versus, fastest: str) -> str:
    """Return the end of a sentence on how a remedied cell stands, claiming only what is sure."""
    if gap.low >= 1 / LEVEL and gap.high <= LEVEL:
        return f", and level with {fastest}"
    if gap.verdict == "slower":
        return f", but still takes {times(gap.ratio)} as long as {fastest}"
    if gap.verdict == "faster":
        return f", and {times(1 / gap.ratio)} as fast as {fastest}"
    return f", and no longer clearly slower than {fastest}"


def trial_outcome(trial: Trial) -> str:
    """Say in a few words what came of a remedy."""
    if trial.status == "mismatch":
        return "it changed the answer"
    if trial.status != "ok":
        return f"it did not run: {trial.reason}"
    if trial.helps:
        return f"{times(gain(trial))} as fast"
    if trial.confirmed and trial.is_unsure_gain:
        return f"unsure ({trial.confirmed.doubt})"
    if trial.confirmed:
        return f"no clear gain in new rounds ({times(gain(trial))} as fast)"
    if trial.first_ratio:
        return f"{times(1 / trial.first_ratio)} as fast in a quick try, which was not followed up"
    return "it was not timed"


def libraries_text(explanation: Explanation) -> str:
    """Name the libraries that did the work. Return "" if none was seen."""
    texts = []
    for library in explanation.libraries:
        facts = [f"{library.instructions} kernels"] if library.instructions else []
        if library.threads:
            # A library that reports no kernels has told only how it is set up, and not what it
            # used.
            threads = counted(library.threads, "thread")
            facts.append(threads if library.kernels else f"set up for {threads}")
        kernels = f": {', '.join(library.kernels)}" if library.kernels else ""
        texts.append(f"{library.name} {library.version}{kernels} ({', '.join(facts)})")
    return "; ".join(texts)


def shares_of_time(explanation: Explanation) -> dict[str, float]:
    """Return the shares that matter from the largest, with what they leave for the work itself."""
    shares = {k: share for k, share in explanation.shares.items() if share >= LEAST_SHOWN_SHARE}
    rest = 1 - sum(shares.values())
    if rest >= LEAST_SHOWN_SHARE:
        shares["computing and other work"] = rest
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def time_text(item: Explained, cores: int) -> str:
    """Say where a call's time goes, and how many cores it uses, of the machine's `cores`."""
    shares = shares_of_time(item.explanation)
    text = ", ".join(f"{share:.0%} {what}" for what, share in shares.items())
    busy = item.cell.cores_busy
    if item.cell.device == "cpu" and busy is not None:
        threads = counted(item.cell.threads, "thread")
        return f"{text}. Given {threads}, it uses {min(busy, cores):.1f} cores on average"
    return text


def limit_text(item: Explained) -> str:
    """Say how far a cell is from the machine's limit, and which limit that is."""
    limit, call_s = item.explanation.limit, seconds(item.cell)
    if not limit:
        return ""
    memory = f"At this machine's best memory speed, {size(limit.peak_bytes_s)}/s, moving its "
    memory += f"{size(limit.bytes)} once"
    if limit.operations is None:
        uncounted = "The harness cannot count its arithmetic"
        return f"{memory} would take {duration(limit.memory_s)}. {uncounted}"
    if limit.arithmetic_s >= limit.memory_s:
        rate = figure(limit.peak_flops / 1e9)
        bound = f"At this machine's best arithmetic speed, {rate} GFLOP/s, a call"
    else:
        bound = memory
    least_s = max(limit.arithmetic_s, limit.memory_s)
    if 1 / LEVEL <= call_s / least_s <= LEVEL:
        return f"{bound} would take {duration(least_s)}. It is at that limit"
    if call_s < least_s:
        how = "so its data stay in a cache, or it skips some of the textbook's work"
        return f"{bound} would take {duration(least_s)}. It beats that, {how}"
    return f"{bound} would take {duration(least_s)}. It takes {times(call_s / least_s)} as long"


def known_slowness(results: Results) -> Iterator[Statement]:
    """Yield one statement if a slowness that an adapter knows of may be behind a large gap."""
    if results.settings.explain:
        return
    known = {each.label: each.known_slowness for each in results.contenders if each.known_slowness}
    behind = [
        cell
        for cells in results.by_case().values()
        if not too_busy(cells)
        for cell in _far_behind_in_products(cells)
        if cell.contender in known
    ]
    for slowness, cells in grouped(behind, lambda cell: known[cell.contender]).items():
        labels = list(dict.fromkeys(map(contender_namer(results.cells), cells)))
        uses = "uses" if len(labels) == 1 else "use"
        text = (
            f"{listed(labels)} {uses} {slowness}. To test whether that is the cause, and find a "
            "cure, run:"
        )
        yield Statement("A likely cause", text, code=f"{results.command} --explain")


def _far_behind_in_products(cells: list[Cell]) -> Iterator[Cell]:
    """Yield those of a case's CPU cells that are surely far behind in a large dense product."""
    products = [
        cell
        for cell in timed(cells)
        if cell.device == "cpu"
        and cell.dtype in ("float32", "float64")
        and (cell.operations or 0) >= LEAST_KERNEL_OPERATIONS
        and "density" not in cell.params
        and not cell.approximate
    ]
    for rivals in grouped(products, lambda cell: (cell.dtype, cell.threads)).values():
        fastest = min(rivals, key=seconds)
        for cell in rivals:
            gap = None if cell is fastest else versus(cell, fastest)
            if gap and gap.verdict == "slower" and gap.ratio >= LARGE_GAP:
                yield cell
