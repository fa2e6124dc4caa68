"""Fixtures that drive the real command. In CI a missing framework fails instead of skipping."""

import compileall
import importlib.util
import json
import os
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path

import pytest

from tests import forked
from tests.calm.sitecustomize import idle_cores

ROOT = Path(__file__).parent.parent
# The tests under these paths get the marker `quick`. They need no browser and no cluster, and few
# import a framework other than NumPy.
QUICK_PATHS = (
    *("analysis/", "data/", "planning/", "stats/", "workloads/edge_cases/", "test_api.py"),
    *("agreement/test_neighbours", "agreement/test_outcome", "agreement/test_values"),
    *(
        "check/",
        "cli/test_diff",
        "cli/test_report",
        "explain/test_reports",
        "frameworks/test_numpy",
    ),
    *("release/test_python", "release/test_saved_results", "release/test_workload_files"),
    *("run/test_folder", "run/test_limits", "run/test_machine", "run/test_rounds"),
    *("run/test_structure", "views/test_escapes", "views/test_schema", "views/test_text"),
    *("worker/test_layout", "worker/test_meters", "worker/test_proofs", "workloads/test_inputs"),
    *("run/test_other_systems", "test_resolving"),
)
# Idle threads of OpenBLAS and OpenMP spin for a while, on cores that another test needs. These make
# them sleep at once.
NO_SPINNING = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "PASSIVE"}
PLUGIN_IMPORTS = """\
import os, signal, sys, time
import numpy as np
from frameworks import Adapter, Unsupported
from frameworks.numpy import NumpyAdapter

def is_in_a_turn():
    frame = sys._getframe()
    while frame and frame.f_code.co_name != "take_turn":
        frame = frame.f_back
    return bool(frame)
"""


def pytest_configure(config):
    """Set up what the processes that tests start will inherit."""
    # A shell starts a background job with Ctrl-C ignored.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    # Under PYTHONDONTWRITEBYTECODE, each process would compile the source again.
    for package in ("harness", "frameworks"):
        compileall.compile_dir(ROOT / package, quiet=2)
    if config.getoption("numprocesses", None):
        os.environ.update(NO_SPINNING)


def _is_thorough_variant(item):
    """Return whether the id of a test's parameters matches a pattern of `thorough_variants`."""
    patterns = [each for mark in item.iter_markers("thorough_variants") for each in mark.args]
    return any(fnmatchcase(item.callspec.id, pattern) for pattern in patterns)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _is_thorough_variant(item):
            item.add_marker("thorough")
        is_listed = item.nodeid.removeprefix("tests/").startswith(QUICK_PATHS)
        if is_listed and not item.get_closest_marker("thorough"):
            item.add_marker("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Under pytest-xdist, tests share a lock on this file, and a `serial` one has it alone."""
    if sys.platform != "linux":
        return (yield)
    import fcntl

    with open(__file__) as file:
        fcntl.flock(file, fcntl.LOCK_EX if item.get_closest_marker("serial") else fcntl.LOCK_SH)
        return (yield)


def _require(*modules):
    for module in modules:
        if importlib.util.find_spec(module) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{module} is not installed")


@pytest.fixture(scope="session")
def require():
    """require("torch"): skip without it, or in CI fail."""
    return _require


@pytest.fixture(scope="session", autouse=True)
def calm():
    """The same as tests/calm, for runs within this process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("psutil.cpu_times", idle_cores)
        yield


@pytest.fixture(scope="session")
def python_path():
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return os.pathsep.join(map(os.path.abspath, [ROOT, ROOT / "tests" / "calm", *inherited]))


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str
    out: Path

    @property
    def results(self):
        assert (self.out / "results.json").exists(), self.stderr
        return json.loads((self.out / "results.json").read_text(encoding="utf-8"))

    @property
    def cells(self):
        return self.results["cells"]

    def cell(self, **keys):
        (found,) = [c for c in self.cells if all(c[key] == keys[key] for key in keys)]
        return found


@pytest.fixture(scope="session")
def run_harness(tmp_path_factory, python_path):
    """run_harness("doctor"): the command, in a folder of its own."""

    def run(*arguments, out=None, env=None, cwd=None, **options):
        words = [*map(str, arguments), *(["--out", str(out)] if out else [])]
        usual = os.environ | {"PYTHONPATH": python_path, "COLUMNS": "200"}
        where = {"cwd": cwd or tmp_path_factory.mktemp("cwd"), "env": usual | (env or {})}
        if forked.can_run(cwd, env) and not options:
            finished = forked.run(words, **where, timeout=600)
        else:
            line, options = [sys.executable, "-m", "harness", *words], where | options
            finished = subprocess.run(
                line, capture_output=True, encoding="utf-8", timeout=600, **options
            )
        assert "Traceback" not in finished.stderr, finished.stderr
        return Finished(finished.returncode, finished.stdout, finished.stderr, out)

    return run


@pytest.fixture(scope="session")
def run_compare(run_harness, tmp_path_factory):
    """run_compare("matmul:8", frameworks=["numpy", path]): on the CPU, with a short budget."""

    def run(*arguments, frameworks=("numpy",), out=None, budget=0.02, devices="cpu", **options):
        flags = {"frameworks": ",".join(map(str, frameworks)), "budget": budget, "devices": devices}
        given = [word for name, value in flags.items() if value for word in (f"--{name}", value)]
        out = out or tmp_path_factory.mktemp("run") / "out"
        return run_harness("compare", *arguments, *given, out=out, **options)

    return run


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    """plugin("wrong", "def matmul(self, a, b): ..."): a file with a NumPy adapter of that name."""
    folder, numbers = tmp_path_factory.mktemp("plugins"), count()

    def write(name, body, top=""):
        path = folder / f"{name}_{next(numbers)}.py"
        methods = textwrap.indent(textwrap.dedent(body), "    ")
        header = f"class Planted(NumpyAdapter):\n    name = {name!r}\n"
        text = f"{PLUGIN_IMPORTS}{textwrap.dedent(top)}\n{header}{methods}\n"
        path.write_text(text, encoding="utf-8")
        return path

    return write
