"""The commands that test the set-up: doctor, check and calibrate.

A command's docstring is its --help text. `with_options` adds the named shared options, which arrive
in `**options`.
"""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from harness.cli.options import with_options
from harness.planning.options import parse_options


@with_options("frameworks", cluster="List what each machine of this Dask scheduler has.")
def doctor(**options: Any) -> None:
    """List each framework's build and devices, and why a GPU is unused."""
    from harness.cli.progress import progress_line
    from harness.cluster import diagnose as on_cluster
    from harness.commands.doctor import diagnose
    from harness.model.results import Settings
    from harness.views.terminal import draw

    settings = Settings(**parse_options(options))
    run = on_cluster.diagnose if settings.cluster else diagnose
    with progress_line() as progress:
        tables, statements = run(settings, progress)
    draw(tables, statements)


@with_options("devices", "dtypes", "modes", "timeout")
def check(
    adapter: Annotated[
        str, Argument(metavar="ADAPTER", help="A name or a .py file, with @PYTHON if need be.")
    ],
    **options: Any,
) -> None:
    """Test an adapter on every workload and dtype that it has."""
    from harness.cli.progress import progress_line
    from harness.commands.check.suite import run_suite
    from harness.commands.check.summary import conforms, overview_table, summary_statements
    from harness.views.terminal import draw

    with progress_line() as progress:
        contender, checks = run_suite(adapter, options, progress)
    draw([overview_table(contender, checks)], summary_statements(contender, checks))
    raise typer.Exit(0 if conforms(checks) else 1)  # 0 if some check passed and none failed


@with_options(
    "threads",
    "budget",
    "cluster",
    frameworks="Default: numpy.",
    devices="One: cpu (default) or gpu:N.",
)
def calibrate(
    cases: Annotated[
        list[str] | None, Argument(metavar="[CASE]...", help="Default: matmul at random sizes.")
    ] = None,
    trials: Annotated[int, Option(min=1, metavar="N", help="Each in fresh workers.")] = 5,
    **options: Any,
) -> None:
    """Show what this machine can resolve: false winners, and how often 10% is seen."""
    from harness.cli.progress import progress_line
    from harness.cluster import diagnose as on_cluster
    from harness.commands import calibrate as on_this_machine
    from harness.model.results import Settings
    from harness.views.terminal import draw

    settings = Settings(**parse_options(options | {"cases": cases}))
    run = on_cluster.calibrate if settings.cluster else on_this_machine.calibrate
    with progress_line() as progress:
        tables, statements = run(settings, trials, progress)
    draw(tables, statements)
