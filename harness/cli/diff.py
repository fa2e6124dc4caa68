"""`python -m harness diff`."""

from pathlib import Path
from typing import Annotated

import typer


def diff(
    old: Annotated[Path, typer.Argument(help="The earlier results.json, or its run's folder.")],
    new: Annotated[Path, typer.Argument(help="The later one.")],
    fail_slower: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT",
            help="Exit 1 if a cell is surely this much slower, such as 10%, or stopped running.",
        ),
    ] = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")
    ] = False,
) -> None:
    """Show what changed between two runs or two audits, allowing for the machine's drift."""
    from rich.console import Console

    from harness import options, storage
    from harness.analysis.diff import NOTABLE, cell_changes, check_comparable, gate
    from harness.errors import InputError
    from harness.views import difference, terminal
    from harness.views.markdown import draw

    margin = NOTABLE if fail_slower is None else options.percentage(fail_slower)
    before, after = storage.load(old), storage.load(new)
    check_comparable(before, after)
    if fail_slower is not None and after.kind == "audit":
        raise InputError("--fail-slower needs times, and an audit has none")
    changes = cell_changes(before, after)
    fired = [] if fail_slower is None else gate(changes, margin)
    tables = difference.tables(before, after, changes, margin)
    statements = list(difference.statements(before, after, changes, margin))
    if fail_slower is not None:
        statements += difference.gate_statements(fired, changes, margin)
    if markdown:
        typer.echo(draw(tables, statements), nl=False)
    else:
        terminal.draw(tables, statements, Console())
    if fired:
        raise typer.Exit(1)
