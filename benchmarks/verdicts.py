"""How often identical contenders get a winner, and how often a planted 10% slowdown is seen.

python -m benchmarks.verdicts [--neighbour] [--trials N] [--frameworks A,B] [--keep FILE]
"""

import argparse
import json
import multiprocessing
import random
import time
from collections.abc import Sequence
from pathlib import Path

from harness.commands.calibrate import SLOWDOWN, Comparison, Rates, trial
from harness.model.results import Settings

SIZES = [64, 256, 512, 1000, 1500]
SETTINGS = Settings(cases=[f"matmul:{size}" for size in SIZES])


def take_a_core_in_bursts() -> None:
    rng = random.Random(0)
    while True:
        until = time.monotonic() + rng.uniform(0.05, 1)
        while time.monotonic() < until:
            pass
        time.sleep(rng.uniform(0.05, 1))


def show(title: str, comparisons: Sequence[Comparison]) -> None:
    rate = Rates(comparisons)
    seen = f", slowdown seen {rate.slowdowns_seen}" if comparisons[0].slowed else ""
    print(
        f"{title:28} of {len(comparisons):3}: winners {rate.false_winners}, ties {rate.ties}"
        f"{seen}, p95 error {rate.error_p95:.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frameworks", default="numpy,torch,tensorflow,paddle")
    parser.add_argument("--trials", type=int, default=10, help="each in fresh workers")
    parser.add_argument("--neighbour", action="store_true", help="and plant no slowdown")
    parser.add_argument("--keep", type=Path, help="a file for every comparison's figures")
    options = parser.parse_args()
    if options.neighbour:
        multiprocessing.Process(target=take_a_core_in_bursts, daemon=True).start()

    frameworks, found = options.frameworks.split(","), list[Comparison]()
    for framework in frameworks * options.trials:
        slowdown = 0 if options.neighbour else SLOWDOWN
        found += trial(framework, SETTINGS, slowdown)
        if options.keep:
            options.keep.write_text(json.dumps(found, default=vars))
    for framework in frameworks:
        own = [each for each in found if each.framework == framework]
        show(f"{framework}, 64", [each for each in own if each.case == "matmul:64"])
        show(f"{framework}, 256 to 1500", [each for each in own if each.case != "matmul:64"])
    show("all", found)


if __name__ == "__main__":
    main()
