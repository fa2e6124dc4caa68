"""`python -m harness report`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"
    CSV = "csv"


_SUFFIXES = {".html": Format.HTML, ".htm": Format.HTML, ".md": Format.MARKDOWN, ".csv": Format.CSV}


def report(
    results: Annotated[
        list[Path],
        typer.Argument(help="A results.json, or a run's folder. Several go side by side."),
    ],
    form: Annotated[
        Format | None,
        typer.Option(
            "--format", help="Default: the one that --out ends in, or without --out, html."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Default: Markdown and CSV are printed; HTML goes to report.html beside a single "
            "run's results, or to side-by-side.html here.",
        ),
    ] = None,
) -> None:
    """Redraw saved results as HTML, Markdown or CSV. No framework is needed."""
    from harness import storage
    from harness.errors import InputError
    from harness.views import html, markdown, spreadsheet

    runs = [storage.load(path) for path in results]
    if out is None and form in (None, Format.HTML):
        out = _default_page(results)
    if out and out.is_dir():
        raise InputError(f"--out {out} is a folder: name the file to write")
    if out and (out.suffix.lower() == ".json" or out.resolve() in map(Path.resolve, results)):
        raise InputError(f"--out {out} would write a report over results: name another file")
    form = form or _SUFFIXES.get(out.suffix.lower() if out else "")
    if form is None:
        raise InputError(f"--out {out} does not end in .html, .md or .csv: give --format")
    view = {
        Format.HTML: html.render,
        Format.MARKDOWN: markdown.render,
        Format.CSV: spreadsheet.render,
    }
    text = view[form](runs)
    if out is None:
        sys.stdout.buffer.write(text.encode())
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    # Without the byte-order mark, Excel reads UTF-8 as the system's code page.
    storage.write_atomically(out, "\ufeff" + text if form is Format.CSV else text)
    typer.echo(out)


def _default_page(results: list[Path]) -> Path:
    if len(results) > 1:
        return Path("side-by-side.html")
    if results[0].is_dir():
        return results[0] / "report.html"
    name = "report" if results[0].stem == "results" else results[0].stem
    return results[0].with_name(f"{name}.html")
