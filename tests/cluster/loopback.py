"""A real scheduler and real workers on loopback, each with its own cores and its own folder."""

import json
import os
import sys
import time
from contextlib import suppress

import psutil

CORES = sorted(os.sched_getaffinity(0))[:2]
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still waiting after {limit_s} s"
        time.sleep(0.05)
    return found


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Loopback:
    def __init__(self, folder, env=None, options=()):
        self.folder, self.env, self.processes = folder, os.environ | (env or {}), {}
        self.file = folder / "scheduler.json"
        self._start("scheduler", ["scheduler", "--port", "0", *options], CORES)
        until(lambda: "Scheduler at" in self.log("scheduler") and self.file.exists())
        until(lambda: self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]

    def _start(self, name, words, cores, env=None, python=sys.executable):
        home = self.folder / name
        home.mkdir(exist_ok=True)
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = psutil.Popen(
                [
                    *("taskset", "-c", ",".join(map(str, cores)), python, "-m", "dask"),
                    *(*words, *ON_LOOPBACK, "--scheduler-file", self.file),
                ],
                cwd=home,
                env=self.env | {"TMPDIR": str(home)} | (env or {}),
                stdout=log,
                stderr=log,
            )

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def add(self, cores, nanny=False, **how):
        """`cores` has each new worker's, by its name."""
        for name, own in cores.items():
            words = [
                "worker",
                "--name",
                name,
                "--nthreads",
                "1",
                "--nanny" if nanny else "--no-nanny",
            ]
            env = {"MACHINE": name} | how.get("env", {})
            self._start(name, words, own, **how | {"env": env})
        until(lambda: all("Registered to" in self.log(name) for name in cores))
        return self

    def agents(self):
        """Every process that the harness has on the machines."""
        found = []
        for process in filter(is_running, self.processes.values()):
            for child in process.children(recursive=True):
                with suppress(psutil.Error):
                    if "harness.cluster" in " ".join(child.cmdline()):
                        found += [child, *child.children(recursive=True)]
        return found

    def leftovers(self):
        return list(self.folder.glob("*/dask-scratch-space*/*/harness-*"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            with suppress(psutil.Error):
                for each in [*process.children(recursive=True), process]:
                    each.kill()
            process.wait()
