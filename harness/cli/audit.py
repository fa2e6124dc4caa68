"""python -m harness audit"""

import inspect
from typing import Annotated, Any

import typer
from typer import Option

from harness.cli.compare import conclude, with_reading_options
from harness.cli.shared_options import Devices, Frameworks, Out, Timeout
from harness.errors import Interrupted


def audit(
    frameworks: Frameworks = None,
    devices: Devices = None,
    dtypes: Annotated[
        str | None, Option(metavar="LIST", help="float64, float32, float16, bfloat16.")
    ] = None,
    timeout: Timeout = None,
    out: Out = None,
    data: Annotated[
        str | None, Option(metavar="FILE", help="Also try each built-in cosine on these rows.")
    ] = None,
    **reading: Any,
) -> None:
    """Try each framework's own functions on inputs with known answers."""
    from rich.console import Console

    from harness.audit.pipeline import run_audit
    from harness.cli.progress import plain, progress_line

    options = {"frameworks": frameworks, "devices": devices, "dtypes": dtypes, "timeout": timeout}
    try:
        with progress_line() as progress:
            results, folder = run_audit(
                {**options, **reading, "data": None if data is None else [data]},
                out,
                progress,
                announce=lambda message: Console().print(plain(message), soft_wrap=True),
            )
    except Interrupted as stop:
        conclude(stop.results, stop.folder)
        raise typer.Exit(130) from None
    conclude(results, folder)
    raise typer.Exit(results.exit_status)


audit.__signature__ = with_reading_options(inspect.signature(audit))  # type: ignore[attr-defined]
