"""The report's outline, which HTML and Markdown both follow."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.analysis.concerns import GAPS
from harness.analysis.grouping import grouped
from harness.analysis.ladder import ladders
from harness.analysis.naming import owner
from harness.analysis.wording import listed
from harness.model.results import Results
from harness.views.table import Table, filled
from harness.views.tables import (
    accuracy,
    audit,
    breakeven,
    costs,
    pitfalls,
    setup,
    speed,
    training,
)


@dataclass(frozen=True)
class Listing:
    title: str
    code: str
    contender: str | None = None


@dataclass(frozen=True)
class Section:
    title: str
    tables: list[Table]
    listings: list[Listing] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        """Its own, without the entries of its tables."""
        return [text for each in self.tables for text in (each.title, each.note, *each.columns)]


def title(results: Results) -> str:
    questions = {
        "compare": "Which framework to use, and whether they agree",
        "audit": "Can the frameworks' own functions be trusted?",
    }
    return ": ".join(filter(None, [results.settings.name, questions[results.kind]]))


def sections(results: Results) -> list[Section]:
    """Those that have something to say."""
    run = results
    code = "Safe recipes" if run.kind == "audit" else "Code"
    outline = [
        Section("What to use", [training.at_their_best(run), speed.choices(run)]),
        Section("Findings", audit.findings(run)),
        Section("CPU or GPU", [breakeven.crossover(run), breakeven.each_size(run)]),
        Section("Pitfalls", [pitfalls.ladder(run), pitfalls.samples(run)], list(_slow_code(run))),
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
        Section(GAPS, [speed.not_timed(run), setup.warnings(run)]),
        Section(code, [], list(_code(run))),
        Section("Set-up", [setup.machine(run), setup.contenders(run), setup.inputs(run)]),
    ]
    kept = (Section(each.title, filled(each.tables), each.listings) for each in outline)
    return [section for section in kept if section.tables or section.listings]


def main_tables(results: Results) -> list[Table]:
    """The few that a terminal or a notebook has room for."""
    times = speed.timings(results, shares=False)
    makers = costs.latency, costs.dtypes, costs.thread_scaling, costs.compiling
    last = pitfalls.ladder, training.at_their_best
    return filled([*audit.findings(results), times, *(make(results) for make in (*makers, *last))])


def _code(results: Results) -> Iterator[Listing]:
    recorded = [workload for contender in results.contenders for workload in contender.code]
    for workload in dict.fromkeys([cell.workload for cell in results.cells] or recorded):
        for contender in results.contenders:
            if workload in contender.code:
                title = f"{workload} in {contender.label}"
                yield Listing(title, contender.code[workload], contender.label)
    yield from (Listing(title, text) for title, text in results.sources.items())


def _slow_code(results: Results) -> Iterator[Listing]:
    rungs = ladders(results)
    slow = (each for ladder in rungs for each in ladder.pitfalls)
    for (name, code), alike in grouped(slow, lambda each: (each.name, each.code)).items():
        yield Listing(f"{name}, in {listed(map(owner, alike))}", code, alike[0].contender)
    fast = {(cell.contender, cell.workload) for ladder in rungs for cell in ladder.vectorised}
    for contender in results.contenders:
        for workload, code in contender.code.items():
            if (contender.label, workload) in fast:
                yield Listing(f"vectorised, in {contender.label}", code, contender.label)
