"""The harness beside pytest-benchmark, torch.utils.benchmark and pyperf, each at its defaults.

python -m benchmarks.peers error [--trials N]   the ratio between equals in differing processes
python -m benchmarks.peers wall [--trials N]    the default run's wall time over the same cells
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pyperf

import harness
from harness.commands.calibrate import random_cases, trial
from harness.model.results import Settings
from harness.stats.verdicts import PROCESS_BIAS

FOUR = "numpy,torch,tensorflow,paddle"


def python(cells: list, *arguments: object) -> str:
    command, variables = [sys.executable, *map(str, arguments)], {"CELLS": json.dumps(cells)}
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def with_pytest_benchmark(cells: list, file: Path) -> list[float]:
    python(cells, "-m", "pytest", "benchmarks/plain_cells.py", f"--benchmark-json={file}")
    return [each["stats"]["median"] for each in json.loads(file.read_text())["benchmarks"]]


def with_torch(cells: list, file: Path) -> list[float]:
    return json.loads(python(cells, "-m", "benchmarks.plain_cells"))


def with_pyperf(cells: list, file: Path) -> list[float]:
    python(cells, "-m", "benchmarks.plain_cells", "-o", file, "--inherit-environ", "CELLS")
    return [each.median() for each in pyperf.BenchmarkSuite.load(str(file))]


PEERS = {
    "pytest-benchmark": with_pytest_benchmark,
    "torch.utils.benchmark": with_torch,
    "pyperf": with_pyperf,
}


def error(trials: int, folder: Path) -> None:
    """A peer times the sizes in one process and then in another, as its users compare two builds.

    It names a winner here when its medians differ by the harness's own margin.
    """
    rows: dict[str, list] = {name: [] for name in ["harness", *PEERS]}
    rng = random.Random()
    for number in range(trials):
        cases = random_cases(5, rng)
        for each in trial("numpy", Settings(cases=cases), rng, slowdowns=[]):
            won = each.double.verdict in ("faster", "slower")
            rows["harness"].append((abs(each.double.ratio - 1), won))
        shapes = [[int(case.partition(":")[2])] * 3 for case in cases]
        for name, peer in PEERS.items():
            sides = []
            for side, history in enumerate(rng.sample(range(1, 2**31), 2)):
                cells = [["numpy", "matmul", shape, history] for shape in shapes]
                sides.append(peer(cells, folder / f"{name}-{number}-{side}.json"))
            errors = np.abs(np.divide(*sides) - 1)
            rows[name] += [(off, off > PROCESS_BIAS) for off in errors]
    p95 = {}
    for name, row in rows.items():
        errors, winners = zip(*row, strict=True)
        p95[name] = np.percentile(errors, 95)
        print(f"{name:22} of {len(row)}: winners {sum(winners)}, p95 error {p95[name]:.1%}")
    print(f"p95 error over the best peer's: {p95.pop('harness') / min(p95.values()):.2f}")


def wall(trials: int, folder: Path) -> None:
    ratios = []
    for number in range(trials):
        out, start = folder / str(number), time.monotonic()
        python([], "-m", "harness", "compare", "--frameworks", FOUR, "--out", out)
        ours = time.monotonic() - start
        cells = [[c.contender, c.workload, c.shape, 0] for c in harness.load(out).cells]
        start = time.monotonic()
        python(cells, "-m", "pytest", "benchmarks/plain_cells.py")
        theirs = time.monotonic() - start
        ratios.append(ours / theirs)
        print(f"{len(cells)} cells: harness {ours:.1f} s, pytest-benchmark {theirs:.1f} s")
    print(f"median ratio: {median(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["error", "wall"])
    parser.add_argument("--trials", type=int, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"error": error, "wall": wall}[options.measure](options.trials, Path(folder))


if __name__ == "__main__":
    main()
