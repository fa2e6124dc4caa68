"""The report is printed to A4 by Chromium, and the paper is read back."""

import io
import re
import unicodedata

from pypdf import PdfReader

from harness.model.results import Contender
from harness.views import html
from tests.views.constructed import everything, finding, run

MARGIN = 12 / 25.4 * 72  # in points


def squeezed(text):
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", text))


def printed(page):
    """The text without its spaces. A PDF also holds what is off the paper, so that must be none."""
    starts = []

    def note(operator, operands, outer, inner):
        if operator in (b"Tj", b"TJ"):
            starts.append(inner[4] * outer[0] + inner[5] * outer[2] + outer[4])

    sheets = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    text = "".join(sheet.extract_text(visitor_operand_before=note) for sheet in sheets)
    assert max(starts) < sheets[0].mediabox.width - MARGIN
    return squeezed(text)


def test_every_row_and_column_is_printed_whatever_the_screen_shows(visit):
    """The widths pass through those that fit as they are, that must wrap, and that cannot."""
    shapes = [(230, 2), *((2, columns) for columns in range(3, 12)), (3, 40)]
    findings = [
        finding(
            f"f{c}", f"{columns}.{row}.{c}e-9", "wrong", f"question {row}", topic=f"of {columns}"
        )
        for rows, columns in shapes
        for row in range(rows)
        for c in range(columns)
    ]
    page = visit(html.render([run(findings=findings)]))
    page.get_by_label("Filter of 2", exact=True).fill("question 7")
    text = printed(page)
    assert [each.got for each in findings if f"{each.got}(wrong)" not in text] == []
    assert page.locator('table[aria-label="of 2"] tbody tr').count() == 1
    assert text.count("questiondtypetrue") > len(shapes) + 1  # the long table's, on each page


def test_folded_code_is_printed_to_the_end_of_its_lines(visit):
    codes = {label: f"{label} = {'1 + ' * 60}end_of_{label}" for label in "abcdef"}
    contenders = [Contender(label=k, adapter=k, code={"matmul": v}) for k, v in codes.items()]
    page = visit(html.render([run(contenders=contenders)]))
    text = printed(page)
    assert [label for label, code in codes.items() if squeezed(code) not in text] == []
    assert page.locator("details[open]").count() == 0


def test_every_chart_of_every_set_is_printed_dark_on_white(visit):
    page = visit(html.render([everything()]), color_scheme="dark")
    galleries = page.locator(".gallery script").evaluate_all(
        "scripts => scripts.flatMap(script => JSON.parse(script.textContent))"
    )
    captions = [f"{chart['title']}, {name}" for name, charts in galleries for chart in charts]
    page.evaluate("""addEventListener("beforeprint", () => window.seen = [
        document.querySelectorAll(".sheet .js-plotly-plot:has(.point)").length,
        getComputedStyle(document.body).backgroundColor,
    ])""")
    text = printed(page)
    assert len(captions) > 20
    assert [caption for caption in captions if squeezed(caption) not in text] == []
    assert page.evaluate("seen") == [len(captions), "rgb(255, 255, 255)"]
    assert text.count("round") >= len(everything().by_case()) - 1  # the axis of each case's samples
