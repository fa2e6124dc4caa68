"""The options that more than one command takes."""

from pathlib import Path
from typing import Annotated

from typer import Option

Frameworks = Annotated[
    str | None,
    Option(
        metavar="LIST",
        help="[LABEL=]ADAPTER[@PYTHON],... where ADAPTER is a name, a .py file, or all. "
        "The first is the baseline.",
    ),
]
Devices = Annotated[
    str | None, Option(metavar="LIST", help="cpu, gpu, gpu:N. Default: all that are there.")
]
Dtypes = Annotated[
    str | None, Option(metavar="LIST", help="float64, float32, tf32, float16, bfloat16.")
]
Threads = Annotated[
    str | None, Option(metavar="LIST", help="Threads for each contender. Default: every core.")
]
Budget = Annotated[float | None, Option(metavar="SECONDS", help="Most time to sample a cell for.")]
Timeout = Annotated[float | None, Option(metavar="SECONDS", help="Most time for one call.")]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="Folder for the results. Default: a new one under reports/."),
]
