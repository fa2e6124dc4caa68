"""What a machine can resolve: a contender against its double, and against itself slowed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.analysis.grouping import grouped
from harness.analysis.wording import Statement
from harness.model.results import Settings, Versus
from harness.planning.contenders import ALL, parse_contender
from harness.planning.plan import plan
from harness.run.discovery import discover
from harness.run.measure import measure
from harness.run.reference import reference_for
from harness.views.table import Table, table
from harness.wire.errors import InputError

CASES = ["matmul:64,256,1000"]
SLOWDOWN = 0.1


@dataclass(frozen=True)
class Comparison:
    """One case in one trial: the double and the slowed one, each against the first."""

    framework: str
    case: str
    double: Versus
    slowed: Versus | None


class Rates:
    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        doubles = [each.double for each in comparisons]
        self.false_winners = sum(double.verdict in ("faster", "slower") for double in doubles)
        self.ties = sum(double.verdict == "tie" for double in doubles)
        self.slowdowns_seen = sum(c.slowed.verdict == "slower" for c in comparisons if c.slowed)
        self.error_p95 = float(np.percentile([abs(double.ratio - 1) for double in doubles], 95))


def trial(framework: str, settings: Settings, slowdown: float = SLOWDOWN) -> Iterator[Comparison]:
    """Each case once, in fresh workers. With no `slowdown` only the doubles run."""
    if framework == ALL or len(settings.devices) > 1 or len(settings.threads) > 1:
        raise InputError("calibrate takes frameworks by name, one device and one thread count")
    spec = parse_contender(framework)
    target = spec.text.removeprefix(f"{spec.label}=") if spec.labelled else spec.text
    own = {"cases": settings.cases or CASES, "devices": settings.devices or ["cpu"]}
    own["frameworks"] = [f"first={target}", f"double={target}"]
    with discover(settings.model_copy(update=own)) as run:
        if slowdown:
            slowed = replace(run.contenders[0].spec, label="slowed", handicap=slowdown)
            run.contenders.append(replace(run.contenders[0], spec=slowed))
        for planned in plan(run):
            with reference_for(run, planned) as reference:
                cells, _ = measure(run, planned, reference)
            for cell in (cell for cell in cells if cell.status != "ok"):
                raise InputError(f"cannot calibrate {spec.label} on {cell.case}: {cell.reason}")
            firsts = {cell.contender: cell.versus for cell in reversed(cells)}
            assert firsts["double"]
            yield Comparison(spec.label, planned.case.text, firsts["double"], firsts.get("slowed"))


def summary(found: Sequence[Comparison]) -> tuple[list[Table], list[Statement]]:
    rows, overall = [], Rates(found)
    for names, own in [
        *grouped(found, lambda c: (c.framework, c.case)).items(),
        (("all", ""), found),
    ]:
        rate = Rates(own)
        counts = rate.false_winners, rate.ties, rate.slowdowns_seen
        rows.append([*names, *(f"{n} of {len(own)}" for n in counts), f"{rate.error_p95:.1%}"])
    columns = [
        "winner named between equals",
        "tie",
        f"{SLOWDOWN:.0%} slowdown seen",
        "ratio's error, p95",
    ]
    remedy = "stop other programs, or raise --budget"
    text = f"A {SLOWDOWN:.0%} difference will often be called unsure here: {remedy}."
    advice = [Statement("Unsure", text, "warn")] * (overall.slowdowns_seen < 0.9 * len(found))
    return [table("Calibration", ["framework", "case", *columns], rows)], advice
