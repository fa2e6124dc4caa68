"""Writing runs as CSV."""

import csv
import io
from collections.abc import Sequence
from itertools import chain

from harness.analysis.across import run_names
from harness.model.results import Results
from harness.views.escapes import escape_for_file
from harness.views.records import flat_rows

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def render(runs: Sequence[Results]) -> str:
    """Return one CSV table of all the runs' rows, each marked with the run that it is from."""
    rows = []
    for number, (run, name) in enumerate(zip(runs, run_names(runs), strict=True), start=1):
        run_columns = {"run": number, "started": run.started.isoformat(), "cpu": run.machine.cpu}
        for record in flat_rows(run):
            rows.append({**run_columns, **record, "run_name": name})

    # Rows of different kinds have different columns, so take them all, in order of first use.
    columns = list(dict.fromkeys(chain.from_iterable(rows)))
    output = io.StringIO()
    writer = csv.DictWriter(output, columns)
    writer.writeheader()
    for row in rows:
        writer.writerow({column: _escaped(value) for column, value in row.items()})
    return output.getvalue()


def _escaped(value: object) -> object:
    """Make text safe to open in a spreadsheet or to print. Other values are returned unchanged."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(_FORMULA_PREFIXES):
        # A leading apostrophe stops a spreadsheet from running the text as a formula.
        return "'" + escape_for_file(value)
    return escape_for_file(value)
