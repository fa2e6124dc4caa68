import csv
import io
import re

import pytest
from markdown_it import MarkdownIt

from harness.views import markdown, spreadsheet
from tests.views.constructed import everything

LABEL, WRITTEN = "a\x1b[2J\x9b\x07\rb", r"a\x1b[2J\x9b\x07\rb"


@pytest.mark.parametrize("view", [markdown, spreadsheet])
def test_no_control_character_is_printed(view):
    text = view.render([everything(LABEL, LABEL)])
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text.replace("\r\n", "\n"))


def test_the_label_can_still_be_read():
    results = everything(LABEL, LABEL)
    page = MarkdownIt().enable("table").render(markdown.render([results]))
    assert f"<td>{WRITTEN}</td>" in page
    rows = csv.DictReader(io.StringIO(spreadsheet.render([results])))
    assert {row["contender"] for row in rows} == {"numpy", WRITTEN}
