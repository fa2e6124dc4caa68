"""The commands that write a run's folder: compare and audit.

A command's docstring is its --help text. `with_options` adds the named shared options, which arrive
in `**options`.
"""

from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

from harness.cli.options import Out, Verbose, last_value, with_options
from harness.planning.options import OPTIONS


@with_options(*OPTIONS)
def compare(
    cases: Annotated[
        list[str] | None,
        Argument(
            metavar="[CASE]...",
            help="WORKLOAD[:SHAPE,...][:KEY=VALUE,...], such as matmul:256,64x4096x1024. WORKLOAD "
            "is matmul, cosine, gram, cosine_topk, sparse_matmul, train, or a .py or .onnx file.",
        ),
    ] = None,
    out: Out = None,
    resume: Annotated[bool, Option("--resume", help="Finish the run in --out.")] = False,
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Check and time each framework on each device."""
    from harness.cli.progress import run_and_exit
    from harness.comparison import run_comparison
    from harness.planning.request import CompareRequest

    request = CompareRequest.parse(options | {"cases": cases}, out, resume)
    run_and_exit(partial(run_comparison, request), verbose)


@with_options(
    "frameworks",
    "devices",
    "timeout",
    "name",
    dtypes="float64, float32, float16, bfloat16.",
    data="Also try each built-in cosine on these rows.",
)
def audit(out: Out = None, verbose: Verbose = False, **options: Any) -> None:
    """Try each framework's own functions on inputs with known answers."""
    from harness.cli.progress import run_and_exit
    from harness.commands.audit.pipeline import run_audit

    # --data may be repeated for `compare`, but an audit takes only one file.
    options["data"] = [last_value("data", options["data"])] if options["data"] else None
    run_and_exit(partial(run_audit, options, out), verbose)
