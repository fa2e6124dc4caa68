"""The report: one file that opens with no network."""

from collections.abc import Sequence
from importlib.resources import files

from harness.analysis.across import run_names
from harness.analysis.answer import answer
from harness.model.results import Results
from harness.views.charts import breakeven, costs, speed
from harness.views.charts.plot import Gallery
from harness.views.page import template
from harness.views.palette import Palette, palette
from harness.views.sections import sections
from harness.views.several import opening


def render(results: Sequence[Results]) -> str:
    colours = palette(results)
    first, names = opening(results) if len(results) > 1 else None, run_names(results)
    galleries = {n: _galleries(results[n], colours) for n in (first.in_full if first else [0])}
    charted = any(any(charts.values()) for charts in galleries.values())
    runs = [{"name": names[n], "results": results[n], "galleries": galleries[n]} for n in galleries]
    plotly = files("plotly") / "package_data" / "plotly.min.js"
    return template("report.html").render(
        runs=runs,
        answer=answer,
        sections=sections,
        opening=first,
        colours=colours,
        plotly=plotly.read_text(encoding="utf-8") if charted else None,
    )


def _galleries(run: Results, colours: Palette) -> dict[str, list[Gallery]]:
    """The charts of each section, by its title."""
    makers = {
        "CPU or GPU": [breakeven.crossover],
        "Pitfalls": [breakeven.ladder],
        "Speed": [speed.against_size, speed.recall_against_time, speed.samples],
        "Where the time goes": [costs.phases],
        "Agreement": [costs.accuracy],
    }
    return {
        title: [gallery for make in each if (gallery := make(run, colours)).sets]
        for title, each in makers.items()
    }
