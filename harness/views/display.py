"""How results display themselves in Python: as text for `print`, and as HTML in a notebook."""

from io import StringIO

from rich.console import Console

from harness.analysis.answer import answer
from harness.analysis.concerns import reasons
from harness.model.results import Results
from harness.views.bars import bars
from harness.views.page import template
from harness.views.screen import show
from harness.views.sections import main_tables


def plain_text(*runs: Results) -> str:
    """Return the terminal's summary of one run, or of a cluster's runs, without colour."""
    output = StringIO()
    show(runs, Console(file=output, force_terminal=False, force_jupyter=False))
    return output.getvalue()


def notebook_html(results: Results) -> str:
    """Return the HTML that a notebook shows for a run: statements, bar charts and main tables."""
    return template("notebook.html").render(
        answer=[*answer(results), *reasons(results, failures=False)],
        tables=main_tables(results),
        charts=bars(results),
    )
