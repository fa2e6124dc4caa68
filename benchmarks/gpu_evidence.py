"""Run comparisons and the GPU tests in every framework that has a GPU, and leave one archive.

The crossover comes first, and shows which frameworks have a GPU. Each of STEPS is then one more
comparison in those, and the hardware tests come last. To add a comparison, add a `Step`.
"""

import argparse
import getpass
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import harness
from harness.run import gpus
from harness.views import html

ROOT = Path(__file__).resolve().parent.parent
CASES = ["matmul:16,64,256,1024,4096", "cosine:128x128,943x1682"]
# The parts of the command divide its time in these proportions, and each `Step` by its `weight`.
CROSSOVER_WEIGHT, UNTIMED_TESTS_WEIGHT, TIMED_TESTS_WEIGHT = 3, 3, 1
GRACE_S = 15
TWIN = "twin"  # the label of a second copy of a framework


def no_faults(results):
    return []


@dataclass(frozen=True)
class Step:
    """One comparison in the frameworks that have a GPU."""

    words: Callable[[list[str]], list[str]]
    """Takes those frameworks, as --frameworks names them, and returns the command's arguments."""
    faults: Callable[[harness.Results], list[str]] = no_faults
    """Returns what is wrong with results that the command itself let pass."""
    weight: float = 1
    command: tuple[str, ...] = ("harness", "compare")
    """The module that takes those arguments and --out, with any words that go before them."""


def sampler_words(able):
    first = able[0].rpartition("=")[2]
    return [
        "matmul:64,1500",
        "--devices",
        "gpu:0",
        "--frameworks",
        ",".join([*able, f"{TWIN}={first}"]),
    ]


def sampler_faults(results):
    """No honest cell may be accused of caching, and a framework must not beat its own twin."""
    faults = [f"{cell.id} is said to remember" for cell in results.cells if cell.remembering]
    for cell in results.cells:
        if cell.contender == TWIN and cell.versus and cell.versus.verdict in ("faster", "slower"):
            faults.append(f"{cell.id} is {cell.versus.verdict} than the same framework")
    return faults


def explain_words(able):
    """A GPU loses so small a product to the CPU, and is then explained."""
    return ["matmul:16", "--explain", "--frameworks", ",".join(able)]


def explain_faults(results):
    on_gpus = {cell.id for cell in results.cells if cell.device != "cpu"}
    explained = [each for each in results.explanations if each.cell in on_gpus]
    if not explained:
        return ["no cell on a GPU was explained"]
    notes = [f"{each.cell}: {note}" for each in explained for note in each.notes]
    return [note for note in notes if "could not" in note]


def training_words(able):
    """The LSTM goes through cuDNN, and the convolution is where tuning and CUDA graphs count."""
    cases = ["train:model=conv", "train:model=lstm"]
    return [
        *cases,
        "--modes",
        "eager,compiled",
        "--devices",
        "gpu:0",
        "--frameworks",
        ",".join(able),
    ]


def training_faults(results):
    """A mode that is declined does not fail a run, but each that runs eagerly should run in all."""
    able = {(cell.case, cell.contender) for cell in results.cells if cell.status == "ok"}
    return [
        f"{cell.id} is {cell.status}: {cell.reason}"
        for cell in results.cells
        if cell.status != "ok" and (cell.case, cell.contender) in able
    ]


def model_words(able):
    return ["--frameworks", ",".join(able)]


def model_faults(results):
    """A variant that the harness proposed may fail without failing the run, but none should."""
    faults = []
    for cell in results.cells:
        was_timed = cell.status == "ok" or cell.serving.unranked_s
        if not was_timed and cell.status not in ("skipped", "unavailable"):
            faults.append(f"{cell.id} is {cell.status}: {cell.reason}")
    return faults


STEPS = {
    "sampler": Step(sampler_words, sampler_faults),
    "explain": Step(explain_words, explain_faults),
    "training": Step(training_words, training_faults, weight=3),
    "model": Step(model_words, model_faults, weight=3, command=("benchmarks.gpu_model",)),
}
TESTS = "tests"


class Schedule:
    """A schedule gives each part its share of the time left, so what one spares goes to others."""

    def __init__(self, seconds, weights):
        self.end = time.monotonic() + seconds
        self.weight_left = sum(weights)

    def next_deadline(self, weight):
        now = time.monotonic()
        share = weight / self.weight_left
        self.weight_left -= weight
        return now + share * (self.end - now)


def run(words, log, until, **variables):
    """The exit status, or None if it was interrupted for lack of time."""
    if time.monotonic() >= until:
        return None
    with (
        log.open("w") as file,
        subprocess.Popen(
            [sys.executable, "-m", *map(str, words)],
            stdout=file,
            stderr=subprocess.STDOUT,
            env=os.environ | {"COLUMNS": "160", "PYTHONUTF8": "1"} | variables,
            cwd=ROOT,
        ) as process,
    ):
        try:
            return process.wait(max(until - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
            try:
                process.wait(GRACE_S)
            except subprocess.TimeoutExpired:
                process.kill()
            return None


def scrubbed(text, scratch):
    """Without this machine's folders, user and host."""
    folders = {scratch: "SCRATCH", sys.prefix: "ENVIRONMENT", sys.base_prefix: "PYTHON"}
    folders |= {ROOT: "CLONE"}
    for folder in sorted(folders, key=lambda each: -len(str(each))):
        for spelling in (str(folder), str(folder).replace("\\", "\\\\")):
            text = text.replace(spelling, folders[folder]) if len(spelling) > 1 else text
    # Of any other path, such as that of an interpreter named with @, only the end is kept.
    text = re.sub(r"(?<=://)[^/\s@]+@", "", text.replace("file://", ""))
    folder = r"[/\\]+[^\s/\\\"'<>,:]+(?: [^\s/\\\"'<>,:]+){0,3}"
    text = re.sub(rf"(?<![\w./\\<)\]-])(?!//)(?:[A-Z]:|(?=/))(?:{folder})+(?=[/\\])", "...", text)
    for name, stand_in in ((platform.node(), "HOST"), (getpass.getuser(), "USER")):
        text = re.sub(rf"(?<=[@/(-]){re.escape(name)}\b|\b{re.escape(name)}(?=@)", stand_in, text)
    return text


def run_step(name, able, scratch, until):
    """Run one of STEPS, add its faults to its log, and return its status as `run` does."""
    step, folder, log = STEPS[name], scratch / name, scratch / f"{name}.log"
    status = run([*step.command, *step.words(able), "--out", folder], log, until)
    if status != 0:
        return status
    faults = step.faults(harness.load(folder))
    with log.open("a") as file:
        file.writelines(f"FAULT: {fault}\n" for fault in faults)
    return int(bool(faults))


def gather(options, scratch):
    """Return the exit status of each part."""
    names = [name for name in options.steps if name != TESTS]
    weights = [CROSSOVER_WEIGHT, *(STEPS[name].weight for name in names)]
    if TESTS in options.steps:
        weights += [UNTIMED_TESTS_WEIGHT, TIMED_TESTS_WEIGHT]
    schedule = Schedule(60 * options.minutes - 3 * GRACE_S, weights)

    named = ["--frameworks", options.frameworks] if options.frameworks else []
    compare = ["harness", "compare", *options.cases, *named, "--out", scratch / "crossover"]
    until = schedule.next_deadline(CROSSOVER_WEIGHT)
    statuses = {"crossover": run(compare, scratch / "crossover.log", until)}
    if not (scratch / "crossover" / "results.json").exists():
        return statuses
    contenders = harness.load(scratch / "crossover").contenders
    typed = options.frameworks.split(",") if options.frameworks else [c.label for c in contenders]
    able = [text for text, c in zip(typed, contenders, strict=True) if set(c.devices) - {"cpu"}]
    if not able:
        return statuses | {"finding a framework that has a GPU": 1}

    for name in names:
        statuses[name] = run_step(name, able, scratch, schedule.next_deadline(STEPS[name].weight))
    if TESTS in options.steps:
        statuses |= run_tests(options, able, scratch, schedule)
    return statuses


def what_was_left_out(scratch):
    """Return a line for the summary if the model's step could not try ONNX Runtime on a GPU."""
    if not (scratch / "model" / "results.json").exists():
        return ""
    cells = harness.load(scratch / "model").cells
    if any(cell.contender == "onnxruntime" and cell.status != "unavailable" for cell in cells):
        return ""
    return "not run: ONNX Runtime on a GPU, which needs onnxruntime-gpu, onnx and onnxscript\n"


def run_tests(options, able, scratch, schedule):
    """Run the hardware tests in each framework, and return each status by its log's name."""
    steps = {}

    def test(place, marks, until):
        name = f"tests-{place + 1}-{'timed' if marks == 'timed' else 'untimed'}"
        words = ["pytest", "tests/frameworks/test_gpu.py", "-v", "-m", marks, "-k", options.k]
        words += ["-rs", "--tb=short", "-p", "no:cacheprovider", "--basetemp", scratch / name]
        status = run(words, scratch / f"{name}.log", until, HARNESS_GPU_FRAMEWORKS=able[place])
        steps[f"{name}.log ({able[place]})"] = 0 if status == 5 else status  # 5: -k chose none

    together = 1 if any(card.exclusive for card in gpus.nvidia().cards) else len(able)
    with ThreadPoolExecutor(together) as threads:
        until = schedule.next_deadline(UNTIMED_TESTS_WEIGHT)
        list(threads.map(lambda place: test(place, "not timed", until), range(len(able))))
    for place in range(len(able)):
        test(place, "timed", schedule.end)
    return steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="for the crossover")
    parser.add_argument("--frameworks", help="as for compare, each by name or file")
    parser.add_argument("--minutes", type=float, default=30, help="what is left then is not run")
    parser.add_argument(
        "--steps",
        nargs="*",
        choices=[*STEPS, TESTS],
        default=[*STEPS, TESTS],
        help="what to run after the crossover: fewer steps get more time each",
    )
    parser.add_argument("-k", default="", help="only these tests, as for pytest")
    parser.add_argument("--out", type=Path, default=ROOT / "reports" / "gpu-evidence.zip")
    options = parser.parse_args()
    options.steps = list(dict.fromkeys(options.steps))
    if why := gpus.why_no_gpu():
        parser.exit(2, f"error: {why}\n")
    if options.frameworks and "all" in options.frameworks.split(","):
        parser.error("--frameworks takes each by name: leave it out for all that are installed")
    if not find_spec("pytest"):
        parser.exit(2, "error: the GPU tests need pytest: pip install pytest\n")
    if options.out.exists():
        parser.error(f"{options.out} exists: choose another --out")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    print(f"This takes up to {options.minutes:g} minutes.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(options.out, "w", 8) as archive:
        scratch = Path(folder)
        steps = gather(options, scratch)
        words = {0: "passed", None: "ran out of time"}
        summary = "".join(f"{words.get(status, 'FAILED')}: {n}\n" for n, status in steps.items())
        summary += what_was_left_out(scratch)
        archive.writestr("summary.txt", scrubbed(summary, scratch))
        for log in scratch.rglob("*.log"):
            text = scrubbed(log.read_text("utf-8", "replace"), scratch)
            archive.writestr(log.relative_to(scratch).as_posix(), text)
        if (saved := scratch / "crossover" / "results.json").exists():
            archive.writestr("results.json", text := scrubbed(saved.read_text("utf-8"), scratch))
            archive.writestr(
                "report.html", html.render([harness.Results.model_validate_json(text)])
            )
        for name in STEPS:
            if (saved := scratch / name / "results.json").exists():
                archive.writestr(
                    f"{name}/results.json", scrubbed(saved.read_text("utf-8"), scratch)
                )
    print(f"{summary}Archive: {options.out}")
    return int(any(status != 0 for status in steps.values()))


if __name__ == "__main__":
    sys.exit(main())
