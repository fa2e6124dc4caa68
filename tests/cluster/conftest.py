import os
import subprocess
import sys

import pytest
from filelock import FileLock

from tests.cluster.loopback import CORES, Loopback


@pytest.fixture(scope="module", autouse=True)
def alone(require, tmp_path_factory):
    """Two files' machines would take turns at the same cores."""
    require("distributed")
    if len(CORES) < 2:
        pytest.skip("two machines need two cores")
    with FileLock(tmp_path_factory.getbasetemp().parent / "cluster.lock"):
        yield


@pytest.fixture(scope="module")
def pair(alone, tmp_path_factory, python_path):
    with Loopback(tmp_path_factory.mktemp("pair"), {"PYTHONPATH": python_path}) as cluster:
        yield cluster.add({"left": CORES[:1], "right": CORES[1:]})


@pytest.fixture
def empty(tmp_path_factory, python_path):
    with Loopback(tmp_path_factory.mktemp("cluster"), {"PYTHONPATH": python_path}) as cluster:
        yield cluster


@pytest.fixture
def launch(tmp_path, python_path):
    """launch("matmul:8", ...): `compare` in the background."""
    started = []

    def start(*words, out="out"):
        usual = ["--frameworks", "numpy", "--devices", "cpu", "--budget", "0.02", "--out", out]
        started.append(
            subprocess.Popen(
                [sys.executable, "-m", "harness", "compare", *map(str, words), *usual],
                cwd=tmp_path,
                env=os.environ | {"PYTHONPATH": python_path, "COLUMNS": "300"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
