"""The terminal, Markdown, CSV and notebook views."""

import csv
import io
import re
from html import escape

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from harness.model.results import Contender
from harness.views import html, markdown, screen, spreadsheet
from tests.views.constructed import cell, everything, finding, run


def printed(results, width=80):
    console = Console(file=io.StringIO(), width=width)
    screen.show([results], console, verbose=True)
    return console.file.getvalue()


def as_markdown(results):
    return markdown.render([results])


def as_html(results):
    return html.render([results])


def test_a_row_has_rank_time_rate_ratio_verdict_and_agreement():
    exact = {"noise": 0, "size": 1000}
    cells = [cell("a", 0.02, **exact), cell("b", 0.01, **exact), cell("c", 0.0101, **exact)]
    lines = [" ".join(line.split()) for line in printed(run(cells)).splitlines()]
    start = lines.index("matmul:1000", lines.index("Times"))
    assert lines[start + 1 : start + 4] == [
        "=1 b 10.0 ms 200 2.0× faster 1.92–2.08× yes",
        "=1 c 10.1 ms 198 2.0× faster 1.90–2.06× yes",
        "3 a 20.0 ms 100 baseline yes",
    ]


def test_tables_fit_80_columns_without_splitting_a_figure():
    tables = printed(everything()).partition("\nTimes\n")[2]
    assert max(map(len, tables.splitlines())) <= 80
    assert re.search(r"260× faster +249–270×", tables)


@pytest.mark.parametrize("view", [printed, as_markdown, as_html])
def test_a_missing_framework_and_gpu_are_each_said_once(view):
    install, no_gpu = "pip install b", "no driver was found"
    cells = [cell("a", 1, size) for size in (8, 16)]
    cells += [cell("b", None, n, status="unavailable", reason=install) for n in (8, 16)]
    cells += [
        cell("a", None, n, device="gpu:0", status="unavailable", reason=no_gpu) for n in (8, 16)
    ]
    contenders = [
        Contender(label="a", adapter="a"),
        Contender(label="b", adapter="b", problem=install),
    ]
    text = view(run(cells, contenders=contenders, no_gpu=no_gpu))
    assert (text.count(install), text.count(no_gpu), text.count("gpu:0")) == (1, 1, 0)


@pytest.mark.parametrize("view", [printed, as_markdown, as_html, lambda r: r._repr_html_()])
def test_a_projection_never_appears_without_the_word(view):
    text = view(everything())
    assert "2.17 min" in text
    assert text.count("2.17 min") == text.count("2.17 min projected")


def test_a_long_wrong_answer_is_wrapped_and_its_command_has_a_line_of_its_own():
    reason = "it differs. " * 40 + "Reproduce with: python -m harness compare matmul:8"
    lines = printed(run([cell("a", None, status="mismatch", reason=reason)])).splitlines()
    assert "python -m harness compare matmul:8" in lines
    assert 0 < max(line.count("it differs") for line in lines) < 40


def test_a_command_in_a_reason_can_be_copied_whole():
    command = "python -m harness compare matmul:256 --frameworks " + "folder/" * 12 + "wrong.py"
    assert command in printed(run([cell("a", None, status="mismatch", reason=f"Run: {command}")]))


def test_the_terminal_shows_markup_and_escapes_as_text():
    text = printed(everything(label="[red]x[/b]", text=":smile: \x1b[2J"), width=200)
    assert "[red]x[/b]" in text
    assert r":smile: \x1b[2J" in text
    assert "\x1b" not in text


def test_markdown_shows_markup_as_text():
    label, text = "a|*b*_c_", "<i>x</i> [y](z) `w` &amp;\n```\n# h"
    page = MarkdownIt().enable("table").render(as_markdown(everything(label, text)))
    assert not re.search("<(em|i|a|h1)[ >]", page)
    assert f"<td>{label} gpu:0 float32</td>" in page
    assert f"<td>{escape(' '.join(text.split()))}</td>" in page
    assert page.endswith(f'<code class="language-sh">{escape(text)}\n</code></pre>\n')


def test_csv_has_raw_figures_and_no_formulas():
    results = everything(label="=1+1", text='-2, "two"\nlines')
    rows = list(csv.DictReader(io.StringIO(spreadsheet.render([results]))))
    cells, ways = rows[: len(results.cells)], rows[len(results.cells) :]
    assert [float(r["median_s"] or 0) for r in cells] == [c.median_s or 0 for c in results.cells]
    assert [(row["median_s"], row["projected_s"]) for row in ways] == [
        ("", "130.0"),
        ("", "9000.0"),
    ]
    assert {row["run_name"] for row in rows} == {f"{results.started:%Y-%m-%d %H:%M}"}
    assert ways[1]["way"] == '\'-2, "two"\nlines'
    assert not any(value.startswith(("=", "+", "-", "@")) for r in rows for value in r.values())


def test_a_data_frame_has_a_row_for_each_cell_or_finding():
    frame = run([cell("a", 1, noise=0), cell("b", 2, noise=0)]).to_dataframe()
    assert frame.set_index("contender").loc[
        "b", ["median_s", "ratio", "verdict", "bits"]
    ].tolist() == [2, 2, "slower", 24]
    assert run(findings=[finding("a", "0.24", "wrong")]).to_dataframe()["got"].tolist() == ["0.24"]


def test_a_notebook_shows_markup_as_text():
    page = everything(label="<u>")._repr_html_()
    assert "<u>" not in page
    assert "&lt;u&gt;" in page


def test_too_few_rounds_show_no_interval():
    assert re.search(
        "maybe 2.0× slower +1 round",
        printed(run([cell("a", 1, count=1), cell("b", 2, count=1)]), 120),
    )
