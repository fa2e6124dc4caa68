"""What a machine can resolve: a contender against its double, and against itself slowed."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness.cases import plan_cases
from harness.contenders import ALL, parse_contender
from harness.errors import InputError
from harness.machine import usable_cores
from harness.plan import plan_cells, require_possible
from harness.results import Settings, Versus
from harness.run.case import Run, measure_case
from harness.run.roster import Progress, assemble
from harness.run.workers import Pool

CASES = ["matmul:64,256,1000"]
SLOWDOWN = 0.1


@dataclass(frozen=True)
class Comparison:
    framework: str
    case: str
    double: Versus
    slowed: Versus | None


@dataclass(frozen=True)
class Rates:
    comparisons: int
    false_winners: int
    ties: int
    slowdowns_seen: int
    error_p95: float
    """Of the ratio between doubles, which is truly 1."""


def rates(comparisons: Sequence[Comparison]) -> Rates:
    doubles = [each.double for each in comparisons]
    return Rates(
        comparisons=len(comparisons),
        false_winners=sum(double.verdict in ("faster", "slower") for double in doubles),
        ties=sum(double.verdict == "tie" for double in doubles),
        slowdowns_seen=sum(bool(c.slowed and c.slowed.verdict == "slower") for c in comparisons),
        error_p95=float(np.percentile([abs(double.ratio - 1) for double in doubles], 95)),
    )


def trial(
    framework: str, settings: Settings, progress: Progress, slowdown: float = SLOWDOWN
) -> Iterator[Comparison]:
    """Each case once, in fresh workers. With no `slowdown` only the doubles run."""
    if framework == ALL or len(settings.devices) > 1 or len(settings.threads) > 1:
        raise InputError("calibrate takes frameworks by name, one device and one thread count")
    spec = parse_contender(framework)
    own = {"threads": settings.threads or [usable_cores()], "devices": settings.devices or ["cpu"]}
    settings = settings.model_copy(update=own | {"cases": settings.cases or CASES})
    cases = plan_cases(settings, [])
    target = spec.text.removeprefix(f"{spec.label}=") if spec.labelled else spec.text
    with tempfile.TemporaryDirectory(prefix="harness-") as folder, Pool(Path(folder)) as pool:
        texts = [f"first={target}", f"double={target}"]
        entrants = assemble(pool, texts, settings.threads[0], [], lambda message: None)
        require_possible(settings, entrants, f"{spec.label} has none")
        if slowdown:
            slowed = replace(entrants[0].spec, label="slowed", handicap=slowdown)
            entrants.append(replace(entrants[0], spec=slowed))
        run = Run(pool, entrants, settings, progress)
        for case in cases:
            cells = plan_cells(case, entrants, settings)
            measure_case(run, case, cells, Path(folder))
            for cell in (cell for cell in cells if cell.status != "ok"):
                raise InputError(f"cannot calibrate {spec.label} on {case.text}: {cell.reason}")
            firsts = {cell.contender: cell.versus for cell in reversed(cells)}
            assert firsts["double"]
            yield Comparison(spec.label, case.text, firsts["double"], firsts.get("slowed"))
