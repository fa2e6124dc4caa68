"""False alarms on right ports, and wrong ports caught: in every order, seed and dtype.

The right ports are judged together. The wrong one is judged beside one of them alone, with no
reference and no majority to help.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import permutations, product
from pathlib import Path

from benchmarks.ports import PROBLEMS, write_workload
from harness.model.results import Settings
from harness.planning.experiment import Experiment
from harness.planning.plan import plan
from harness.run.cell import Measurement
from harness.run.discovery import discover
from harness.run.measure import CHECK
from harness.run.reference import reference_for
from harness.run.remote_cell import RemoteCell

DTYPES = ["float64", "float32", "float16", "bfloat16"]
FRAMEWORKS = ["numpy", "torch", "jax", "tensorflow", "paddle"]


def judged(run, planned, cells):
    with reference_for(run, replace(planned, cells=cells)) as reference:
        done = {c.key: Measurement(RemoteCell(run, c, reference)).then(*CHECK) for c in cells}
        for cell in done.values():
            cell.remote.close()
    return done


def orders(cells, seed, every):
    found = list(map(list, permutations(cells)))
    return found if every else [found[seed // len(cells) % len(found)]]


def trials(names, seeds, dtypes, in_every_order):
    """For each port in each trial: the problem, dtype, seed, whether it is right, and its cell.

    Seeds that are not `in_every_order` take the orders in turn.
    """
    with tempfile.TemporaryDirectory() as folder:
        cases = [str(write_workload(name, Path(folder))) for name in names]
        settings = Settings(
            cases=cases, frameworks=FRAMEWORKS, devices=["cpu"], dtypes=dtypes, threads=[1]
        )
        with discover(Experiment(settings)) as started:
            for name, planned in zip(names, plan(started), strict=True):
                for seed, dtype in product(seeds, dtypes):
                    run = replace(
                        started, settings=started.settings.model_copy(update={"seed": seed})
                    )
                    cells = [c for c in planned.cells if c.key.dtype == dtype and not c.refusal]
                    (wrong,) = [c for c in cells if c.task.implementation == "wrong"]
                    right = [c for c in cells if c is not wrong]
                    for group in (right, [right[seed % len(right)], wrong]):
                        first, *others = (
                            judged(run, planned, each)
                            for each in orders(group, seed, seed in in_every_order)
                        )
                        for key, cell in first.items():
                            assert all(status(cell) == status(other[key]) for other in others), key
                            if group is right or key == wrong.key:
                                yield name, dtype, seed, group is right, cell


def status(cell):
    return cell.failure.status if cell.failure else "ok"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--dtypes", default=",".join(DTYPES))
    parser.add_argument("--orders", type=int, default=20, help="seeds to try in every order")
    options = parser.parse_args()
    counts, most = Counter(), Counter()
    for name, dtype, seed, right, cell in trials(
        options.names, range(options.seeds), options.dtypes.split(","), range(options.orders)
    ):
        counts[dtype, "right" if right else "wrong", status(cell)] += 1
        if right and not cell.failure:
            most[dtype] = max(most[dtype], *(each.outcome.bound_used or 0 for each in cell.judged))
        if status(cell) == ("mismatch" if right else "ok"):
            reason = cell.failure.reason[:200] if cell.failure else "passed"
            print(name, dtype, seed, cell.remote.planned.function, reason, flush=True)
    for key, count in sorted(counts.items()):
        print(*key, count)
    print("The largest share of an allowance that a right port used:", dict(most))


if __name__ == "__main__":
    main()
