"""What the pytest plugin adds to a run that does not use it: paired runs of one empty test."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAIRS = 30


def seconds(folder, *options):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=folder, capture_output=True, check=True
    )
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_nothing.py").write_text("def test_nothing(): pass")
        added = [seconds(folder) - seconds(folder, "-p", "no:harness") for _ in range(PAIRS)]
    low, middle, high = (1e3 * each for each in statistics.quantiles(added))
    print(f"{middle:.0f} ms, the median of {PAIRS} pairs (quartiles {low:.0f} and {high:.0f})")
