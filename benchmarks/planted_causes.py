"""Whether `explain=True` names a planted cause of slowness first, and none in healthy code.

    python -m benchmarks.planted_causes [--prove | --no-proof] [PROBLEM ...]

The problems were written without sight of the code that explains. A *plant* is a small function
with one cause of slowness, and its *cure* is the same computation without that cause.

What is slow depends on the processor, so each plant is first *proved*: plain scripts, which are new
processes that never import the harness, time the plant and its cure in alternation. A plant that
is not 1.5 times as slow as its cure is left out. The harness then sees the plant alone.
"""

import argparse
import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parent.parent
CORES = psutil.cpu_count(logical=False) or 1
LEAST_RATIO = 1.5
PAIRS_OF_SCRIPTS = 3
WARM_UP_CALLS = 3
LEAST_CALLS = 5
SECONDS_PER_SCRIPT = 0.4


@dataclass(frozen=True)
class Program:
    """A function, with its arguments and the settings that it runs under."""

    function: Callable
    make_arguments: Callable[[], tuple]
    threads: int | None = None
    """The number of threads. None leaves the default."""
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables to set before its process starts."""


@dataclass(frozen=True)
class Plant:
    """A slow program, the kind of cause that makes it slow, and the program without that cause."""

    kind: str
    slow: Program
    cure: Program


def normal(*shape: int, dtype: str = "float64", seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def square_matrices(size: int, dtype: str = "float32") -> tuple:
    return normal(size, size, dtype=dtype), normal(size, size, dtype=dtype, seed=1)


def product(left, right):
    return left @ right


def path_length_by_loop(positions):
    total = 0.0
    for index in range(1, len(positions)):
        total += abs(positions[index] - positions[index - 1])
    return total


def path_length(positions):
    return np.abs(np.diff(positions)).sum()


def row_ranges_along_axis(table):
    return np.apply_along_axis(np.ptp, 1, table)


def row_ranges(table):
    return np.ptp(table, axis=1)


def squared_distances(points, centre):
    offsets = points - centre
    squares = offsets * offsets
    return squares.sum(axis=1)


def squared_distances_in_buffers(points, centre, offsets, squares):
    np.subtract(points, centre, out=offsets)
    np.multiply(offsets, offsets, out=squares)
    return squares.sum(axis=1)


def points_and_centre() -> tuple:
    return normal(600, 784), normal(784, seed=1)


def points_centre_and_buffers() -> tuple:
    points, centre = points_and_centre()
    return points, centre, np.empty_like(points), np.empty_like(points)


def compress_loudness(amplitudes):
    return amplitudes**0.6


def amplitudes_near(scale: float) -> tuple:
    return (np.random.default_rng(0).uniform(1, 2, 100_000) * scale,)


def power_iteration(matrix, vector):
    for _ in range(200):
        vector = matrix @ vector
    return vector


def first_column_total(table):
    return table[:, 0].sum()


def brightest_by_flatten(image):
    return image.flatten().argmax()


def brightest(image):
    return image.ravel().argmax()


def matrix_and_vector(vector_dtype: str) -> tuple:
    return normal(1500, 1000, dtype="float32"), normal(1000, dtype=vector_dtype, seed=1)


def softmax_in_torch(logits):
    return logits.softmax(dim=1)


def logits_in_torch() -> tuple:
    import torch

    return (torch.from_numpy(normal(256, 512, dtype="float32")),)


def square_tensors() -> tuple:
    import torch

    return tuple(torch.from_numpy(matrix) for matrix in square_matrices(1400))


def product_through_numpy(left, right):
    import torch

    return torch.from_numpy(left.numpy() @ right.numpy())


def leaky_relu(values):
    import jax.numpy as jnp

    return jnp.where(values > 0, values, 0.1 * values)


def activate_with_new_lambda(values):
    import jax

    return jax.jit(lambda batch: leaky_relu(batch))(values)


def activate(values):
    import jax

    return jax.jit(leaky_relu)(values)


def values_in_jax() -> tuple:
    import jax.numpy as jnp

    return (jnp.asarray(normal(256, 256, dtype="float32")),)


def count_two_step_paths(adjacency):
    return adjacency @ adjacency


def adjacency_matrix(dtype: str) -> tuple:
    return ((normal(250, 250) > 1).astype(dtype),)


def count_records(table):
    """Turn an array into nested lists, as for JSON, and return how many there are."""
    return len(table.tolist())


def count_records_uncollected(table):
    gc.disable()
    try:
        return count_records(table)
    finally:
        gc.enable()


def mean_after_polling(readings):
    time.sleep(0.005)
    return readings.mean(axis=0)


def column_means(readings):
    return readings.mean(axis=0)


def dot_in_tensorflow(left, right):
    import tensorflow as tf

    return tf.tensordot(left, right, axes=1)


def short_vectors() -> tuple:
    return normal(3, dtype="float32"), normal(3, dtype="float32", seed=1)


def short_vectors_in_tensorflow() -> tuple:
    import tensorflow as tf

    return tuple(tf.constant(vector) for vector in short_vectors())


def sort(values):
    return np.sort(values)


def spectra(signals):
    return np.fft.rfft(signals, axis=1)


def total(values):
    return values.sum()


def mean_price_by_shop(sales):
    return sales.groupby("shop")["price"].mean()


def sales_frame() -> tuple:
    import pandas as pd

    shops = np.random.default_rng(0).integers(0, 100, 500_000)
    return (pd.DataFrame({"shop": shops, "price": normal(500_000)}),)


def exponential(values):
    return np.exp(values)


def bin_indices(edges, values):
    return np.searchsorted(edges, values)


def cure_by_function(kind: str, slow: Callable, cure: Callable, make_arguments: Callable) -> Plant:
    """Return a plant whose cure is another function of the same arguments."""
    return Plant(kind, Program(slow, make_arguments), Program(cure, make_arguments))


PLANTS = {
    "plain_loop": cure_by_function(
        "Python loop", path_length_by_loop, path_length, lambda: (normal(20_000),)
    ),
    "apply_along_axis": cure_by_function(
        "Python loop", row_ranges_along_axis, row_ranges, lambda: (normal(2000, 64),)
    ),
    "temporaries": Plant(
        "page faults",
        Program(squared_distances, points_and_centre),
        Program(squared_distances_in_buffers, points_centre_and_buffers),
    ),
    # AMD's Zen 3 multiplies subnormal numbers at nearly full speed, but their powers are slow.
    "faded_signal": Plant(
        "subnormal numbers",
        Program(compress_loudness, lambda: amplitudes_near(1e-310)),
        Program(compress_loudness, lambda: amplitudes_near(1.0)),
    ),
    "table_column": Plant(
        "strided operands",
        Program(first_column_total, lambda: (normal(400_000, 16),)),
        Program(first_column_total, lambda: (np.asfortranarray(normal(400_000, 16)),)),
    ),
    "flatten": cure_by_function(
        "copies", brightest_by_flatten, brightest, lambda: (normal(1500, 2000, dtype="float32"),)
    ),
    "mixed_dtypes": Plant(
        "copies",
        Program(product, lambda: matrix_and_vector("float64")),
        Program(product, lambda: matrix_and_vector("float32")),
    ),
    "one_thread": Plant(
        "too few threads",
        Program(product, lambda: square_matrices(1400), threads=1),
        Program(product, lambda: square_matrices(1400), threads=CORES),
    ),
    "crowded_threads": Plant(
        "too many threads",
        Program(softmax_in_torch, logits_in_torch, threads=32 * CORES),
        Program(softmax_in_torch, logits_in_torch, threads=CORES),
    ),
    "jit_of_lambda": cure_by_function(
        "recompiling", activate_with_new_lambda, activate, values_in_jax
    ),
    "integer_product": Plant(
        "slow dtype",
        Program(count_two_step_paths, lambda: adjacency_matrix("int64")),
        Program(count_two_step_paths, lambda: adjacency_matrix("float64")),
    ),
    "old_core_type": Plant(
        "old instructions",
        Program(product, lambda: square_matrices(800), variables={"OPENBLAS_CORETYPE": "Nehalem"}),
        Program(product, lambda: square_matrices(800)),
    ),
    # PyTorch's MKL picks slow kernels on a processor that is not Intel's.
    "torch_product": cure_by_function(
        "generic kernels", product, product_through_numpy, square_tensors
    ),
    "nested_lists": cure_by_function(
        "garbage collector",
        count_records,
        count_records_uncollected,
        lambda: (np.random.default_rng(0).integers(0, 256, (40_000, 2, 2)),),
    ),
    "polling": cure_by_function(
        "waiting", mean_after_polling, column_means, lambda: (normal(1000, 500),)
    ),
    "tiny_tensors": Plant(
        "fixed cost",
        Program(dot_in_tensorflow, short_vectors_in_tensorflow),
        Program(product, short_vectors),
    ),
}
HEALTHY = {
    "float32_product": Program(product, lambda: square_matrices(1000)),
    "power_iteration": Program(power_iteration, lambda: (normal(400, 400) / 20, normal(400))),
    "sort": Program(sort, lambda: (normal(500_000),)),
    "fft": Program(spectra, lambda: (normal(128, 4096),)),
    "sum": Program(total, lambda: (normal(4_000_000),)),
    "groupby": Program(mean_price_by_shop, sales_frame),
    "matrix_vector": Program(product, lambda: (normal(2000, 2000), normal(2000, seed=1))),
    "exp": Program(exponential, lambda: (normal(500_000, dtype="float32"),)),
    "searchsorted": Program(bin_indices, lambda: (np.linspace(-4, 4, 1000), normal(100_000))),
}


def median_seconds(program: Program) -> float:
    """Return the median time of a call in this process, which acts as the plain script."""
    arguments = program.make_arguments()
    if program.threads is not None:
        # Libraries may cap a thread variable at the number of cores, but they obey these calls.
        threadpool_limits(program.threads)
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(program.threads)

    def time_call() -> float:
        start = time.perf_counter()
        result = program.function(*arguments)
        if hasattr(result, "block_until_ready"):
            result.block_until_ready()
        del result
        return time.perf_counter() - start

    for _ in range(WARM_UP_CALLS):
        time_call()
    seconds = []
    deadline = time.perf_counter() + SECONDS_PER_SCRIPT
    while len(seconds) < LEAST_CALLS or time.perf_counter() < deadline:
        seconds.append(time_call())
    return median(seconds)


def run_plain_script(name: str, side: str) -> float:
    """Return the seconds that a call takes in a new process. The side is "slow" or "cure"."""
    program = getattr(PLANTS[name], side)
    command = [sys.executable, "-m", "benchmarks.planted_causes", "--plain-script", side, name]
    environment = os.environ | program.variables
    script = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if script.returncode:
        raise RuntimeError(f"The plain script of {name} failed:\n{script.stderr}")
    return float(script.stdout.splitlines()[-1])


def prove(name: str) -> tuple[float, str]:
    """Return a plant's median time over its cure's, and a text that gives the spread and times."""
    slow_seconds, cure_seconds = [], []
    for _ in range(PAIRS_OF_SCRIPTS):
        slow_seconds.append(run_plain_script(name, "slow"))
        cure_seconds.append(run_plain_script(name, "cure"))
    ratios = [slow / cure for slow, cure in zip(slow_seconds, cure_seconds, strict=True)]
    return median(ratios), (
        f"planted/cure {median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f}, "
        f"{median(slow_seconds) * 1000:.3g} ms against {median(cure_seconds) * 1000:.3g} ms)"
    )


def explain(program: Program) -> tuple[list[str], str]:
    """Return the kinds that the harness names, most important first, and a text of its findings."""
    import harness  # Not at the top, so that the plain scripts run without it.

    options = {}
    if program.threads is not None:
        options["threads"] = program.threads
    arguments = program.make_arguments()
    with patch.dict(os.environ, program.variables):
        results = harness.compare(program.function, args=arguments, explain=True, **options)
    if not results.explanations:
        reasons = [cell.reason for cell in results.cells if cell.reason]
        return [], f"NO EXPLANATION {reasons}"

    explanation = results.explanations[0]
    kinds = [cause.kind for cause in explanation.causes]
    findings = [f"named {kinds}"]
    if explanation.causes:
        findings.append(f'because "{explanation.causes[0].because}"')
    for trial in explanation.trials:
        if trial.helps:
            findings.append(f"{trial.name} helps {1 / trial.confirmed.ratio:.2f}×")
    return kinds, "; ".join(findings)


def check_plants(names: list[str], with_proof: bool, with_harness: bool) -> list[str]:
    """Print a line for each plant, and return the lines of totals."""
    kept, left_out, right = [], [], []
    for name in names:
        plant = PLANTS[name]
        verdict, details = "proved", [plant.kind]
        if with_proof:
            ratio, proof = prove(name)
            details.append(proof)
        if with_proof and ratio < LEAST_RATIO:
            verdict = "LEFT OUT"
            left_out.append(name)
        else:
            kept.append(name)
            if with_harness:
                kinds, findings = explain(plant.slow)
                details.append(findings)
                verdict = "right" if kinds[:1] == [plant.kind] else "WRONG"
        if verdict == "right":
            right.append(name)
        print(f"{name:17} {verdict:11} {'; '.join(details)}", flush=True)

    totals = []
    kept_kinds = {PLANTS[name].kind for name in kept}
    if with_harness:
        right_kinds = {PLANTS[name].kind for name in right}
        totals.append(f"Right first: {len(right)} of {len(kept)} planted")
        totals.append(f"Distinct kinds right: {len(right_kinds)} of {len(kept_kinds)}")
    else:
        totals.append(f"Proved: {len(kept)} of {len(names)} plants, of {len(kept_kinds)} kinds")
    if left_out:
        totals.append(f"Left out, as under {LEAST_RATIO}× their cures here: {', '.join(left_out)}")
    return totals


def check_healthy(names: list[str]) -> str:
    """Print a line for each healthy problem, and return the line of their total."""
    false_alarms = 0
    for name in names:
        kinds, findings = explain(HEALTHY[name])
        verdict = "right"
        if kinds:
            verdict = "FALSE ALARM"
            false_alarms += 1
        print(f"{name:17} {verdict:11} healthy; {findings}", flush=True)
    return f"Healthy problems with any cause named: {false_alarms} of {len(names)}"


def processor_name() -> str:
    from harness.run.machine import describe

    return describe().cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    problems = [*PLANTS, *HEALTHY]
    parser.add_argument("names", nargs="*", default=problems, help=", ".join(problems))
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--prove", action="store_true", help="run only the plain scripts")
    mode.add_argument("--no-proof", action="store_true", help="skip the plain scripts")
    mode.add_argument("--plain-script", choices=["slow", "cure"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in options.names:
        if name not in problems:
            parser.error(f"no problem is called {name}; choose from {', '.join(problems)}")
    if options.plain_script:
        print(median_seconds(getattr(PLANTS[options.names[0]], options.plain_script)))
        return

    plants = [name for name in options.names if name in PLANTS]
    totals = check_plants(plants, with_proof=not options.no_proof, with_harness=not options.prove)
    if not options.prove:
        totals.append(check_healthy([name for name in options.names if name in HEALTHY]))
    print(f"\nOn {CORES} cores of {processor_name()}:", *totals, sep="\n")


if __name__ == "__main__":
    main()
