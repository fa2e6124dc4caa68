"""The `calibrate` command, which measures how small a difference this machine can resolve.

A *trial* runs one framework as several contenders whose true ratios are known. "first" is the
baseline. The *double* is the same code again, so its true ratio is 1, and to call it faster or
slower is to name a false winner. A *slowed* contender is the same code made slower on purpose by a
known fraction, and should be called slower. The command counts how often the verdicts are right.
"""

import random
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.analysis.grouping import grouped
from harness.analysis.wording import Statement
from harness.model.results import Cell, Settings, Versus
from harness.planning.contenders import ALL, parse_contender
from harness.planning.experiment import Experiment
from harness.planning.plan import plan
from harness.run.context import Progress
from harness.run.discovery import discover
from harness.run.measure import measure
from harness.run.reference import reference_for
from harness.views.table import Table, make_table
from harness.wire.errors import InputError
from harness.workloads.base import Case

MIN_SIZE, MAX_SIZE = 48, 1500  # of the random square matrices
SIZES_PER_TRIAL = 4
BAND_EDGES = 150, 500  # the summary groups the random sizes into bands that meet at these
SLOWDOWN = 0.1
MIN_DETECTION_RATE = 0.9  # the summary warns if the slowdown is seen less often than this


@dataclass(frozen=True)
class Comparison:
    """One case of one trial: how the double and each slowed contender compared with the first."""

    framework: str
    case: str
    """The case's text, or for a random size the name of its band."""
    double: Versus
    slowed: dict[float, Versus]
    """The slowed contenders' ratios, by the fraction by which each was slowed."""


class Rates:
    """Counts of how often some comparisons went right and wrong."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        doubles = [comparison.double for comparison in comparisons]
        self.false_winners = sum(double.verdict in ("faster", "slower") for double in doubles)
        self.covered = sum(double.low <= 1 <= double.high for double in doubles)
        """How many of the doubles' intervals contain the true ratio, 1."""
        self.error_p95 = float(np.percentile([abs(double.ratio - 1) for double in doubles], 95))
        """The 95th percentile of the distance from a double's ratio to 1."""
        self.seen: Counter[float] = Counter()
        """How many times each slowdown was called slower."""
        for comparison in comparisons:
            for slowdown, versus in comparison.slowed.items():
                if versus.verdict == "slower":
                    self.seen[slowdown] += 1


def random_cases(count: int, rng: random.Random) -> list[str]:
    """Return square products in random order, one from each of `count` equal ranges of log size."""
    cases = []
    for stratum in rng.sample(range(count), count):
        position = (stratum + rng.random()) / count
        size = round(MIN_SIZE * (MAX_SIZE / MIN_SIZE) ** position)
        cases.append(f"matmul:{size}")
    return cases


def _band(case: Case) -> str:
    """Return the name of the band of sizes that a case is in, such as "matmul, 150 to 500"."""
    edges = [MIN_SIZE, *BAND_EDGES, MAX_SIZE]
    index = bisect(BAND_EDGES, case.shape[0])
    return f"{case.workload.name}, {edges[index]} to {edges[index + 1]}"


def trial(
    framework: str, settings: Settings, rng: random.Random, slowdowns: Sequence[float] = (SLOWDOWN,)
) -> Iterator[Comparison]:
    """Run one trial of a framework, and yield a comparison for each case.

    Each contender gets fresh processes. These import a few random modules and allocate some random
    blocks, as chosen by `variation_seed`, so that even equal code runs in unequal processes.
    """
    if framework == ALL or len(settings.devices) > 1 or len(settings.threads) > 1:
        raise InputError("calibrate takes frameworks by name, one device and one thread count")
    spec = parse_contender(framework)
    # `framework` is [LABEL=]NAME[@PYTHON]. Its label is dropped, as each contender gets its own.
    unlabelled = spec.text.removeprefix(f"{spec.label}=") if spec.labelled else spec.text
    # By each contender's label, the fraction by which its calls are slowed.
    handicaps = {"first": 0.0, "double": 0.0}
    handicaps |= {f"slowed{slowdown}": slowdown for slowdown in slowdowns}
    overrides = {
        "cases": settings.cases or random_cases(SIZES_PER_TRIAL, rng),
        "devices": settings.devices or ["cpu"],
        "frameworks": [f"{label}={unlabelled}" for label in handicaps],
    }
    experiment = Experiment(settings.model_copy(update=overrides))
    with discover(experiment, variation_seed=rng.randrange(1, 2**31)) as run:
        for contender in run.contenders:
            contender.spec = replace(contender.spec, handicap=handicaps[contender.spec.label])
        for planned in plan(run):
            with reference_for(run, planned) as reference:
                cells = measure(run, planned, reference).cells
            for cell in cells:
                if cell.status != "ok":
                    raise InputError(f"cannot calibrate {spec.label} on {cell.case}: {cell.reason}")
            ratios = _ratios_by_contender(cells)
            slowed = {handicap: ratios[label] for label, handicap in handicaps.items() if handicap}
            name = planned.case.text if settings.cases else _band(planned.case)
            yield Comparison(spec.label, name, ratios["double"], slowed)


def _ratios_by_contender(cells: Sequence[Cell]) -> dict[str, Versus]:
    """Return each contender's ratio to the baseline, by its label.

    A contender has one cell (measurement) for each dtype, mode and implementation that it runs. The
    earliest that has a ratio is used.
    """
    ratios: dict[str, Versus] = {}
    for cell in cells:
        if cell.versus:
            ratios.setdefault(cell.contender, cell.versus)
    return ratios


def calibrate(
    settings: Settings, trials: int, progress: Progress
) -> tuple[list[Table], list[Statement]]:
    """Run the trials of each framework, and return the tables and statements to print."""
    comparisons: list[Comparison] = []
    for framework in settings.frameworks or ["numpy"]:
        for number in range(1, trials + 1):
            progress(f"{framework}, trial {number} of {trials}")
            comparisons += trial(framework, settings, random.Random())
    return summary(comparisons)


def summary(comparisons: Sequence[Comparison]) -> tuple[list[Table], list[Statement]]:
    """Return a table of the rates, and a warning if the slowdown was often missed."""
    groups = grouped(comparisons, lambda comparison: (comparison.framework, comparison.case))
    rows = [_row(framework, case, group) for (framework, case), group in groups.items()]
    rows.append(_row("all", "", comparisons))
    columns = [
        "framework",
        "case",
        "winner named between equals",
        "interval holds 1",
        f"{SLOWDOWN:.0%} slowdown seen",
        "ratio's error, p95",
    ]
    advice = []
    if Rates(comparisons).seen[SLOWDOWN] < MIN_DETECTION_RATE * len(comparisons):
        remedy = "stop other programs, or raise --budget"
        text = f"A {SLOWDOWN:.0%} difference will often be called unsure here: {remedy}."
        advice.append(Statement("Unsure", text, "warn"))
    return [make_table("Calibration", columns, rows)], advice


def _row(framework: str, case: str, comparisons: Sequence[Comparison]) -> list[str]:
    rates, total = Rates(comparisons), len(comparisons)
    return [
        framework,
        case,
        f"{rates.false_winners} of {total}",
        f"{rates.covered} of {total}",
        f"{rates.seen[SLOWDOWN]} of {total}",
        f"{rates.error_p95:.1%}",
    ]
