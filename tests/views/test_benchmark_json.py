import json
import subprocess
import sys

import pytest
from pytest_benchmark.stats import Stats

from harness.views import benchmark_json
from tests.views.constructed import cell, run


def test_the_statistics_are_those_that_pytest_benchmark_would_give():
    noisy = cell("a", 1e-3, noise=0.5, count=14)
    (entry,) = json.loads(benchmark_json.render(run([noisy])))["benchmarks"]
    theirs = Stats()
    for sample in noisy.samples_s:
        theirs.update(sample)
    for key in ("min", "max", "mean", "stddev", "median", "ops", "rounds", "stddev_outliers"):
        assert entry["stats"][key] == pytest.approx(getattr(theirs, key))


def test_pytest_benchmark_compares_it(tmp_path):
    cells = [cell("a", 1e-3), cell("b", 2e-3, count=1), cell("c", 1e-9, status="mismatch")]
    (tmp_path / "benchmark.json").write_text(benchmark_json.render(run(cells)))
    command = [sys.executable, "-m", "pytest_benchmark", "compare", "benchmark.json", "--csv=out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "'matmul:256': 2 tests" in done.stdout
    assert cells[1].id in (tmp_path / "out.csv").read_text()
