"""The adapters beside other code for the same job, checked and timed by `compare`.

python -m benchmarks.adapter_speed recipes     other scale-safe recipes in the same framework
python -m benchmarks.adapter_speed cosine      scikit-learn's cosine_similarity
python -m benchmarks.adapter_speed neighbours  scikit-learn's and FAISS's exact search
"""

import argparse
from pathlib import Path

import harness
from harness.model.units import size
from harness.stats.verdicts import versus

RIVALS = Path(__file__).parent / "rivals"
FOUR = ["numpy", "torch", "tensorflow", "paddle"]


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
    ((ours, theirs),) = measured("cosine:943x1682", frameworks=["numpy", "sklearn"], budget=5)
    print(f"numpy: {beside(ours, theirs)} scikit-learn's time")


def neighbours():
    contenders = [*FOUR, "jax", "faiss", "sklearn"]
    for cells in measured("cosine_topk:2000x384,20000x384:k=10", frameworks=contenders, budget=10):
        for cell in cells:
            seconds, memory = cell.median_s + cell.phases.index_s, size(cell.host_peak_bytes)
            print(f"{cell.case} {cell.contender}: {seconds:.3g} s with the index, {memory}")


if __name__ == "__main__":
    measures = {each.__name__: each for each in (recipes, cosine, neighbours)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=measures)
    measures[parser.parse_args().measure]()
