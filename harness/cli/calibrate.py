"""python -m harness calibrate"""

from typing import Annotated

from typer import Argument, Option

from harness.cli.shared_options import Budget, Threads


def calibrate(
    cases: Annotated[
        list[str] | None, Argument(metavar="[CASE]...", help="Default: matmul:64,256,1000.")
    ] = None,
    frameworks: Annotated[str, Option(metavar="LIST", help="Each meets only itself.")] = "numpy",
    devices: Annotated[str, Option(metavar="DEVICE", help="cpu or gpu:N.")] = "cpu",
    threads: Threads = None,
    budget: Budget = None,
    trials: Annotated[int, Option(min=1, metavar="N", help="Each in fresh workers.")] = 5,
) -> None:
    """Show what this machine can resolve: false winners, and how often 10% is seen."""
    from rich.console import Console
    from rich.table import Column, Table

    from harness.calibration import SLOWDOWN, Comparison, rates, trial
    from harness.cli.progress import plain, progress_line
    from harness.options import parse_options
    from harness.results import Settings

    options = {"frameworks": frameworks, "devices": devices, "threads": threads, "budget": budget}
    settings = Settings(**parse_options(options | {"cases": cases or None}))
    rows: dict[tuple[str, str], list[Comparison]] = {}
    with progress_line() as progress:
        for framework in settings.frameworks:
            for number in range(1, trials + 1):
                progress(f"{framework}, trial {number} of {trials}")
                for found in trial(framework, settings, lambda message: None):
                    rows.setdefault((found.framework, found.case), []).append(found)

    rows["all", ""] = [found for row in rows.values() for found in row]
    titles = [
        "winner named\nbetween equals",
        "tie",
        f"{SLOWDOWN:.0%} slowdown\nseen",
        "ratio's\nerror, p95",
    ]
    table = Table("framework", "case", *(Column(t, justify="right") for t in titles), box=None)
    for names, row in rows.items():
        rate = rates(row)
        counts = (rate.false_winners, rate.ties, rate.slowdowns_seen)
        shares = (f"{count} of {rate.comparisons}" for count in counts)
        table.add_row(*map(plain, names), *shares, f"{rate.error_p95:.1%}")
    console, overall = Console(), rates(rows["all", ""])
    console.print(table)
    if overall.slowdowns_seen < 0.9 * overall.comparisons:
        console.print(
            f"A {SLOWDOWN:.0%} difference will often be called unsure here: "
            "stop other programs, or raise --budget."
        )
