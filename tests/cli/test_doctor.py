import re
from unittest.mock import MagicMock

import numpy as np
import pytest

from harness.run import gpus, machine
from harness.worker.adapters import find_adapter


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
        assert (int(threads), devices[:3]) == (machine.physical_cores(), "cpu")
    for name in ("jax", "cupy", "faiss", "opencl", "python"):
        assert (rows[name] == ["not installed"]) == (f"{name}: not installed: pip" in done.stdout)


def test_an_import_error_is_shown_with_a_remedy(run_harness, plugin):
    body = "def setup(self, settings):\n    raise ImportError('libnccl.so.2: [b]undefined symbol')"
    typo = plugin("typo", "def setup(self, settings):\n    import nunpy")
    said = run_harness("doctor", "--frameworks", f"numpy,{plugin('cracked', body)},{typo}").stdout
    assert "No module named 'nunpy'" in said and said.count("GPU builds") == 1
    assert re.search(r"cracked +broken", said)
    assert re.search(r"libnccl.so.2: \[b\]undefined symbol.*@path/to/python", said)


def test_tensorflow_on_native_windows_is_sent_to_wsl(monkeypatch):
    from frameworks.tensorflow import TensorFlowAdapter

    monkeypatch.setattr("sys.platform", "win32")
    assert "WSL2" in TensorFlowAdapter().why_no_gpu()


@pytest.mark.parametrize("name", ["tensorflow", "paddle", "jax", "cupy"])
def test_a_mac_gets_no_advice_about_cuda(monkeypatch, name):
    adapter = find_adapter(name)()
    adapter.tf = adapter.paddle = MagicMock(is_compiled_with_cuda=lambda: False)
    monkeypatch.setattr("sys.platform", "darwin")
    assert adapter.why_no_gpu() == "it has no GPU build for macOS"
    assert "NVIDIA" not in (gpus.why_no_gpu() or "")


def test_a_macs_chip_is_recorded_by_name(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr("subprocess.run", lambda *_, **__: MagicMock(stdout="Apple M3 Pro\n"))
    assert machine.describe().cpu == "Apple M3 Pro"
