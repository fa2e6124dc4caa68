"""A run in a script or a notebook."""

from __future__ import annotations

from io import StringIO
from typing import TYPE_CHECKING

from rich.console import Console

from harness.analysis.answer import answer
from harness.analysis.concerns import reasons
from harness.results import Results
from harness.views.page import template
from harness.views.records import records, way_records
from harness.views.sections import main_tables
from harness.views.terminal import show

if TYPE_CHECKING:
    import pandas as pd


def to_dataframe(results: Results) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame([*records(results), *way_records(results)])


def plain_text(results: Results) -> str:
    text = StringIO()
    show(results, Console(file=text, force_terminal=False, force_jupyter=False))
    return text.getvalue()


def notebook_table(results: Results) -> str:
    return template("notebook.html").render(
        answer=[*answer(results), *reasons(results)], tables=main_tables(results)
    )
