"""What a machine can resolve: a contender against its double, and against itself slowed."""

import random
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.analysis.grouping import grouped
from harness.analysis.wording import Statement
from harness.model.results import Settings, Versus
from harness.planning.contenders import ALL, parse_contender
from harness.planning.experiment import Experiment
from harness.planning.plan import plan
from harness.run.discovery import Progress, discover
from harness.run.measure import measure
from harness.run.reference import reference_for
from harness.views.table import Table, table
from harness.wire.errors import InputError
from harness.workloads.base import Case

SIZES = 48, 1500
SIZES_A_TRIAL = 4
BANDS = 150, 500
SLOWDOWN = 0.1


@dataclass(frozen=True)
class Comparison:
    """One case in one trial: the double and each slowed one, against the first."""

    framework: str
    case: str
    double: Versus
    slowed: dict[float, Versus]
    """By the share that was planted."""


class Rates:
    """How often these comparisons went right and wrong. Between equals the true ratio is 1."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        doubles = [each.double for each in comparisons]
        self.false_winners = sum(double.verdict in ("faster", "slower") for double in doubles)
        self.covered = sum(double.low <= 1 <= double.high for double in doubles)
        slowed = (pair for each in comparisons for pair in each.slowed.items())
        self.seen = Counter(share for share, found in slowed if found.verdict == "slower")
        self.error_p95 = float(np.percentile([abs(double.ratio - 1) for double in doubles], 95))


def random_cases(count: int, rng: random.Random) -> list[str]:
    """Square products, one from each of `count` equal stretches of a logarithmic scale."""
    shares = [(place + rng.random()) / count for place in rng.sample(range(count), count)]
    return [f"matmul:{round(SIZES[0] * (SIZES[1] / SIZES[0]) ** share)}" for share in shares]


def _band(case: Case) -> str:
    edges, place = [SIZES[0], *BANDS, SIZES[1]], bisect(BANDS, case.shape[0])
    return f"{case.workload.name}, {edges[place]} to {edges[place + 1]}"


def trial(
    framework: str, settings: Settings, rng: random.Random, slowdowns: Sequence[float] = (SLOWDOWN,)
) -> Iterator[Comparison]:
    """Each case once, in fresh workers that differ in their imports and allocations."""
    if framework == ALL or len(settings.devices) > 1 or len(settings.threads) > 1:
        raise InputError("calibrate takes frameworks by name, one device and one thread count")
    spec = parse_contender(framework)
    target = spec.text.removeprefix(f"{spec.label}=") if spec.labelled else spec.text
    handicaps = {"first": 0.0, "double": 0.0} | {f"slowed{share}": share for share in slowdowns}
    own = {
        "cases": settings.cases or random_cases(SIZES_A_TRIAL, rng),
        "devices": settings.devices or ["cpu"],
        "frameworks": [f"{label}={target}" for label in handicaps],
    }
    with discover(
        Experiment(settings.model_copy(update=own)), variation_seed=rng.randrange(1, 2**31)
    ) as run:
        for each in run.contenders:
            each.spec = replace(each.spec, handicap=handicaps[each.spec.label])
        for planned in plan(run):
            with reference_for(run, planned) as reference:
                cells, _ = measure(run, planned, reference)
            for cell in (cell for cell in cells if cell.status != "ok"):
                raise InputError(f"cannot calibrate {spec.label} on {cell.case}: {cell.reason}")
            firsts = {cell.contender: cell.versus for cell in reversed(cells) if cell.versus}
            slowed = {share: firsts[label] for label, share in handicaps.items() if share}
            name = planned.case.text if settings.cases else _band(planned.case)
            yield Comparison(spec.label, name, firsts["double"], slowed)


def calibrate(
    settings: Settings, trials: int, progress: Progress
) -> tuple[list[Table], list[Statement]]:
    found: list[Comparison] = []
    for framework in settings.frameworks or ["numpy"]:
        for number in range(1, trials + 1):
            progress(f"{framework}, trial {number} of {trials}")
            found += trial(framework, settings, random.Random())
    return summary(found)


def summary(found: Sequence[Comparison]) -> tuple[list[Table], list[Statement]]:
    rows, overall = [], Rates(found)
    for names, own in [
        *grouped(found, lambda c: (c.framework, c.case)).items(),
        (("all", ""), found),
    ]:
        rate = Rates(own)
        counts = rate.false_winners, rate.covered, rate.seen[SLOWDOWN]
        rows.append([*names, *(f"{n} of {len(own)}" for n in counts), f"{rate.error_p95:.1%}"])
    columns = [
        "winner named between equals",
        "interval holds 1",
        f"{SLOWDOWN:.0%} slowdown seen",
        "ratio's error, p95",
    ]
    remedy = "stop other programs, or raise --budget"
    text = f"A {SLOWDOWN:.0%} difference will often be called unsure here: {remedy}."
    advice = [Statement("Unsure", text, "warn")] * (overall.seen[SLOWDOWN] < 0.9 * len(found))
    return [table("Calibration", ["framework", "case", *columns], rows)], advice
