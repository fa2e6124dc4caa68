"""The evidence command, and through it some of the hardware tests, on the stand-in."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from benchmarks.gpu_evidence import STEPS, Schedule, scrubbed

ROOT = Path(__file__).parents[2]


def test_one_archive_holds_the_results_and_each_failure_and_no_private_path(machine, tmp_path):
    card = machine({"memory": 10**9})
    body = "def gram(self, a): raise RuntimeError(__file__ + ' /srv/secret/project/libx.so')"
    broken = card.variant("broken", body)
    command = [sys.executable, "-m", "benchmarks.gpu_evidence", "matmul:16,256", "--out"]
    command += [tmp_path / "e.zip", "--frameworks", f"numpy,{card.adapter},{broken}"]
    command += ["-k", "compiled_modes or clocks", "--steps", "tests"]
    env = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")} | card.env
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    with zipfile.ZipFile(tmp_path / "e.zip") as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    outcomes = dict(
        line.split(" (")[0].split(": ")[::-1] for line in files["summary.txt"].splitlines()
    )
    assert outcomes["crossover"] == outcomes["tests-1-untimed.log"] == "passed"
    assert outcomes["tests-2-untimed.log"] == "FAILED"
    assert "2 passed" in files["tests-1-untimed.log"]
    assert any("libx.so" in text for name, text in files.items() if name.endswith("workers.log"))
    assert {cell["status"] for cell in json.loads(files["results.json"])["cells"]} == {"ok"}
    assert "Where the GPU pays" in files["report.html"]
    for private in (ROOT, tmp_path.parent, sys.prefix, sys.base_prefix, "secret"):
        assert [name for name, text in files.items() if f"{private}/" in text] == []


@pytest.mark.thorough
def test_each_comparison_runs_and_its_own_faults_fail_it(machine, tmp_path):
    card = machine({"memory": 10**9})
    body = """seen = None
    def matmul(self, a, b):
        if self.pool and id(a) != self.seen and a.values.size > 999:
            self.clock.now += 0.05
        self.seen, self.kept = id(a), a
        return super().matmul(a, b)"""
    steps = [name for name in STEPS if name != "model"]  # that one needs PyTorch's own tensors
    frameworks = f"{card.adapter},{card.variant('caching', body)}"
    command = [sys.executable, "-m", "benchmarks.gpu_evidence", "matmul:16", "--out"]
    command += [tmp_path / "e.zip", "--frameworks", frameworks, "--steps", *steps]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | card.env, capture_output=True, text=True
    )
    assert "FAILED: sampler\npassed: explain\n" in done.stdout, done.stdout + done.stderr
    with zipfile.ZipFile(tmp_path / "e.zip") as archive:
        assert {f"{name}/results.json" for name in steps} <= set(archive.namelist())
        faults = [
            line for line in archive.read("sampler.log").decode().splitlines() if "FAULT" in line
        ]
    assert faults and all("/caching/" in fault and "remember" in fault for fault in faults)


def test_time_that_a_part_spares_goes_to_the_rest(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 0.0)
    schedule = Schedule(100, [1, 1, 2])
    assert [schedule.next_deadline(weight) for weight in (1, 1, 2)] == pytest.approx(
        [25, 100 / 3, 100]
    )


@pytest.mark.parametrize(
    "text, kept",
    [
        ("torch@/home/ann/clients/acme/bin/python", "torch@.../python"),
        ("'/mnt/Acme Corp/Project X/lib.so' failed", "'.../lib.so' failed"),
        ("file:///data/acme/x.whl, /usr/lib:/data/acme/lib", ".../x.whl, .../lib:.../lib"),
        ("C:\\Users\\ann\\acme\\x.py", "...\\x.py"),
        ("https://ann:token@example.org/a/b", "https://example.org/a/b"),
        ("matmul:8/torch/gpu:0/float32/eager/t1", "matmul:8/torch/gpu:0/float32/eager/t1"),
    ],
)
def test_only_the_end_of_a_path_is_kept(text, kept, tmp_path):
    assert scrubbed(text, tmp_path) == kept
