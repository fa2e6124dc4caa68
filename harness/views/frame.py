"""A run in a script or a notebook."""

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
    text = StringIO()
    show(runs, Console(file=text, force_terminal=False, force_jupyter=False))
    return text.getvalue()


def notebook_table(results: Results) -> str:
    return template("notebook.html").render(
        answer=[*answer(results), *reasons(results, failures=False)],
        tables=main_tables(results),
        charts=bars(results),
    )
