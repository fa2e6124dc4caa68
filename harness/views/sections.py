"""The outline of one run's report, which the HTML and the Markdown both follow."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from harness.analysis.causes import WHY, with_same_answer
from harness.analysis.concerns import GAPS as GAPS_AND_WARNINGS_TITLE
from harness.analysis.grouping import grouped
from harness.analysis.ladder import ladders
from harness.analysis.naming import contender_name, namer
from harness.analysis.wording import listed
from harness.model.results import Pitfall, Results
from harness.views.first_screen import kind_of
from harness.views.table import Table, non_empty
from harness.views.tables import (
    accuracy,
    audit,
    breakeven,
    causes,
    costs,
    pitfalls,
    serving,
    setup,
    speed,
    training,
)


@dataclass(frozen=True)
class Listing:
    """A piece of Python source that the report shows."""

    title: str
    code: str
    contender: str | None = None
    """The label of the contender whose colour marks the title, or None for no mark."""


@dataclass(frozen=True)
class Section:
    """A titled part of a report, with its tables first and its listings after them."""

    title: str
    tables: list[Table]
    listings: list[Listing] = field(default_factory=list)

    @property
    def captions(self) -> list[str]:
        """Return the tables' titles, notes and column names, to be searched for glossary terms."""
        texts = []
        for table in self.tables:
            texts += [table.title, table.note, *table.columns]
        return texts


def report_title(results: Results) -> str:
    """Return the question that the run answers, after the run's name if it has one."""
    question = kind_of(results).question
    if results.settings.name:
        return f"{results.settings.name}: {question}"
    return question


def sections(results: Results, without: Table | None = None) -> list[Section]:
    """Return the report's sections in order, leaving out empty tables and empty sections.

    `without` is the table that the first screen has shown already.
    """
    kept = []
    for section in _all_sections(results):
        tables = [table for table in non_empty(section.tables) if table != without]
        if tables or section.listings:
            kept.append(replace(section, tables=tables))
    return kept


def _all_sections(run: Results) -> list[Section]:
    code_title = "Safe recipes" if run.kind == "audit" else "Code"
    return [
        Section("Case by case", [training.fastest_modes(run), speed.choices(run)]),
        Section(
            "Serving", [serving.costs(run), serving.what_ran(run)], list(_serving_listings(run))
        ),
        Section(WHY, causes.all_tables(run), list(_remedy_listings(run))),
        Section("Findings", audit.findings(run)),
        Section("CPU or GPU", [breakeven.crossover(run), breakeven.speed_up_by_size(run)]),
        Section(
            "Pitfalls", [pitfalls.ladder(run), pitfalls.samples(run)], list(_pitfall_listings(run))
        ),
        Section("Speed", [speed.timings(run), costs.latency(run), breakeven.sparsity(run)]),
        Section(
            "Dtypes, threads and compiling",
            [costs.dtypes(run), costs.thread_scaling(run), costs.compiling(run)],
        ),
        Section(
            "Where the time goes", [costs.phases(run), costs.resources(run), costs.clocks(run)]
        ),
        Section(
            "Agreement", [accuracy.errors(run), accuracy.distances(run), accuracy.methods(run)]
        ),
        Section(GAPS_AND_WARNINGS_TITLE, [speed.not_timed(run), setup.warnings(run)]),
        Section(code_title, [], list(_code_listings(run))),
        Section("Set-up", [setup.machine(run), setup.contenders(run), setup.inputs(run)]),
    ]


def main_tables(results: Results, without: Table) -> list[Table]:
    """Return the few tables that a terminal or a notebook has room for, less the empty ones.

    `without` is the table that the first screen has shown already.
    """
    tables = [
        *audit.findings(results),
        speed.timings(results, share_of_best=False),
        serving.costs(results),
        costs.latency(results),
        costs.dtypes(results),
        costs.thread_scaling(results),
        costs.compiling(results),
        pitfalls.ladder(results),
        training.fastest_modes(results),
    ]
    return [table for table in non_empty(tables) if table != without]


def _serving_listings(results: Results) -> Iterator[Listing]:
    """Yield the lines that make and run each variant of a model, once for all batch sizes."""
    cell_name = namer(results.cells)
    listings = {}
    for cell in results.cells:
        if cell.serving and cell.serving.lines:
            code = "\n".join([*cell.serving.making, *cell.serving.lines])
            listings[cell_name(cell)] = Listing(f"To run {cell_name(cell)}", code, cell.contender)
    yield from listings.values()


def _remedy_listings(results: Results) -> Iterator[Listing]:
    """Yield the lines to paste, once for each contender and remedy that helped it."""
    for first, *_ in with_same_answer(results):
        if first.best:
            title = f"To paste, for {first.name}: {first.best.name}"
            yield Listing(title, first.best.paste, first.cell.contender)


def _code_listings(results: Results) -> Iterator[Listing]:
    """Yield each contender's code for each workload, and then the user's workload files."""
    workloads = [cell.workload for cell in results.cells]
    if not workloads:  # an audit has no cells, so show all the code that it recorded
        for contender in results.contenders:
            workloads += contender.code.keys()

    for workload in dict.fromkeys(workloads):
        for contender in results.contenders:
            if workload in contender.code:
                title = f"{workload} in {contender.label}"
                yield Listing(title, contender.code[workload], contender.label)
    for file_name, source in results.sources.items():
        yield Listing(file_name, source)


def _pitfall_listings(results: Results) -> Iterator[Listing]:
    """Yield the code of each pitfall once, and then the vectorised code that it is compared with.

    A pitfall is a slow way to write a computation, as a loop over pairs of rows. A ladder holds the
    pitfalls and the ordinary, vectorised measurements of one computation at one size and dtype.
    """
    slow_ways: list[Pitfall] = []
    vectorised: set[tuple[str, str]] = set()  # pairs of a contender's label and a workload
    for ladder in ladders(results):
        slow_ways += ladder.pitfalls
        vectorised.update((cell.contender, cell.workload) for cell in ladder.vectorised)

    by_code = grouped(slow_ways, lambda pitfall: (pitfall.name, pitfall.code))
    for (name, code), same_code in by_code.items():
        contenders = listed(contender_name(pitfall) for pitfall in same_code)
        yield Listing(f"{name}, in {contenders}", code, same_code[0].contender)
    for contender in results.contenders:
        for workload, code in contender.code.items():
            if (contender.label, workload) in vectorised:
                yield Listing(f"vectorised, in {contender.label}", code, contender.label)
