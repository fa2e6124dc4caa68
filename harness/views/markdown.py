"""The report as Markdown, for a pull request: the answer in view, most tables folded away.

The document is built from *blocks*, such as a heading, a list or a table, with a blank line between
one block and the next.
"""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

from harness.analysis.across import run_names
from harness.analysis.standings import as_shown
from harness.analysis.wording import Statement
from harness.model.results import Results
from harness.views.descriptions import describe_workloads
from harness.views.escapes import escape_for_file
from harness.views.first_screen import first_screen
from harness.views.opening import opening
from harness.views.sections import Section, report_title, sections
from harness.views.table import Entry, Table, non_empty

# Each match is one character that needs a backslash in front, or it would be read as markup.
_MARKUP = re.compile(
    r"""
      [\\`*\[\]<>|&~]             # the punctuation of CommonMark, tables and strikethrough
    | [$#@]                       # GitHub's maths, issue links and mentions
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore, unless it is between letters or digits
    | :(?=//) | (?<=www)\.        # GitHub makes links of :// and www.
    """,
    re.VERBOSE,
)
_UNFOLDED_SECTIONS = ("Machines", "Side by side")
_MIN_FENCE_LENGTH = 3


def render(runs: Sequence[Results]) -> str:
    """Return the whole report on one run or on several.

    A report on several opens by comparing them. Each run's own report follows, unless the runs are
    too many, in which case `opening` chooses which ones follow.
    """
    runs = [as_shown(run) for run in runs]
    if len(runs) == 1:
        return _document(_run_blocks(runs[0], report_title(runs[0])))

    report_opening = opening(runs)
    blocks = [f"## {_inline(report_opening.title)}", _headline(report_opening.headline)]
    blocks.append(_bullet_list(report_opening.statements))
    for section in report_opening.sections:
        blocks += _section_blocks(section)
    names = run_names(runs)
    for index in report_opening.full_report_indexes:
        blocks += _run_blocks(runs[index], names[index])
    return _document(blocks)


def render_summary(headline: str, tables: Iterable[Table], statements: Iterable[Statement]) -> str:
    """Return a document of the headline and the statements, and then the tables that have rows."""
    blocks = [_headline(headline), _bullet_list(statements)]
    for table in non_empty(tables):
        blocks += _table_blocks(table)
    return _document(blocks)


def _document(blocks: Iterable[str]) -> str:
    return "\n\n".join(block for block in blocks if block) + "\n"


def _headline(text: str) -> str:
    return f"**{_inline(text)}**" if text else ""


def _run_blocks(results: Results, title: str) -> Iterator[str]:
    yield f"## {_inline(title)}"
    screen = first_screen(results)
    yield _headline(screen.headline)
    yield _bullet_list([*screen.alarms, *screen.guidance])
    if screen.table.rows:
        yield from _table_blocks(screen.table)
    yield _bullet_list(screen.remarks)
    if results.cells:
        yield "<details><summary>What was computed</summary>"
        yield _bullet_list(describe_workloads(results))
        yield "</details>"
    for section in sections(results, without=screen.table):
        yield from _section_blocks(section)
    yield "To repeat the run:"
    yield _code_block(results.command, "sh")


def _section_blocks(section: Section) -> Iterator[str]:
    folded = section.title not in _UNFOLDED_SECTIONS
    if folded:
        yield f"<details><summary>{html.escape(section.title)}</summary>"
    for table in section.tables:
        yield from _table_blocks(table)
    for listing in section.listings:
        yield f"### {_inline(listing.title)}"
        yield _code_block(listing.code, "python")
    if folded:
        yield "</details>"


def _table_blocks(table: Table) -> Iterator[str]:
    yield f"### {_inline(table.title)}"
    header = _table_line(_inline(column) for column in table.columns)
    alignments = _table_line("--:" if is_numeric else "---" for is_numeric in table.numeric)
    lines = [header, alignments]
    for row in table.rows:
        lines.append(_table_line(_entry_text(entry) for entry in row))
    yield "\n".join(lines)
    if table.note:
        yield _inline(table.note)


def _entry_text(entry: Entry) -> str:
    return _inline(f"{entry.text} ({entry.aside})" if entry.aside else entry.text)


def _table_line(texts: Iterable[str]) -> str:
    return "| " + " | ".join(texts) + " |"


def _bullet_list(statements: Iterable[Statement]) -> str:
    items = []
    for statement in statements:
        items.append(f"- **{_inline(statement.topic)}:** {_inline(statement.text)}")
        if statement.code:
            items.append(indent(_code_block(statement.code, ""), "  "))
    return "\n".join(items)


def _inline(text: str) -> str:
    """Return the text on one line, escaped so that none of it is read as markup."""
    without_control_characters = escape_for_file(text)
    escaped = _MARKUP.sub(lambda match: "\\" + match[0], without_control_characters)
    return " ".join(escaped.split())


def _code_block(code: str, language: str) -> str:
    """Return a code block, with a fence longer than any run of backticks in the code."""
    longest_run = max((len(backticks) for backticks in re.findall("`+", code)), default=0)
    fence = "`" * max(_MIN_FENCE_LENGTH, longest_run + 1)
    return f"{fence}{language}\n{escape_for_file(code.rstrip())}\n{fence}"
