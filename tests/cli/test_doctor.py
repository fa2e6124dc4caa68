import os
import re
from pathlib import Path

import numpy as np
import pytest

from harness.run import machine

ROOT = Path(__file__).parents[2]

# A stand-in for the driver's library, which reports one card. No framework can use it.
DRIVER = """
from types import SimpleNamespace
class NVMLError(Exception): pass
class NVMLError_LibraryNotFound(NVMLError): pass
nvmlInit = nvmlShutdown = lambda: None
nvmlDeviceGetCount = lambda: 1
nvmlDeviceGetHandleByIndex = lambda index: index
nvmlDeviceGetUUID = lambda card: "GPU-1"
nvmlDeviceGetName = lambda card: "Paper Card"
nvmlDeviceGetMemoryInfo = lambda card: SimpleNamespace(total=8 * 10**9)
nvmlSystemGetDriverVersion = lambda: "123.4"
nvmlDeviceGetComputeRunningProcesses = lambda card: ["someone"]
"""


@pytest.fixture
def with_card(run_harness, tmp_path):
    """The doctor's words on a machine with that card. Real cards are hidden from the workers."""
    (tmp_path / "pynvml.py").write_text(DRIVER)

    def run(frameworks, visible="GPU-1"):
        path = os.pathsep.join(map(str, [tmp_path, ROOT]))
        variables = {"PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": visible}
        done = run_harness("doctor", "--frameworks", frameworks, env=variables)
        assert done.status == 0, done.stderr
        return done.stdout

    return run


def test_each_framework_is_listed_with_its_build_or_its_install_line(run_harness, require):
    require("torch", "tensorflow", "paddle")
    done = run_harness("doctor")
    assert done.status == 0
    lines = (
        re.split(" {2,}", line.strip()) for line in done.stdout.splitlines() if line[:1] == " "
    )
    rows = {name: facts for name, *facts in lines}
    assert rows["framework"] == ["version", "build", "BLAS", "threads", "devices"]
    assert rows["numpy"][0] == np.__version__
    for name in ("numpy", "torch", "tensorflow", "paddle"):
        _, build, blas, threads, devices = rows[name]
        assert "None" not in build and blas != "unknown"
        assert (int(threads), devices[:3]) == (machine.usable_cores(), "cpu")
    for name in ("jax", "cupy", "faiss", "opencl", "python"):
        assert (rows[name] == ["not installed"]) == (f"{name}: not installed: pip" in done.stdout)


def test_a_framework_that_cannot_use_the_card_says_why_and_how(with_card, require):
    require("torch")
    said = with_card("numpy,torch")
    assert re.search(r"gpu:0: Paper Card, 8.* GB, driver 123.4; another process is using", said)
    assert re.search(r"torch cannot use the GPU: .*(CPU build|cannot start).*install", said)
    assert "numpy cannot" not in said


def test_a_hidden_card_is_blamed_on_the_variable(with_card):
    assert "CUDA_VISIBLE_DEVICES=-1 hides every GPU: unset it" in with_card("numpy", visible="-1")


def test_an_import_error_is_shown_with_a_remedy(with_card, plugin):
    body = "def setup(self, settings):\n    raise ImportError('libnccl.so.2: [b]undefined symbol')"
    said = with_card(f"numpy,{plugin('cracked', body)}")
    assert re.search(r"cracked +broken", said)
    assert re.search(r"libnccl.so.2: \[b\]undefined symbol.*@path/to/python", said)


def test_tensorflow_on_native_windows_is_sent_to_wsl(monkeypatch):
    from frameworks.tensorflow import TensorFlowAdapter

    monkeypatch.setattr("sys.platform", "win32")
    assert "WSL2" in TensorFlowAdapter().why_no_gpu()
