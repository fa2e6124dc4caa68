"""Check real frameworks on seeded random cases, and count the right answers that are refused.

    python -m benchmarks.false_alarms [--cells N] [--seed N] [--frameworks A,B] [--device gpu:0]

Exits with 1 if any cell fails.
"""

import argparse
import math
import random
import time
from collections import Counter

from benchmarks.checks_only import checked, started
from harness.model.dtypes import DTYPES
from harness.model.results import FAILURES
from harness.planning.cases import parse_case
from harness.workloads.values import VALUES

WORKLOADS = ("matmul", "cosine", "gram", "cosine_topk", "sparse_matmul")


def random_case(workload: str, values: str, rng: random.Random, with_large: bool = True) -> str:
    """Mostly small and odd. Some have long sums, and some have more rows than are checked whole."""

    def side(most: int) -> int:
        return 1 if rng.random() < 0.1 else round(math.exp(rng.uniform(0, math.log(most))))

    m, k, n = rng.choices(
        [
            (side(150), side(1000), side(150)),
            (side(6), rng.randint(2000, 100_000), side(6)),
            (rng.randint(2100, 2400), side(20), rng.randint(2100, 2400)),
        ],
        weights=[80, 17, 3] if with_large else [1, 0, 0],
    )[0]
    options = f"values={values}"
    if workload == "matmul" and m * n < 10_000 and rng.random() < 0.25:
        options += f",batch={side(5)}"
    elif workload == "sparse_matmul":
        options += f",density={rng.choice([0.001, 0.03, 0.3, 1])}"
    elif workload == "cosine_topk":
        options += f",k={side(min(m, 50))}" + rng.choice(["", ",queries=1", f",queries={side(m)}"])
    shape = f"{m}x{k}x{n}" if workload.endswith("matmul") else f"{m}x{k}"
    return f"{workload}:{shape}:{options}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cells", type=int, default=2000, help="cells that must reach a verdict")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--frameworks", default="numpy,torch,tensorflow,paddle,jax,faiss")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()

    rng, start = random.Random(options.seed), time.monotonic()
    statuses: Counter[str] = Counter()
    verdicts: Counter[str] = Counter()
    cases, closest = 0, (0.0, "")
    with started(options.frameworks.split(","), options.threads, options.device) as run:
        while statuses["ok"] + statuses["mismatch"] < options.cells:
            workload = WORKLOADS[cases % len(WORKLOADS)]
            (case,) = parse_case(random_case(workload, rng.choice(list(VALUES)), rng))
            cases += 1
            # On a CPU, tf32 would start a second set of workers only to be refused.
            dtypes = [name for name in DTYPES if name != "tf32" or options.device != "cpu"]
            for cell in checked(run, case, dtypes=dtypes, seed=options.seed):
                statuses[cell.status] += 1
                if cell.status in ("ok", "mismatch"):
                    verdicts.update([cell.workload, cell.contender, cell.dtype])
                if cell.status in FAILURES:
                    print(f"{cell.id}: {cell.status}: {cell.reason}", flush=True)
                elif cell.status == "ok" and cell.agreement:
                    closest = max(closest, (cell.agreement.bound_used or 0.0, cell.id))
            if not verdicts and cases >= len(WORKLOADS):
                parser.error("none of these frameworks runs on that device")

    failed = sum(statuses[status] for status in FAILURES)
    print(f"{cases} cases in {time.monotonic() - start:.0f} s: {dict(statuses)}")
    print(f"verdicts: {dict(verdicts)}")
    print(f"largest share of a bound used: {closest[0]:.2f}, by {closest[1]}")
    print(f"false alarms: {failed}")
    return int(failed > 0)


if __name__ == "__main__":
    raise SystemExit(main())
