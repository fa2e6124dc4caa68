"""python -m harness check"""

from typing import Annotated

import typer
from typer import Argument, Option

from harness.cli.shared_options import Devices, Dtypes, Timeout


def check(
    adapter: Annotated[
        str, Argument(metavar="ADAPTER", help="A name or a .py file, with @PYTHON if need be.")
    ],
    devices: Devices = None,
    dtypes: Dtypes = None,
    modes: Annotated[str | None, Option(metavar="LIST", help="eager (default), compiled.")] = None,
    timeout: Timeout = None,
) -> None:
    """Test an adapter on every workload and dtype that it has."""
    from rich.console import Console

    from harness.check.suite import run_suite
    from harness.check.summary import conforms, overview, statements
    from harness.cli.progress import progress_line
    from harness.views.terminal import draw

    options = {"devices": devices, "dtypes": dtypes, "modes": modes, "timeout": timeout}
    with progress_line() as progress:
        contender, marks = run_suite(adapter, options, progress)
    draw([overview(contender, marks)], statements(contender, marks), Console())
    raise typer.Exit(0 if conforms(marks) else 1)
