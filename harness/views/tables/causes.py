"""The tables of what `--explain` observed and tried."""

from harness.analysis import causes
from harness.model.results import Results, seconds
from harness.model.units import duration
from harness.views.table import Entry, Row, Table, make_table, number


def all_tables(results: Results) -> list[Table]:
    return [found_causes(results), remedies(results), observations(results), costly_parts(results)]


def _share(share: float) -> Entry:
    return number(share, "{:.0%}".format)


def remedies(results: Results) -> Table:
    rows: list[Row] = []
    for item in causes.explained(results):
        for trial in item.explanation.trials:
            outcome = Entry(causes.trial_outcome(trial), tone="good" if trial.helps else "plain")
            detail = trial.reason if trial.status == "mismatch" else None
            rows.append([item.cell.case, item.name, trial.cause, trial.name, outcome, detail])
    note = (
        "Each remedy's answer was checked first. Short rounds then chose the best for each "
        "suspect, and the gain is from new rounds after that choice."
    )
    return make_table(
        "Remedies", ["case", "cell", "suspect", "with", "outcome", "how"], rows, note, grouped=True
    )


def found_causes(results: Results) -> Table:
    rows: list[Row] = []
    for item in causes.explained(results):
        for cause in item.explanation.causes:
            rows.append([item.cell.case, item.name, cause.because, _share(cause.share)])
    note = "A cause is listed if its share of the time was measured, or if a remedy for it helped."
    columns = ["case", "cell", "it is slow because", "share of its time"]
    return make_table("Causes", columns, rows, note, grouped=True)


def observations(results: Results) -> Table:
    cores = results.machine.physical_cores or results.machine.cores
    rows: list[Row] = []
    for item in causes.explained(results):
        rows.append(
            [
                item.cell.case,
                item.name,
                number(seconds(item.cell), duration),
                causes.libraries_text(item.explanation),
                causes.time_text(item, cores),
                causes.limit_text(item),
                ". ".join(item.explanation.notes),
            ]
        )
    columns = ["case", "cell", "time", "libraries", "where it goes", "the machine's limit", "note"]
    note = "Shares of the time are measured one by one, and may overlap."
    return make_table("What was observed", columns, rows, note, grouped=True)


def costly_parts(results: Results) -> Table:
    rows: list[Row] = []
    for item in causes.explained(results):
        for cost in [*item.explanation.lines, *item.explanation.operations]:
            count = number(cost.count, "{:,.0f}".format)
            rows.append(
                [item.cell.case, item.name, cost.name, cost.text, count, _share(cost.share)]
            )
    columns = ["case", "cell", "line or operation", "source", "runs in a call", "share of the time"]
    note = "Under a profiler, which slows short steps most. A line's time includes what it calls."
    return make_table("Most costly lines and operations", columns, rows, note, grouped=True)
