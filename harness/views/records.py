"""A run as flat rows of raw figures, for CSV and data frames.

A *cell* is one computation run one way by one framework or function. A *finding* is a framework's
answer to one of an audit's questions, whose true answers are known.
"""

from pydantic import BaseModel

from harness.model.results import (
    Agreement,
    Cell,
    Clocks,
    Latency,
    Phases,
    Pitfall,
    Results,
    Versus,
)

FlatRow = dict[str, object]
"""One row's values, by the name of their column."""

# The fields of a Cell that hold another model, each of whose own fields becomes a column.
_NESTED_MODELS: dict[str, type[BaseModel]] = {
    "versus": Versus,
    "agreement": Agreement,
    "phases": Phases,
    "latency": Latency,
    "clocks": Clocks,
}
# The fields, of a Cell or of a nested model, that are not copied into a column of their name.
_EXCLUDED_FIELDS = {
    *_NESTED_MODELS,
    "contender_name",
    "case_name",
    "samples_s",
    "rounds",
    "processes",
    "subject",
    "kept_memory_versus",
    "end_to_end_samples_s",
    "checks",
    "measured",
    "operations",
    "notes",
    "sketches",
    "serving",
}


def flat_rows(results: Results) -> list[FlatRow]:
    """Return a row for each cell, each audit finding and each pitfall (a slow way to compute).

    A pitfall's time is not measured in full, so it is under `projected_s`, never `median_s`.
    """
    rows = [_cell_row(cell) for cell in results.cells]
    rows += [finding.model_dump() for finding in results.findings]
    rows += [_pitfall_row(pitfall) for pitfall in results.ways]
    return rows


def _cell_row(cell: Cell) -> FlatRow:
    """Flatten a cell. The columns of a nested model that the cell lacks hold None."""
    row: FlatRow = cell.model_dump(exclude=_EXCLUDED_FIELDS)
    row["shape"] = "x".join(map(str, cell.shape))
    row["params"] = ",".join(f"{key}={value}" for key, value in cell.params.items())
    row["warnings"] = "; ".join(cell.warnings)
    row["samples"] = len(cell.samples_s)
    for field, model in _NESTED_MODELS.items():
        nested = getattr(cell, field)
        for column in model.model_fields:
            if column not in _EXCLUDED_FIELDS:
                row[column] = None if nested is None else getattr(nested, column)
    if cell.serving:  # only a run of models has these columns
        row |= cell.serving.model_dump(exclude={"dtypes", "versions", "making", "lines"})
        row["computed_in"] = ",".join(cell.serving.dtypes)
    if cell.agreement:
        for measure, value in cell.agreement.measured.items():
            row[measure.replace(" ", "_")] = value
    return row


def _pitfall_row(pitfall: Pitfall) -> FlatRow:
    return {"way": pitfall.name, **pitfall.model_dump(exclude={"name", "code"})}
