"""Each training step as the harness times it, against the same model in a plain script.

The script imports its framework as it comes, and calls the step in a loop. The two take turns.
"""

import argparse
import importlib
import os
import signal
import subprocess
import sys
import time
from statistics import median

LOOP_S = 0.03


def script(framework, model, mode):
    import numpy as np

    from harness.worker.user_files import with_keys

    lib = importlib.import_module(framework)
    tensor, compile = {
        "torch": lambda: (lib.tensor, lib.compile),
        "tensorflow": lambda: (lib.constant, lib.function(jit_compile=mode == "xla")),
        "paddle": lambda: (lib.to_tensor, lambda f: lib.jit.to_static(f, full_graph=True)),
        "jax": lambda: (lib.numpy.asarray, lib.jit),
    }[framework]()
    file = importlib.import_module(f"harness.workloads.classifiers.{model}")
    arrays = file.inputs(file.SHAPES[0], np.random.default_rng(0), **file.KEYS)
    arrays = [tensor(a.astype(np.float32) if a.dtype.kind == "f" else a) for a in arrays]
    hooks = {"compile": (lambda f: f) if mode == "eager" else compile, "note": lambda text: None}
    step, _ = with_keys(file.SETUPS[framework], hooks)(*arrays)
    for _ in sys.stdin:
        float(step())
        start, steps = time.perf_counter(), 0
        while not steps or time.perf_counter() - start < LOOP_S:
            float(step())
            steps += 1
        print((time.perf_counter() - start) / steps, flush=True)


def turn(process):
    """Paused between turns as a worker is, or its threads would spin into the other's."""
    process.send_signal(signal.SIGCONT)
    print(file=process.stdin, flush=True)
    seconds = float(process.stdout.readline())
    process.send_signal(signal.SIGSTOP)
    return seconds


def beside_its_script(cell, rounds):
    from harness.run.rounds import WARMED_S
    from harness.run.turns import take_turn
    from harness.stats.estimates import median_ratio

    key, model = cell.remote.key, cell.remote.case.params["model"]
    command = [
        sys.executable,
        "-m",
        "benchmarks.training",
        "--script",
        key.contender,
        model,
        key.mode,
    ]
    env = os.environ | {"OMP_NUM_THREADS": str(key.threads)}  # Paddle would take one
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:
        try:
            turn(process)  # it compiles
            plain = []
            for number in range(rounds):
                cell = take_turn(number, cell, warm=cell.call_s < WARMED_S)
                plain.append(turn(process))
        finally:
            process.kill()
    ratio = median_ratio(
        [ours / theirs for ours, theirs in zip(cell.samples_s, plain, strict=True)]
    )
    print(
        f"{model} {key.contender} {key.mode}: {ratio.value:.2f}× ({ratio.low:.2f} to "
        f"{ratio.high:.2f}) the script's {median(plain) * 1e3:.3g} ms",
        flush=True,
    )


def main(options):
    from harness.model.results import Settings
    from harness.planning.experiment import Experiment
    from harness.planning.plan import plan
    from harness.run import checking, phases
    from harness.run.cell import Measurement
    from harness.run.discovery import discover
    from harness.run.reference import reference_for
    from harness.run.remote_cell import RemoteCell

    cases = [f"train:model={model}" for model in options.models.split(",")]
    for framework, _, mode in (each.partition(":") for each in options.cells.split(",")):
        settings = Settings(cases=cases, frameworks=[framework], devices=["cpu"], modes=[mode])
        with discover(Experiment(settings)) as run:
            for planned in plan(run):
                with reference_for(run, planned) as reference:
                    cell = Measurement(RemoteCell(run, planned.cells[0], reference))
                    cell = cell.then(checking.make_first_call, phases.time_phases)
                    if not cell.failure:
                        beside_its_script(cell, options.rounds)
                    cell.remote.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="bow,embedding,conv,lstm,attention")
    parser.add_argument(
        "--cells",
        default="torch:eager,tensorflow:compiled,tensorflow:xla,paddle:eager,jax:compiled",
    )
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--script", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    script(*options.script) if options.script else main(options)
