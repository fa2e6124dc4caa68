"""Adding options to a command, from the table of them in `planning/options.py`."""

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
Verbose = Annotated[
    bool, typer.Option("--verbose", help="Print the main tables in full, however long.")
]

# The type that Typer is given for each `Option.kind`. Even a `str` option is collected in a list,
# so that `last_value` can warn if it was repeated.
_TYPER_TYPES = {
    str: list[str] | None,
    list: list[str] | None,
    int: int | None,
    float: float | None,
    bool: bool,
}


def last_value(name: str, values: list[str]) -> str:
    """Return the last value that was typed for an option, with a warning if there were several."""
    if len(values) > 1:
        print(f"warning: {flag(name)} is repeated, and only the last counts", file=sys.stderr)
    return values[-1]


def _parameter(name: str, python_type: Any, **typer_settings: Any) -> Parameter:
    """Return a keyword parameter that Typer reads as an option."""
    annotation: Any = Annotated[python_type, typer.Option(flag(name), **typer_settings)]
    default = False if python_type is bool else None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def with_options(*names: str, **custom_help: str) -> Callable[[Command], Command]:
    """Return a decorator that gives a command the named entries of OPTIONS, in its `**options`.

    Each keyword of `custom_help` adds an option too, with the keyword's value as its help text.
    Typer reads a command's options from its signature, so the decorator replaces `**options` there
    with a parameter for each option.
    """
    options = {name: OPTIONS[name] for name in (*names, *custom_help)}
    added = []
    for name, option in options.items():
        text = custom_help.get(name, option.help)
        added.append(_parameter(name, _TYPER_TYPES[option.kind], metavar=option.metavar, help=text))
    if "data" in options:  # --data brings the options that say how to read its file
        for field in fields(ReadOptions):
            added.append(_parameter(field.name, field.type, help=field.metadata["help"]))

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            for name, option in options.items():
                if option.kind is str and arguments[name]:
                    arguments[name] = last_value(name, arguments[name])
            command(**arguments)

        parameters = signature(command).parameters.values()
        declared = [param for param in parameters if param.kind != Parameter.VAR_KEYWORD]
        run.__signature__ = Signature(declared + added)  # type: ignore[attr-defined]
        return run

    return decorate
