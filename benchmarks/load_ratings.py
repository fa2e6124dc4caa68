"""Time the reader against a bare pandas.read_csv on one file of ratings, side by side.

    python -m benchmarks.load_ratings [--ratings N] [--rounds N] [--shuffle]

Exits with 1 if the reader takes more than twice as long.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from harness.data.options import ReadOptions
from harness.data.read import read_matrix

TARGET = 2.0
USERS, ITEMS = 70_000, 10_000


def write_ratings(path: Path, count: int, shuffle: bool) -> float:
    """Write a file in the form of MovieLens's ratings.csv, and return the sum of its ratings."""
    rng = np.random.default_rng(0)
    pairs = rng.choice(USERS * ITEMS, count, replace=False)
    users, items = np.divmod(pairs if shuffle else np.sort(pairs), ITEMS)
    ratings = rng.integers(1, 11, count) / 2
    times = rng.integers(800_000_000, 1_700_000_000, count)
    table = pa.table({"userId": users + 1, "movieId": 7 * items + 1, "rating": ratings, "t": times})
    with path.open("wb") as file:
        file.write(b"userId,movieId,rating,timestamp\n")
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))
    return float(ratings.sum())


def time_call(call: Callable[[], object]) -> float:
    """Return the wall time of one call, in seconds."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> int:
    """Check that the file is read rightly, time both readers, and return the exit status."""
    parser = argparse.ArgumentParser(description="Time the reader against pandas.read_csv.")
    parser.add_argument("--ratings", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--shuffle", action="store_true", help="rows in no order")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")
        total = write_ratings(path, arguments.ratings, arguments.shuffle)
        matrix = read_matrix(path, ReadOptions())
        if (matrix.values.nnz, matrix.values.sum()) != (arguments.ratings, total):
            raise SystemExit("the matrix does not hold the ratings that were written")
        print(f"{matrix.summary}; {path.stat().st_size / 1e6:.0f} MB")
        ratios = []
        for _ in range(arguments.rounds):
            pandas_s = time_call(lambda: pd.read_csv(path))
            reader_s = time_call(lambda: read_matrix(path, ReadOptions()))
            ratio = reader_s / pandas_s
            ratios.append(ratio)
            print(
                f"pandas.read_csv {pandas_s:.2f} s, read_matrix {reader_s:.2f} s, ratio {ratio:.2f}"
            )
    median = statistics.median(ratios)
    print(f"median ratio {median:.2f}; the target is at most {TARGET:g}")
    return 1 if median > TARGET else 0


if __name__ == "__main__":
    raise SystemExit(main())
