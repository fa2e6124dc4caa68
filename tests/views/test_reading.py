"""What a reader does with the page: filter, sort, scroll and zoom, also on a phone."""

import pytest

from harness.views import html
from harness.views.bars import bars
from tests.views.constructed import cell, everything, finding, run, way
from tests.views.test_html import drawn, rows

PHONE = {"viewport": {"width": 380, "height": 700}}


def block(page, title):
    return page.locator(".table", has=page.locator(f'table[aria-label="{title}"]'))


def filtered(page, title, words):
    block(page, title).locator("input").fill(words)
    return rows(page, title)


def test_a_filter_that_names_a_column_looks_in_that_one(visit):
    findings = [
        finding(who, "1", "wrong" if n % step == 0 else "right", f"q{n}", adapter_got=recipe)
        for n, recipe in enumerate(["1", "0 (wrong)"] * 6)
        for who, step in (("torch", 3), ("paddle", 4))
    ]
    findings += [finding("jax", "1", question="q0")]
    page = visit(html.render([run(findings=findings)]))
    for words, questions in {
        "paddle wrong": ["q0", "q4", "q8"],
        "wrong torch": ["q0", "q3", "q6", "q9"],
        "paddle wrong q4": ["q4"],
        "jax wrong": [],
    }.items():
        assert [row[0] for row in filtered(page, "Cosine", words)] == questions


def test_a_filter_takes_words_as_a_reader_means_them(visit):
    cells = [
        cell(label, time_s, size, dtype=dtype, noise=0)
        for label in ("torch", "numpy")
        for size, time_s in ((64, 5e-6), (640, 1.64e-3))
        for dtype in ("float32", "float16", "bfloat16")
    ]
    page = visit(html.render([run(cells)]))
    counts = {"torch float16": 2, "us": 6, "µs": 6, "matmul:64": 6, "64": 6, "tor bf": 2, "+": 6}
    assert {words: len(filtered(page, "Times", words)) for words in counts} == counts
    message = block(page, "Times").get_by_role("status")
    assert message.text_content() == ""
    assert filtered(page, "Times", "<b>jax") == []
    assert message.inner_text() == "No row matches “<b>jax”."


def test_numbers_in_an_audit_sort_as_numbers(visit):
    values = ["-inf", "-1", "2.4e-11", "2.4e-05", "0.0024", "0.24", "0.9", "130.1", "inf", "NaN"]
    findings = [finding("a", got, "wrong", f"q{got}") for got in sorted(values)]
    page = visit(html.render([run(findings=findings)]))
    block(page, "Cosine").get_by_role("button", name="a", exact=True).click()
    assert [row[3].split()[0] for row in rows(page, "Cosine")] == values


@pytest.mark.parametrize("count", [40, 90])
@pytest.mark.parametrize("width", [380, 660, 1200])
def test_a_header_stays_in_view(visit, count, width):
    findings = [
        finding(f"framework{c}", "1", question=f"q{n}") for n in range(count) for c in "abcdef"
    ]
    page = visit(html.render([run(findings=findings)]), viewport={"width": width, "height": 500})
    table = block(page, "Cosine")
    table.locator("tbody tr").last.evaluate("row => row.scrollIntoView({block: 'end'})")
    assert -1 <= table.locator("th").first.bounding_box()["y"] < 400


def test_on_a_phone_every_entry_is_on_the_screen_and_the_ladder_has_room(visit):
    results = everything(text="a new tensor for each pair, appended to a list")
    page = visit(html.render([results]), **PHONE)
    edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    assert max(page.locator("td").evaluate_all(edges)) <= 380
    ladder = drawn(page, "From slowest to fastest")
    assert ladder.locator(".nsewdrag").bounding_box()["width"] > 280
    assert all(each.name in ladder.locator(".shown").text_content() for each in results.ways)


def labels(chart, axis):
    return chart.locator(f".{axis}tick text").all_text_contents()


def zoom(page, chart, start, stop):
    """Drags between two shares of the way across and down."""
    area = chart.locator(".nsewdrag")
    area.scroll_into_view_if_needed()
    box, before = area.bounding_box(), labels(chart, "y")
    for share, button in ((start, page.mouse.down), (stop, page.mouse.up)):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + share * box["height"], steps=3)
        button()
    page.wait_for_timeout(400)  # a second drag before then would be a double click
    assert labels(chart, "y") != before


def test_a_zoomed_chart_keeps_a_true_scale(visit):
    page = visit(html.render([run([cell("a", 1e-11 * n**3, n) for n in (16, 4096)])]))
    chart = drawn(page, "Against size").locator(".js-plotly-plot").first
    whole = labels(chart, "x"), labels(chart, "y")
    for _ in range(2):
        zoom(page, chart, 0.5, 0.62)
        assert min(len(set(labels(chart, axis))) for axis in "xy") >= 2
        axis = chart.evaluate("plot => plot.layout.yaxis")
        units = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3}
        read = [float(text.split()[0]) * units[text.split()[1]] for text in axis["ticktext"]]
        assert read == pytest.approx(axis["tickvals"])
    chart.locator(".nsewdrag").dblclick(force=True)
    page.wait_for_timeout(400)
    assert (labels(chart, "x"), labels(chart, "y")) == whole


def test_a_zoom_between_two_names_keeps_a_name(visit):
    page = visit(html.render([run(ways=[way(name, 10**n) for n, name in enumerate("abcde")])]))
    chart = drawn(page, "From slowest to fastest").locator(".js-plotly-plot")
    zoom(page, chart, 0.02, 0.18)
    assert labels(chart, "y") == ["e, numpy"]


def test_the_modes_and_implementations_of_a_framework_are_told_apart_alike_everywhere(visit):
    ways = [{}, {"mode": "compiled"}, {"implementation": "fused"}, {"implementation": "manual"}]
    results = run([cell("a", n + 1, **how) for n, how in enumerate(ways)] + [cell("b", 9)])
    page = visit(html.render([results]))
    dots = block(page, "Times").locator("td i")
    looks = dots.evaluate_all(
        "all => all.map(i => [i.getAttribute('style').slice(-7), i.className])"
    )
    colours, shapes = zip(*looks, strict=True)
    assert len(set(colours)) == len(set(shapes)) == 5
    for title in ("Against size", "Samples"):
        chart = drawn(page, title).locator(".js-plotly-plot").first
        assert chart.evaluate("p => p.data.map(t => [t.marker.color, t.marker.symbol])") == looks
    assert tuple(bar.colour for bar in bars(results)["matmul:256"]) == colours


def test_a_hidden_series_stays_hidden_in_another_set_and_zoom_has_a_hint(visit):
    page = visit(html.render([run([cell(who, 1, size) for size in (8, 9) for who in "ab"])]))
    gallery = drawn(page, "Samples")
    gallery.locator(".legend button", has_text="a").click()
    gallery.get_by_role("button", name="matmul:9").click()
    chart = gallery.locator(".js-plotly-plot")
    assert chart.evaluate("plot => plot.data.map(trace => trace.visible)") == [False, True]
    assert "Drag to zoom" in gallery.inner_text()


def test_a_filter_that_the_browser_restores_is_applied(visit):
    page = visit(html.render([run([cell(who, 1, size) for size in range(1, 7) for who in "ab"])]))
    block(page, "Times").locator("input").evaluate("input => input.value = 'matmul:3'")
    page.evaluate("dispatchEvent(new Event('pageshow'))")
    page.wait_for_timeout(100)
    assert len(rows(page, "Times")) == 2
