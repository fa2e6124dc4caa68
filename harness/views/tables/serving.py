"""The tables of a run of models. `harness.analysis.serving` defines the terms."""

from harness.analysis import serving
from harness.analysis.claims import Choice, advise
from harness.analysis.contests import Contest, contests
from harness.analysis.grouping import finished_cells, grouped
from harness.analysis.naming import Names, namer
from harness.analysis.serving import figure_of, serving_of, time_of
from harness.analysis.wording import Tone
from harness.model.accept import COSINE, LARGEST_DIFFERENCE, TOP1, rounded_down
from harness.model.results import Cell, Results
from harness.model.units import duration, figure, size
from harness.views.table import Entry, Row, Table, make_table, number
from harness.views.tables import entries

MEASURE_TITLES = {COSINE: "cosine", TOP1: "same top answer", LARGEST_DIFFERENCE: "largest error"}
MEASURE_NOTES = {
    COSINE: "Cosine is how alike its output and the original's are, in the worst row. 1 is best.",
    TOP1: "Same top answer is the share of rows whose largest score is where the original's is.",
    LARGEST_DIFFERENCE: "Largest error is the most that any element differs from the original's.",
}


def measure_text(measure: str, value: float) -> str:
    """Write a figure of accuracy, never as better than it was measured."""
    return f"{value:.2g}" if measure == LARGEST_DIFFERENCE else f"{rounded_down(value):.5f}"


def variants(results: Results) -> Table:
    """Tabulate each variant's speed and accuracy by batch size, and mark the one to use."""
    cells = [cell for cell in finished_cells(results) if cell.status != "skipped"]
    names, cell_name = Names.of(results), namer(cells)
    contest_by_case = {contest.cells[0].case: contest for contest in contests(results)}
    measure = serving.main_measure(results)
    rows: list[Row] = []
    for case, case_cells in grouped(cells, lambda cell: cell.case).items():
        contest = contest_by_case.get(case)
        # The ranked ones come first, then those that only have a time, and then the rest.
        order = sorted(case_cells, key=lambda c: (c.status != "ok", time_of(c) or float("inf")))
        for cell in order:
            heading, label = entries.case_heading(cell, names), entries.cell_label(cell, cell_name)
            rows.append([heading, label, *_variant_row(cell, contest, measure, names)])
    baselines = [contest.baseline for contest in contest_by_case.values() if contest.baseline]
    against = f"against {cell_name(baselines[0])}" if baselines else "status"
    columns = ["case", "variant", "time", against, "items/s", MEASURE_TITLES[measure], "advice"]
    return make_table("At a glance", columns, rows, MEASURE_NOTES[measure], grouped=True)


def _variant_row(cell: Cell, contest: Contest | None, measure: str, names: Names) -> Row:
    time_s = time_of(cell)
    tone: Tone = "plain" if cell.status == "ok" else "quiet"
    advice = None
    if contest and cell.status == "ok":
        gap = entries.against_baseline(cell, contest)
        claim = advise(contest)
        if isinstance(claim, Choice) and cell is claim.cell:
            advice = Entry(
                ("stay" if claim.is_baseline else "use") + names.caution(cell), tone="good"
            )
    elif time_s:
        gap = Entry("not accurate enough", tone="warn")
    elif cell.status == "mismatch":
        gap = Entry("wrong answer", tone="bad")
    else:
        gap = entries.status(cell.status)
    return [
        number(time_s, duration, tone),
        gap,
        number(serving_of(cell).batch / time_s if time_s else None, figure, tone),
        number(figure_of(cell, measure), lambda value: measure_text(measure, value)),
        advice,
    ]


def costs(results: Results) -> Table:
    """Tabulate what each timed variant costs beside its steady time."""
    cells = [cell for cell in results.cells if cell.serving and time_of(cell)]
    rows: list[entries.CellRow] = []
    for cell in cells:
        facts = serving_of(cell)
        row: Row = [
            number(cell.latency.p50_s if cell.latency else None, duration),
            number(cell.latency.p99_s if cell.latency else None, duration),
            number(cell.process_bytes, size),
            number(facts.weight_bytes, size),
            number(facts.export_s, duration),
            number(cell.phases.compile_s if cell.phases else None, duration),
            number(facts.load_s, duration),
        ]
        rows.append((cell, row))
    columns = ["p50", "p99", "memory", "size", "export", "compile", "load"]
    note = (
        "Half of the single calls took under p50, and 99% under p99, which needs 100 calls. Memory "
        "is the whole process's. Size is that of the file, or else of the loaded weights."
    )
    return entries.cell_table(
        "Latency, memory and set-up", namer(results.cells), columns, rows, note
    )


def what_ran(results: Results) -> Table:
    """Tabulate the dtypes and versions that really ran, and the examples that were judged."""
    rows: list[entries.CellRow] = []
    for cell in results.cells:
        if cell.serving and cell.serving.examples:
            facts = cell.serving
            versions = ", ".join(f"{name} {version}" for name, version in facts.versions.items())
            examples = number(facts.examples, "{:,}".format)
            rows.append((cell, [", ".join(facts.dtypes), versions, examples, facts.file]))
    columns = ["computed in", "versions", "examples judged", "kept file"]
    return entries.cell_table("What really ran", namer(results.cells), columns, rows)
