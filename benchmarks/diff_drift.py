"""How often `diff --fail-slower 10%` fires on unchanged runs, and whether it sees a 30% slowdown.

    python -m benchmarks.diff_drift --runs 21 --out /tmp/drift    # makes default runs
    python -m benchmarks.diff_drift /tmp/drift/*                  # or reads existing ones

The slowdown is planted in the saved samples: each contender in turn has its times in the later run
of each pair multiplied by 1.3, so it carries that run's real noise and drift.
"""

import argparse
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from statistics import median

from harness.analysis.diff import cell_changes, gate
from harness.analysis.grouping import grouped
from harness.analysis.standings import standings
from harness.model import storage
from harness.model.results import Results
from harness.stats.verdicts import assign_verdicts_and_ranks

MARGIN = 0.1
SLOWDOWN = 1.3
PAIRS_PER_FALSE_ALARM = 20


def make_runs(count: int, out: Path) -> list[Path]:
    folders = [out / f"{number:03}" for number in range(count)]
    for folder in folders:
        print(f"running {folder}", flush=True)
        command = [sys.executable, "-m", "harness", "compare", "--out", str(folder)]
        command += ["--frameworks", "numpy,torch,tensorflow,paddle"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return folders


def slowed(results: Results, label: str) -> Results:
    planted = results.model_copy(deep=True)
    for cell in planted.cells:
        if cell.contender == label and cell.median_s:
            cell.samples_s = [sample * SLOWDOWN for sample in cell.samples_s]
            cell.median_s *= SLOWDOWN
    for cells in planted.by_case().values():
        assign_verdicts_and_ranks(cells)
    return planted


def caught(old: Results, new: Results, label: str) -> bool:
    """Only an alarm about the slowed contender counts."""
    changes = cell_changes(old, slowed(new, label))
    return bool(gate([each for each in changes if each.cell.contender == label], MARGIN))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path, help="existing runs, in order")
    parser.add_argument("--runs", type=int, default=21, help="how many to make, if none is given")
    parser.add_argument("--out", type=Path, default=Path("reports/diff-drift"))
    options = parser.parse_args()
    if (len(options.folders) or options.runs) < 2:
        parser.error("it takes at least two runs")
    runs = [storage.load(path) for path in options.folders or make_runs(options.runs, options.out)]
    pairs = list(pairwise(runs))
    bounds = [each.within for run in runs for each in standings(run) if each.outcome != "unsure"]
    print(
        f"of {sum(len(run.by_case()) for run in runs)} cases, {len(bounds)} have a bound: "
        f"{sum(each <= 0.1 for each in bounds)} of at most 10%, the widest {max(bounds):.1%}"
    )

    gaps = grouped((c for run in runs for c in run.cells if c.versus), lambda cell: cell.id)
    held = [
        cell.versus.low <= median(each.versus.ratio for each in own) <= cell.versus.high
        for own in gaps.values()
        for cell in own
    ]
    print(f"{sum(held)} of {len(held)} intervals hold the median ratio of all the runs")

    false_alarms, drifts = 0, []
    for number, (old, new) in enumerate(pairs, 1):
        changes = cell_changes(old, new)
        fired = gate(changes, MARGIN)
        false_alarms += bool(fired)
        for line in fired:
            print(f"pair {number}: {line}")
        drifts += [pair.ratio for each in changes if (pair := each.pair)]
    print(
        f"unchanged cells took {min(drifts):.2f}× to {max(drifts):.2f}× as long as the run before"
    )
    print(f"fired on {false_alarms} of {len(pairs)} unchanged pairs (target: at most 1 in 20)")

    missed = 0
    for label in dict.fromkeys(cell.contender for cell in runs[0].cells if cell.status == "ok"):
        catches = sum(caught(old, new, label) for old, new in pairs)
        missed += len(pairs) - catches
        print(f"caught {label} slowed by 30% in {catches} of {len(pairs)} pairs")
    return int(false_alarms * PAIRS_PER_FALSE_ALARM > len(pairs) or missed > 0)


if __name__ == "__main__":
    sys.exit(main())
