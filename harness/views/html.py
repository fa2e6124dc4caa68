"""The HTML report: one file that opens with no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from harness.analysis.across import run_names
from harness.analysis.causes import WHY
from harness.analysis.standings import as_shown
from harness.model.results import Results
from harness.views.bars import Bar, bars
from harness.views.charts import breakeven, causes, costs, history, pitfalls, speed
from harness.views.charts.plot import Gallery
from harness.views.descriptions import describe_workloads
from harness.views.first_screen import FirstScreen, first_screen, kind_of
from harness.views.glossary import Glossary
from harness.views.opening import Opening, opening
from harness.views.page import template
from harness.views.palette import Palette, palette
from harness.views.picture import Picture, picture
from harness.views.sections import report_title, sections

GalleriesBySection = dict[str, list[Gallery]]
"""The charts to show in each section, by its title. A section without charts has no key."""


@dataclass(frozen=True)
class _RunReport:
    """A run that the page shows in full."""

    name: str
    results: Results
    screen: FirstScreen
    chart: Gallery | None
    """The first screen's picture, if the kind of run has one of its own."""
    bars: dict[str, list[Bar]]
    """Its picture otherwise, if only one case was timed."""
    dots: Picture | None
    """Its picture in any other run."""
    galleries: GalleriesBySection


def render(results: Sequence[Results]) -> str:
    """Return the whole page, for one run or for several."""
    results = [as_shown(run) for run in results]
    colours = palette(results)
    if len(results) > 1:
        report_opening = opening(results)
        title = report_opening.title
        history_galleries = _history_galleries(report_opening, colours)
        shown_indexes = report_opening.full_report_indexes
    else:
        report_opening = None
        title = report_title(results[0])
        history_galleries = {}
        shown_indexes = [0]

    names = run_names(results)
    run_reports = [_run_report(names[index], results[index], colours) for index in shown_indexes]

    # plotly.js takes up megabytes, so a page without charts goes without it.
    has_charts = bool(history_galleries) or any(
        each.galleries or each.chart for each in run_reports
    )
    return template("report.html").render(
        title=title,
        opening=report_opening,
        histories=history_galleries,
        runs=run_reports,
        glossary=Glossary(),
        colours=colours,
        plotly=_read_plotly_js() if has_charts else None,
        # The template calls these functions on each run.
        describe_workloads=describe_workloads,
        sections=sections,
    )


def _run_report(name: str, run: Results, colours: Palette) -> _RunReport:
    draw_chart = kind_of(run).chart
    chart = draw_chart(run, colours) if draw_chart else None
    bars_by_case = bars(run, colours)
    one_case = len(bars_by_case) == 1
    return _RunReport(
        name,
        run,
        first_screen(run),
        chart,
        bars=bars_by_case if one_case and not chart else {},
        dots=None if one_case or chart else picture(run, colours),
        galleries=_run_galleries(run, colours, without=chart),
    )


def _history_galleries(report_opening: Opening, colours: Palette) -> GalleriesBySection:
    galleries = {}
    for section_title, machine_history in report_opening.histories.items():
        gallery = history.cells_over_time(machine_history, colours)
        if gallery.sets:
            galleries[section_title] = [gallery]
    return galleries


def _run_galleries(run: Results, colours: Palette, without: Gallery | None) -> GalleriesBySection:
    """Return the sections' charts, less `without`, which the first screen has shown already."""
    # The keys must match the titles in `sections`.
    builders_by_section = {
        WHY: [causes.profiles, causes.roofline],
        "CPU or GPU": [breakeven.crossover],
        "Pitfalls": [pitfalls.ladder],
        "Speed": [speed.speed_by_size, speed.recall_by_time, speed.samples],
        "Where the time goes": [costs.phases_and_memory],
        "Agreement": [costs.error_by_time],
    }
    galleries: GalleriesBySection = {}
    for section_title, builders in builders_by_section.items():
        for build in builders:
            gallery = build(run, colours)
            if gallery.sets and gallery != without:
                galleries.setdefault(section_title, []).append(gallery)
    return galleries


def _read_plotly_js() -> str:
    """Return the copy of plotly.js that comes with the installed Plotly package."""
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
