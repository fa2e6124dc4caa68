"""Giving a command its options, from the one table of them."""

import sys
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from harness.data.options import ReadOptions
from harness.planning.options import OPTIONS, flag

Command = Callable[..., None]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Folder for the results. Default: a new one under reports/."),
]
Verbose = Annotated[bool, typer.Option("--verbose", help="Print every table, however long.")]


def last(name: str, values: list[str]) -> str:
    if len(values) > 1:
        print(f"warning: {flag(name)} is repeated, and only the last counts", file=sys.stderr)
    return values[-1]


def _parameter(name: str, kind: Any, **shown: Any) -> Parameter:
    annotation: Any = Annotated[kind, typer.Option(flag(name), **shown)]
    default = False if kind is bool else None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def takes(*names: str, **own_help: str) -> Callable[[Command], Command]:
    """Spell out a command's `**options` for Typer, which reads them from a signature."""
    chosen = {name: OPTIONS[name] for name in (*names, *own_help)}
    # Text is collected in a list, so that a repeat can be noticed.
    kinds = {str: list[str] | None, list: list[str] | None, int: int | None, float: float | None}
    added = []
    for name, each in chosen.items():
        kind, text = kinds.get(each.kind, bool), own_help.get(name, each.help)
        added.append(_parameter(name, kind, metavar=each.metavar, help=text))
    if "data" in chosen:
        added += [_parameter(f.name, f.type, help=f.metadata["help"]) for f in fields(ReadOptions)]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            texts = (name for name in chosen if chosen[name].kind is str and given[name])
            command(**given | {name: last(name, given[name]) for name in texts})

        own = [p for p in signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        run.__signature__ = Signature(own + added)  # type: ignore[attr-defined]
        return run

    return decorate
