"""A model takes the GPU's path, in a PyTorch that says that its CPU is the stand-in card."""

import os
import subprocess
import sys

import pytest

import harness

PRETENDING = """
from dataclasses import replace
from frameworks.torch import TorchAdapter

class Pretending(TorchAdapter):
    name = "pretending"
    modes = graph_modes = ()

    def setup(self, settings):
        super().setup(replace(settings, device="cpu"))

    def devices(self):
        return ["cpu", "gpu:0"]

    def device_name(self, device):
        return "Paper Card"

    def device_of(self, result):
        return self.settings.device

    def compile_in_pieces(self, function, mode):
        return function
"""


@pytest.mark.thorough
def test_the_evidence_step_times_each_half_type_in_the_worker_that_checked_it(
    require, machine, tmp_path
):
    require("torch", "onnxruntime")
    card = machine({"memory": 10**10})
    (tmp_path / "pretending.py").write_text(PRETENDING)
    command = [sys.executable, "-m", "benchmarks.gpu_model", "--out", tmp_path / "out"]
    command += ["--frameworks", tmp_path / "pretending.py"]
    done = subprocess.run(command, env=os.environ | card.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    cells = harness.load(tmp_path / "out").cells
    eager = [cell for cell in cells if (cell.contender, cell.mode) == ("pretending", "eager")]
    assert [(cell.device, cell.dtype, cell.status) for cell in eager] == [
        ("gpu:0", dtype, "ok") for dtype in ("float32", "bfloat16", "float16")
    ]
    assert all(set(cell.processes) <= {0, 1} and cell.clocks for cell in eager)
    assert {cell.status for cell in cells if cell.contender == "onnxruntime"} == {"unavailable"}
