"""`pytest tests/benchmarks`, with the options that pytest-benchmark's users expect."""

import json
import os
import subprocess
import sys
from pathlib import Path

SUITE = Path(__file__).parent.parent / "benchmarks"


def suite(folder, *options):
    command = [sys.executable, "-m", "pytest", SUITE, "--case", "matmul:8,16", "--devices", "cpu"]
    command += ["--benchmark-max-time", "0.01", "-p", "no:cacheprovider", *options]
    # pytest-benchmark turns itself off where it finds the variables of an xdist worker.
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, env=env)


def test_json_autosave_and_compare(plugin, tmp_path):
    first = suite(tmp_path, "--frameworks=numpy", "--benchmark-autosave", "--benchmark-json=b.json")
    assert first.returncode == 0, first.stdout
    saved = json.loads((tmp_path / "b.json").read_text())["benchmarks"]
    assert [each["group"] for each in saved] == ["matmul:8", "matmul:16"]
    assert saved[0]["extra_info"]["agreement"]["bits"] == 24

    slow = plugin("numpy", "def matmul(self, a, b):\n    time.sleep(0.05)\n    return a @ b")
    compare = "--benchmark-compare", "--benchmark-compare-fail=min:1000%"
    second = suite(tmp_path, f"--frameworks={slow}", *compare)
    assert second.returncode != 0
    assert "Performance has regressed" in second.stdout + second.stderr


def test_a_wrong_answer_fails_and_is_not_timed(plugin, tmp_path):
    wrong = plugin("wrong", "def matmul(self, a, b): return a * b")
    run = suite(tmp_path, f"--frameworks={wrong}")
    assert "2 failed" in run.stdout and "mismatch" in run.stdout
    assert "Name (time in" not in run.stdout
