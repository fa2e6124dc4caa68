from pathlib import Path

import pytest

from harness.model import storage
from harness.model.explanation import Cost, Explanation, Limit
from harness.model.results import Contender
from harness.model.units import duration
from harness.views import html
from tests.views.constructed import cell, everything, finding, large, run

REAL = Path(__file__).parents[1] / "fixtures" / "compare-format-1.json"
MARKUP = '<b id=mark>x</b></script><a href="x">&amp; %{y}'


def rows(page, title):
    return page.locator(f'table[aria-label="{title}"] tbody tr').evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def drawn(page, title):
    gallery = page.locator(".gallery", has=page.get_by_role("heading", name=title, exact=True))
    gallery.scroll_into_view_if_needed()
    gallery.locator(".main-svg .point").first.wait_for(state="attached")
    return gallery


def plotted(gallery):
    first = gallery.locator(".js-plotly-plot").first
    return first.evaluate("plot => Object.fromEntries(plot.data.map(t => [t.name, t.y]))")


def test_a_real_run_is_drawn_with_the_figures_of_its_results(visit):
    results = storage.load(REAL)
    for each in results.cells:  # it was made on a busy machine, which would leave nothing ranked
        each.core_wait = None
    page = visit(html.render([results]))
    shown = {(row[0], row[2]): row[3] for row in rows(page, "Times")}
    assert shown == {(c.case, c.contender): duration(c.median_s) for c in results.cells}

    labels = {cell.contender for cell in results.cells}
    by_size = drawn(page, "Against size")
    for workload in ("matmul", "cosine"):
        by_size.get_by_role("button", name=workload).click()
        cells = [cell for cell in results.cells if cell.workload == workload]
        assert plotted(by_size) == {
            label: [cell.median_s for cell in cells if cell.contender == label] for label in labels
        }
    first_case = next(iter(results.by_case().values()))
    assert plotted(drawn(page, "Samples")) == {c.contender: c.samples_s for c in first_case}

    by_size.locator(".legend button", has_text="numpy").click()
    assert by_size.locator(".scatterlayer .trace").count() == 3 * (len(labels) - 1)


def test_every_chart_draws_dark_and_narrow_and_users_text_stays_text(visit):
    results = everything(label=MARKUP, text=MARKUP)
    page = visit(
        html.render([results]), color_scheme="dark", viewport={"width": 380, "height": 700}
    )
    titles = page.locator(".gallery h3").all_text_contents()
    assert len(titles) == 7
    for title in titles:
        drawn(page, title)
    assert page.locator("#mark, main a:not([href^='#']), svg a").count() == 0
    assert MARKUP in page.locator(".answer").first.inner_text()
    for place in (".legend", ".annotation"):
        assert any(
            MARKUP in t.replace("\u200b", "") for t in page.locator(place).all_text_contents()
        )
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"


def test_2000_cells_sort_by_value_and_filter(visit):
    results = large()
    page = visit(html.render([results]))
    table = page.locator(".table", has=page.locator('table[aria-label="Times"]'))
    table.locator("th button", has_text="time").first.dispatch_event("click")
    by_time = sorted(cell.median_s for cell in results.cells)
    assert [row[3] for row in rows(page, "Times")] == list(map(duration, by_time[:200]))
    table.locator("input").fill("matmul:1996 BFLOAT16")
    assert len(rows(page, "Times")) == 5
    table.locator("input").fill("float64")
    table.locator(".more", has_text="Show all 500 rows").dispatch_event("click")
    assert len(rows(page, "Times")) == 500


def test_tables_read_without_javascript(visit):
    page = visit(html.render([run([cell("a", 1e-3), cell("b", 2e-3)])]), java_script_enabled=False)
    assert "2.00 ms" in page.locator('table[aria-label="Times"]').inner_text()
    assert page.locator(".gallery:visible, input").count() == 0


def test_runs_side_by_side_keep_each_contenders_colour(visit):
    runs = [run([cell("a", 1), cell("b", 1)]), run([cell("b", 2, threads=8)], cpu="Another")]
    page = visit(html.render(runs))
    assert rows(page, "Times")[1][2:] == [
        "1.00 s on 2 threads",
        "2.00 s on 8 threads",
        "2026-01-02 03:04 (1) is 2.0× as fast",
    ]
    assert "not paired" in page.locator("#side-by-side").inner_text()
    colours = page.locator("td:has(i)").evaluate_all(
        "cells => cells.map(cell => cell.textContent + cell.firstChild.style.background)"
    )
    assert len(set(colours)) == len({colour[1:] for colour in colours}) == 2


def test_an_audit_has_its_findings_and_recipes_and_no_charts(visit):
    findings = [finding("a", "0.96"), finding("b", "0.24", "wrong", adapter_got="0.96")]
    contenders = [Contender(label=each, adapter=each, code={"any": "return 1"}) for each in "ab"]
    page = visit(html.render([run(findings=findings, contenders=contenders)]))
    assert rows(page, "Cosine") == [
        ["small norms", "float32", "0.96", "0.96", "0.24 (wrong)", "0.96"]
    ]
    assert page.locator("h2").all_text_contents() == ["Findings", "Safe recipes", "Set-up"]
    assert page.locator("details code").all_text_contents() == ["return 1"] * 2
    assert page.evaluate("typeof Plotly") == "undefined"


@pytest.mark.parametrize("cells", [[], [cell("a", None, status="error", reason="it crashed")]])
def test_a_run_with_nothing_timed_still_has_a_report(cells):
    page = html.render([run(cells)])
    assert "Nothing was timed" in page
    assert "<h2>Speed</h2>" not in page


@pytest.mark.parametrize(("count", "admitted"), [(7, True), (8, False)])
def test_bars_from_too_few_rounds_are_not_passed_off_as_intervals(count, admitted):
    page = html.render([run([cell("a", size, size, count=count) for size in (16, 64)])])
    assert ("Under 8 rounds" in page) == admitted


def test_an_explanation_is_drawn_with_its_lines_and_its_roofline(visit):
    results = run([cell("numpy", 4e-3)])
    line = Cost(name="mine.py:3", count=1, share=0.75, text="y = <b>x</b> @ x")
    limit = Limit(peak_flops=1e11, peak_bytes_s=1e10, operations=1e8, bytes=10**6)
    results.explanations = [
        Explanation(cell=results.cells[0].id, fastest=None, lines=[line], limit=limit)
    ]
    page = visit(html.render([results]))
    assert "3: y = <b>x</b> @ x" in drawn(page, "Where a call's time goes").text_content()
    roofline = plotted(drawn(page, "Roofline"))
    assert roofline["numpy"] == [pytest.approx(25, rel=0.01)]
    assert max(roofline["the machine's limit"]) == 100
