"""How results display themselves in Python: as text for `print`, and as HTML in a notebook."""

import sys
from io import StringIO

from rich.console import Console

from harness.analysis.concerns import reasons
from harness.analysis.standings import as_shown
from harness.model.results import Results
from harness.views.bars import bars
from harness.views.first_screen import first_screen
from harness.views.page import template
from harness.views.screen import show
from harness.views.sections import main_tables

_PLAIN_SIGNS = {"×": "x", "−": "-", "µ": "u", "“": '"', "”": '"'}
_MAX_CHARTS = 8  # one for each case; more would push the table out of sight


def plain_text(*runs: Results) -> str:
    """Return the terminal's summary of one run, or of a cluster's runs, without colour."""
    output = StringIO()
    show(runs, Console(file=output, force_terminal=False, force_jupyter=False))
    return _printable(output.getvalue())


def _printable(text: str) -> str:
    """Replace each character that `print` could not write, as into a pipe on Windows."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    for sign, plain in _PLAIN_SIGNS.items():
        if not sign.encode(encoding, "ignore"):
            text = text.replace(sign, plain)
    return text.encode(encoding, "replace").decode(encoding)


def notebook_html(results: Results) -> str:
    """Return the HTML that a notebook shows for a run: its first screen, and more behind a fold."""
    results = as_shown(results)
    screen = first_screen(results)
    charts = bars(results)
    return template("notebook.html").render(
        screen=screen,
        remarks=[*screen.remarks, *reasons(results, failures=False)],
        charts=charts if len(charts) <= _MAX_CHARTS else {},
        tables=main_tables(results, without=screen.table),
    )
