"""The report as Markdown, for a pull request: the answer in view, the tables folded away."""

import re
from collections.abc import Iterable, Iterator, Sequence

from harness.analysis.across import run_names
from harness.analysis.answer import answer
from harness.analysis.wording import Statement
from harness.model.results import Results
from harness.views.escapes import visible
from harness.views.sections import Section, sections, title
from harness.views.several import opening
from harness.views.table import Table, filled
from harness.views.terms import computed

# Beyond CommonMark's own: GitHub makes maths of $, mentions of @, issue links of # and links of ://.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_OPEN = ("What to use", "Findings", "Machines", "Side by side")


def render(runs: Sequence[Results]) -> str:
    several = len(runs) > 1
    blocks, names, in_full = [], run_names(runs), [0]
    if several:
        first = opening(runs)
        blocks = [f"## {_text(first.title)}", _list(first.statements)]
        blocks += [block for section in first.sections for block in _section(section)]
        in_full = first.in_full
    for name, run in ((names[place], runs[place]) for place in in_full):
        blocks += [f"## {_text(name if several else title(run))}", _list(answer(run))]
        blocks += ["What was computed:", _list(computed(run))] * bool(run.cells)
        blocks += [block for section in sections(run) for block in _section(section)]
        blocks += ["To repeat the run:", _fenced(run.command, "sh")]
    return "\n\n".join(blocks) + "\n"


def draw(tables: Iterable[Table], statements: Iterable[Statement]) -> str:
    blocks = [_list(statements), *(block for each in filled(tables) for block in _table(each))]
    return "\n\n".join(blocks) + "\n"


def _list(statements: Iterable[Statement]) -> str:
    return "\n".join(f"- **{_text(each.topic)}:** {_text(each.text)}" for each in statements)


def _section(section: Section) -> Iterator[str]:
    folded = section.title not in _OPEN
    if folded:
        yield f"<details><summary>{section.title}</summary>"
    for table in section.tables:
        yield from _table(table)
    for listing in section.listings:
        yield from (f"### {_text(listing.title)}", _fenced(listing.code, "python"))
    if folded:
        yield "</details>"


def _table(table: Table) -> Iterator[str]:
    yield f"### {_text(table.title)}"
    lines = [
        map(_text, table.columns),
        ("--:" if numeric else "---" for numeric in table.numeric),
        *((_text(entry.text) for entry in row) for row in table.rows),
    ]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if table.note:
        yield _text(table.note)


def _text(text: str) -> str:
    return " ".join(_MARKUP.sub(r"\\\g<0>", visible(text)).split())


def _fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{visible(code.rstrip())}\n{fence}"
