"""The report."""

from collections.abc import Sequence
from html import escape

from harness.results import Results
from harness.views.tables import speed


def render(results: Sequence[Results]) -> str:
    rows = (row for run in results for row in speed.timings(run).rows)
    body = "".join(f"<tr>{''.join(f'<td>{escape(e.text)}' for e in row)}" for row in rows)
    return f"<!doctype html><meta charset=utf-8><table>{body}</table>"
