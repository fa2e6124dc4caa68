"""The adapters beside other code for the same job, checked and timed by `compare`.

python -m benchmarks.adapter_speed recipes     other scale-safe recipes in the same framework
python -m benchmarks.adapter_speed cosine      scikit-learn's cosine_similarity
python -m benchmarks.adapter_speed neighbours  scikit-learn's and FAISS's exact search
"""

import argparse
from functools import partial
from pathlib import Path
from timeit import Timer

import numpy as np
from sklearn.metrics.pairwise import cosine_similarity

import harness
from frameworks.numpy import NumpyAdapter
from harness.model.units import size
from harness.stats.estimates import median_ratio
from harness.stats.verdicts import versus

RIVALS = Path(__file__).parent / "rivals"
FOUR = ["numpy", "torch", "tensorflow", "paddle"]
SKLEARN = str(RIVALS / "in_sklearn.py")


def measured(*cases, **options):
    results = harness.compare(*cases, devices="cpu", **options)
    for cell in results.cells:
        if cell.status not in ("ok", "unsupported"):
            print(f"{cell.id}: {cell.status}: {cell.reason}")
    return [[c for c in cells if c.status == "ok"] for cells in results.by_case().values()]


def beside(cell, other):
    found = versus(cell, other)
    return f"{found.ratio:.2f}× ({found.low:.2f} to {found.high:.2f})"


def recipes():
    cases = "matmul:1000,1500", "gram:1500", "cosine:943x1682,1500x1000"
    for name in FOUR:
        file = RIVALS / f"in_{name}.py"
        for own, *others in measured(*cases, frameworks=[file], modes="eager,compiled", budget=2):
            best = min(others, key=lambda cell: cell.median_s)
            print(f"{name} {own.case}: {beside(own, best)} the best recipe, {best.mode}")


def cosine():
    """In one process, since `compare` refuses to time scikit-learn's: it is wrong at tiny norms."""
    x = np.random.default_rng(0).standard_normal((943, 1682), np.float32)
    ours, theirs = (Timer(partial(f, x)) for f in (NumpyAdapter().cosine, cosine_similarity))
    found = median_ratio([ours.timeit(1) / theirs.timeit(1) for _ in range(300)])
    print(f"numpy: {found.value:.2f}× ({found.low:.2f} to {found.high:.2f}) scikit-learn's time")


def neighbours():
    case, contenders = "cosine_topk:2000x384,20000x384:k=10", ["numpy", "torch", "faiss", SKLEARN]
    for cells in measured(case, frameworks=contenders, budget=10):
        for cell in cells:
            seconds, memory = cell.median_s + cell.phases.index_s, size(cell.host_peak_bytes)
            print(f"{cell.case} {cell.contender}: {seconds:.3g} s with the index, {memory}")


if __name__ == "__main__":
    measures = {each.__name__: each for each in (recipes, cosine, neighbours)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=measures)
    measures[parser.parse_args().measure]()
