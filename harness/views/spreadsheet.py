"""Runs as CSV."""

import csv
import io
from collections.abc import Sequence

from harness.analysis.across import run_names
from harness.model.results import Results
from harness.views.escapes import visible
from harness.views.records import records

_FORMULA_STARTS = ("=", "+", "-", "@")


def render(runs: Sequence[Results]) -> str:
    rows = [
        {"run": number, "started": run.started.isoformat(), "cpu": run.machine.cpu}
        | row
        | {"run_name": name}
        for number, (run, name) in enumerate(zip(runs, run_names(runs), strict=True), 1)
        for row in records(run)
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(_FORMULA_STARTS) + visible(value)
