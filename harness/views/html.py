"""The report: one file that opens with no network."""

from collections.abc import Sequence
from importlib.resources import files

from harness.analysis.across import run_names
from harness.analysis.answer import decision, in_detail
from harness.model.results import Results
from harness.views.charts import breakeven, costs, history, speed
from harness.views.charts.plot import Gallery
from harness.views.page import template
from harness.views.palette import Palette, palette
from harness.views.picture import picture
from harness.views.sections import sections, title
from harness.views.several import opening
from harness.views.terms import Glossary, computed


def render(results: Sequence[Results]) -> str:
    colours, names = palette(results), run_names(results)
    first = opening(results) if len(results) > 1 else None
    galleries = {n: _galleries(results[n], colours) for n in (first.in_full if first else [0])}
    lines = first.histories.items() if first else ()
    histories = {name: [g] for name, line in lines if (g := history.over_time(line, colours)).sets}
    charted = histories or any(any(charts.values()) for charts in galleries.values())
    plotly = files("plotly") / "package_data" / "plotly.min.js"
    return template("report.html").render(
        title=first.title if first else title(results[0]),
        opening=first,
        histories=histories,
        runs=[(names[place], results[place], charts) for place, charts in galleries.items()],
        decision=decision,
        picture=picture,
        in_detail=in_detail,
        computed=computed,
        sections=sections,
        glossary=Glossary(),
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
