"""Run a crossover and the GPU tests in every framework that has a GPU, and leave one archive."""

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
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import harness
from harness.run import gpus
from harness.views import html

ROOT = Path(__file__).resolve().parent.parent
CASES = ["matmul:16,64,256,1024,4096", "cosine:128x128,943x1682"]
CROSSOVER_SHARE, UNTIMED_SHARE = 0.4, 0.8  # of the time: when each of the first two steps must end
GRACE_S = 15


def run(words, log, until, **variables):
    """The exit status, or None if it was interrupted for lack of time."""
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


def gather(options, scratch):
    """Returns each step's exit status."""
    start, seconds = time.monotonic(), 60 * options.minutes - 3 * GRACE_S
    named = ["--frameworks", options.frameworks] if options.frameworks else []
    compare = ["harness", "compare", *options.cases, *named, "--out", scratch / "crossover"]
    steps = {
        "crossover": run(compare, scratch / "crossover.log", start + CROSSOVER_SHARE * seconds)
    }
    if not (scratch / "crossover" / "results.json").exists():
        return steps
    contenders = harness.load(scratch / "crossover").contenders
    typed = options.frameworks.split(",") if options.frameworks else [c.label for c in contenders]
    able = [text for text, c in zip(typed, contenders, strict=True) if set(c.devices) - {"cpu"}]
    if not able:
        steps["finding a framework that has a GPU"] = 1

    def test(place, marks, until):
        name = f"tests-{place + 1}-{'timed' if marks == 'timed' else 'untimed'}"
        words = ["pytest", "tests/frameworks/test_gpu.py", "-v", "-m", marks, "-k", options.k]
        words += ["-rs", "--tb=short", "-p", "no:cacheprovider", "--basetemp", scratch / name]
        status = run(words, scratch / f"{name}.log", until, HARNESS_GPU_FRAMEWORKS=able[place])
        steps[f"{name}.log ({able[place]})"] = 0 if status == 5 else status  # 5: -k chose none

    together = 1 if any(card.exclusive for card in gpus.nvidia().cards) else len(able) or 1
    with ThreadPoolExecutor(together) as threads:
        until = start + UNTIMED_SHARE * seconds
        list(threads.map(lambda place: test(place, "not timed", until), range(len(able))))
    for place in range(len(able)):
        test(place, "timed", start + seconds)
    return steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="for the crossover")
    parser.add_argument("--frameworks", help="as for compare, each by name or file")
    parser.add_argument("--minutes", type=float, default=7.5, help="what is left then is not run")
    parser.add_argument("-k", default="", help="only these tests, as for pytest")
    parser.add_argument("--out", type=Path, default=ROOT / "reports" / "gpu-evidence.zip")
    options = parser.parse_args()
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
        archive.writestr("summary.txt", scrubbed(summary, scratch))
        for log in scratch.rglob("*.log"):
            text = scrubbed(log.read_text("utf-8", "replace"), scratch)
            archive.writestr(log.relative_to(scratch).as_posix(), text)
        if (saved := scratch / "crossover" / "results.json").exists():
            archive.writestr("results.json", text := scrubbed(saved.read_text("utf-8"), scratch))
            archive.writestr(
                "report.html", html.render([harness.Results.model_validate_json(text)])
            )
    print(f"{summary}Archive: {options.out}")
    return int(any(status != 0 for status in steps.values()))


if __name__ == "__main__":
    sys.exit(main())
