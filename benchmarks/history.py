"""How many steps a history finds in unchanged runs, whether it finds a planted one, and its speed.

    python -m benchmarks.diff_drift --runs 50 --out /tmp/drift
    python -m benchmarks.history /tmp/drift/*

Each contender in turn is slowed by 30% in the saved samples, from the middle run on. Its versions
stay as they were, so nothing but the times gives the step away.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.diff_drift import slowed
from harness.analysis.history import describe_step, describe_when, history
from harness.model import storage


def time_report(folders: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "history.html")
        command = [
            sys.executable,
            "-m",
            "harness",
            "report",
            *map(str, folders),
            "--out",
            str(page),
        ]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds, size = time.perf_counter() - start, page.stat().st_size
    print(f"the report of {len(folders)} runs took {seconds:.1f} s and has {size / 1e6:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path, help="unchanged runs, oldest first")
    folders = parser.parse_args().folders
    time_report(folders)

    runs, names = list(map(storage.load, folders)), [folder.name for folder in folders]
    found = history(runs, names)
    for step in found.steps:
        print(f"{describe_when(found, step)}: {step.after.cell.id} {describe_step(step)}")
    moves = sum(len(line) - 1 for line in found.lines.values())
    print(f"{len(found.steps)} false steps in {moves} moves of {len(found.lines)} cells")

    middle = len(runs) // 2
    for label in dict.fromkeys(line[0].cell.contender for line in found.lines.values()):
        planted = history(runs[:middle] + [slowed(run, label) for run in runs[middle:]], names)
        cases = [
            str(step.after.cell.case)
            for step in planted.steps
            if step.after.cell.contender == label
            and step.before.run < middle <= step.after.run
            and describe_step(step).endswith("slower")
        ]
        cells = sum(line[0].cell.contender == label for line in planted.lines.values())
        print(f"found {label} slower in {len(cases)} of {cells} cells: {', '.join(cases)}")


if __name__ == "__main__":
    main()
