"""python -m harness compare"""

import inspect
import shlex
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from harness.cli.shared_options import Budget, Devices, Dtypes, Frameworks, Out, Threads, Timeout
from harness.data.options import ReadOptions
from harness.errors import Interrupted

if TYPE_CHECKING:
    from harness.results import Results


def compare(
    cases: Annotated[
        list[str] | None,
        Argument(
            metavar="[CASE]...",
            help="WORKLOAD[:SHAPE,...][:KEY=VALUE,...], such as matmul:256,64x4096x1024. WORKLOAD "
            "is matmul, cosine, gram, cosine_topk, sparse_matmul or a .py file.",
        ),
    ] = None,
    frameworks: Frameworks = None,
    devices: Devices = None,
    dtypes: Dtypes = None,
    modes: Annotated[str | None, Option(metavar="LIST", help="eager (default), compiled.")] = None,
    threads: Threads = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="scale, layers or pitfalls.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For the inputs. Default: 0.")] = None,
    budget: Budget = None,
    timeout: Timeout = None,
    fail_slower: Annotated[
        str | None,
        Option(metavar="N%", help="Exit 1 if a cell is surely this much slower than the first's."),
    ] = None,
    gpu_memory: Annotated[
        str | None, Option(metavar="SIZE", help="Hold each GPU worker to this, such as 2GB.")
    ] = None,
    out: Out = None,
    resume: Annotated[bool, Option("--resume", help="Finish the run in --out.")] = False,
    save_outputs: Annotated[
        bool, Option("--save-outputs", help="Keep each cell's output as .npy.")
    ] = False,
    data: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Your matrix in place of generated input. Twice for matmul."),
    ] = None,
    **reading: Any,
) -> None:
    """Check and time each framework on each device."""
    from rich.console import Console

    from harness.cli.progress import plain, progress_line
    from harness.comparison import run_comparison

    options = {
        "cases": cases or None,
        "frameworks": frameworks,
        "devices": devices,
        "dtypes": dtypes,
        "modes": modes,
        "threads": threads,
        "preset": preset,
        "seed": seed,
        "budget": budget,
        "timeout": timeout,
        "fail_slower": fail_slower,
        "gpu_memory": gpu_memory,
        "save_outputs": save_outputs,
        **reading,
    }

    def announce(message: str) -> None:
        Console().print(plain(message), soft_wrap=True)

    try:
        with progress_line() as progress:
            results, folder = run_comparison(options, data or [], out, resume, progress, announce)
    except Interrupted as stop:
        conclude(stop.results, stop.folder)
        again = shlex.join(
            ["python", "-m", "harness", "compare", "--resume", "--out", str(stop.folder)]
        )
        announce(f"Interrupted. To finish: {again}")
        raise typer.Exit(130) from None
    conclude(results, folder)
    raise typer.Exit(results.exit_status)


def conclude(results: "Results", folder: Path) -> None:
    """The table, then where the report is."""
    from rich.console import Console

    from harness.cli.progress import plain
    from harness.run.folder import REPORT
    from harness.views.terminal import show

    console = Console()
    show(results, console)
    console.print(plain(f"Report: {folder / REPORT}"), soft_wrap=True)


def with_reading_options(signature: inspect.Signature) -> inspect.Signature:
    """`**reading` spelled out for Typer, which takes its options from a signature."""
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    reading = [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=Annotated[
                field.type, Option(f"--{field.name}", help=field.metadata["help"])
            ],
        )
        for field in fields(ReadOptions)
    ]
    return signature.replace(parameters=own + reading)


compare.__signature__ = with_reading_options(inspect.signature(compare))  # type: ignore[attr-defined]
