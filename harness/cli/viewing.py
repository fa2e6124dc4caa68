"""The commands that read saved results: report and diff.

A command's docstring is its --help text. `with_options` adds the named shared options, which arrive
in `**options`.
"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from harness.cli.options import with_options
from harness.planning.options import parse_options, require_gate
from harness.wire.errors import InputError


class Format(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"
    CSV = "csv"


_SUFFIXES = {".html": Format.HTML, ".htm": Format.HTML, ".md": Format.MARKDOWN, ".csv": Format.CSV}


def report(
    results: Annotated[
        list[Path], Argument(help="A results.json, a run's folder, or a folder of runs.")
    ],
    form: Annotated[
        Format | None, Option("--format", help="Default: what --out ends in, or else html.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Default: Markdown and CSV are printed; HTML goes to report.html beside a single "
            "run's results, or to side-by-side.html here.",
        ),
    ] = None,
) -> None:
    """Redraw saved results as HTML, Markdown or CSV. No framework is needed."""
    from harness.model import storage
    from harness.views import html, markdown, spreadsheet

    run_paths: list[Path] = []
    for path in results:
        # A path that does not exist may name an example that was installed with the harness.
        run_paths += storage.runs_in(storage.find_example(path))
    runs = [storage.with_default_name(storage.load(path), path) for path in run_paths]
    if out is None and form in (None, Format.HTML):
        out = _default_page(results)
    if out is not None:
        _check_destination(out, results)
        form = form or _SUFFIXES.get(out.suffix.lower())
    if form is None:
        raise InputError(f"--out {out} does not end in .html, .md or .csv: give --format")
    view = {Format.HTML: html, Format.MARKDOWN: markdown, Format.CSV: spreadsheet}[form]
    text: str = view.render(runs)
    if out is None:
        sys.stdout.buffer.write(text.encode())
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    # Without the byte-order mark, Excel reads UTF-8 as the system's code page.
    storage.write_atomically(out, "\ufeff" + text if form is Format.CSV else text)
    typer.echo(out)


def _check_destination(out: Path, results: list[Path]) -> None:
    """Raise InputError if `out` is a folder, or if writing to it might destroy results."""
    if out.is_dir():
        raise InputError(f"--out {out} is a folder: name the file to write")
    if out.suffix.lower() == ".json" or out.resolve() in map(Path.resolve, results):
        raise InputError(f"--out {out} would write a report over results: name another file")


def _default_page(results: list[Path]) -> Path:
    """Return the file that the HTML report goes to when there is no --out."""
    if len(results) > 1:
        return Path("side-by-side.html")
    if not results[0].exists():  # the example that came with the harness
        return Path("example.html")
    if results[0].is_dir():
        return results[0] / "report.html"
    name = "report" if results[0].stem == "results" else results[0].stem
    return results[0].with_name(f"{name}.html")


@with_options(
    "unsure",
    fail_slower="Exit 1 if a cell is surely this much slower, such as 10%, or stopped running.",
)
def diff(
    old: Annotated[Path, Argument(help="The earlier results.json, or its run's folder.")],
    new: Annotated[Path, Argument(help="The later one.")],
    markdown: Annotated[
        bool, Option("--markdown", help="Print Markdown, for a pull request.")
    ] = False,
    **options: Any,
) -> None:
    """Show what changed between two runs or two audits, allowing for the machine's drift."""
    from harness.analysis.diff import NOTABLE, cell_changes, check_comparable, gate, undecided
    from harness.model import storage
    from harness.views import difference, terminal
    from harness.views.markdown import render_summary

    parsed = parse_options(options)
    fail_slower, unsure = parsed.get("fail_slower"), parsed.get("unsure")
    # The "gate" is the test that --fail-slower asks for. --unsure fail is refused without it.
    require_gate(unsure, fail_slower)
    if fail_slower is not None and fail_slower < 0:
        raise InputError("diff takes a --fail-slower from 0% up: require a speed-up within one run")
    # The change in speed that matters, as a fraction: 0.1 means 10%.
    margin = NOTABLE if fail_slower is None else fail_slower
    before, after = storage.load(old), storage.load(new)
    check_comparable(before, after)
    if fail_slower is not None and after.kind == "audit":
        raise InputError("--fail-slower needs times, and an audit has none")
    changes = cell_changes(before, after)
    fired = [] if fail_slower is None else gate(changes, margin)  # a line for each regression
    undecided_cells = undecided(changes, margin)  # those that may be slower, but not surely
    tables = difference.tables(before, after, changes, margin)
    statements = list(difference.statements(before, after, changes, margin))
    if fail_slower is not None:
        statements += difference.gate_statements(fired, undecided_cells, margin, unsure == "fail")
    headline = difference.headline(before, after, changes, margin)
    if markdown:
        typer.echo(render_summary(headline, tables, statements), nl=False)
    else:
        terminal.draw_headline(headline)
        terminal.draw(tables, statements)
    if fired or (undecided_cells and unsure == "fail"):
        raise typer.Exit(1)
