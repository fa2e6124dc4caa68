"""A run in a notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.analysis.answer import answer
from harness.analysis.concerns import reasons
from harness.results import Results
from harness.views.page import template
from harness.views.records import records, way_records
from harness.views.sections import main_tables

if TYPE_CHECKING:
    import pandas as pd


def to_dataframe(results: Results) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame([*records(results), *way_records(results)])


def notebook_table(results: Results) -> str:
    return template("notebook.html").render(
        answer=[*answer(results), *reasons(results)], tables=main_tables(results)
    )
