"""`compare` from end to end, on the real frameworks."""

import os
import subprocess
import sys

import numpy as np
import pytest

FOUR = ["numpy", "torch", "tensorflow", "paddle"]
NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def four(require, run_compare):
    require(*FOUR)
    cases = "matmul:64,5x300x7", "cosine:30x40", "gram:33:values=uniform"
    return run_compare(*cases, "--save-outputs", frameworks=FOUR, devices=None, env=NO_GPU)


def test_every_cell_is_checked_and_timed(four):
    assert four.status == 0, four.stdout
    assert [cell["contender"] for cell in four.cells] == FOUR * 4
    assert len({cell["id"] for cell in four.cells}) == 16
    for cell in four.cells:
        assert (cell["status"], cell["device"], cell["dtype"]) == ("ok", "cpu", "float32")
        assert cell["agreement"]["checks"] == dict.fromkeys(
            ["bound", "exact", "precision", "last"], True
        )
        assert len(cell["rounds"]) == len(cell["samples_s"])
        assert cell["rank"] is None or len(cell["rounds"]) >= 8


def test_ratios_are_to_the_first_contender(four):
    baseline, *others = four.cells[:4]
    assert baseline["versus"] is None
    assert baseline["gflops"] == pytest.approx(2 * 64**3 / baseline["median_s"] / 1e9)
    for cell in others:
        assert cell["versus"]["baseline"] == baseline["id"]
        assert cell["versus"]["ratio"] == pytest.approx(cell["median_s"] / baseline["median_s"])
        assert cell["versus"]["low"] <= cell["versus"]["ratio"] <= cell["versus"]["high"]


def test_each_cell_says_where_its_time_goes(four):
    for cell in four.cells:
        phases = cell["phases"]
        assert phases["one_off_s"] > phases["import_s"] + phases["first_call_s"] > 0
        assert phases["end_to_end_s"] > phases["upload_s"] > 0
        assert cell["cores_busy"] > 0


def test_saved_outputs_come_from_identical_inputs(four):
    first, *others = (np.load(four.out / cell["output"]) for cell in four.cells[4:8])
    assert first.shape == (5, 7)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-3)


def test_the_terminal_gets_the_table_and_the_log_gets_the_noise(four):
    assert four.stdout.splitlines()[-1] == f"Report: {four.out / 'report.html'}"
    assert "At a glance" in four.stdout and all(
        name in four.stdout for name in ("NumPy", "PyTorch")
    )
    assert four.stdout.count("hides every GPU") == 1
    assert "WARNING" not in four.stdout + four.stderr
    left = {path.name for path in four.out.iterdir()} - {"workers.log"}
    assert left == {"results.json", "report.html", "benchmark.json", "outputs"}


def test_pytest_benchmark_reads_the_run(four, tmp_path):
    command = [sys.executable, "-m", "pytest_benchmark", "compare", four.out / "benchmark.json"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert "matmul:5x300x7" in shown.stdout
    assert all(name in shown.stdout for name in FOUR)


def test_a_wrong_adapter_is_a_mismatch_and_is_not_ranked(run_compare, plugin):
    wrong = plugin("wrong", "def matmul(self, a, b): return a * b")
    run = run_compare("matmul:16", "gram:16", frameworks=["numpy", wrong])
    cell = run.cell(contender="wrong", workload="matmul")
    assert (run.status, cell["status"]) == (1, "mismatch")
    assert cell["median_s"] is cell["versus"] is cell["rank"] is None
    assert run.cell(contender="wrong", workload="gram")["status"] == "ok"
    assert (run.out / "report.html").exists()


def test_the_seed_decides_the_inputs_and_not_the_ids(run_compare):
    runs = [run_compare("matmul:8", "--save-outputs", "--seed", seed) for seed in (1, 1, 2)]
    first, same, other = (np.load(run.out / run.cells[0]["output"]) for run in runs)
    assert np.array_equal(first, same)
    assert not np.allclose(first, other)
    assert len({run.cells[0]["id"] for run in runs}) == 1


def test_each_thread_count_has_a_worker_that_is_held_to_it(run_compare, plugin):
    teller = plugin(
        "teller",
        """
        def matmul(self, a, b):
            from threadpoolctl import threadpool_info
            raise Unsupported(f"{self.settings.threads} {threadpool_info()[0]['num_threads']}")
        """,
    )
    run = run_compare("matmul:8", "--threads", "1,2", frameworks=["a=numpy", teller])
    assert run.cell(contender="teller", threads=1)["reason"] == "1 1"
    assert run.cell(contender="teller", threads=2)["reason"].startswith("2 ")
    assert run.cell(contender="a", threads=2)["versus"]["baseline"].endswith("/t1")


def test_a_run_with_nothing_measured_fails(run_compare, plugin):
    run = run_compare("matmul:8", frameworks=[plugin("idle", "matmul = None")])
    assert (run.status, run.cells[0]["status"]) == (1, "unsupported")


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["matmal"], "no workload 'matmal'"),
        (["matmul:0"], "not a shape"),
        (["matmul:2x3"], "MxKxN"),
        (["matmul:8:colour=red"], "no parameter 'colour'"),
        (["missing.py"], "missing.py"),
        (["--frameworks", "tourch"], "no such framework"),
        (["--frameworks", "numpy,numpy"], "label one"),
        (["--frameworks", "missing.py"], "no adapter file"),
        (["--frameworks", "numpy@missing/python"], "not a program"),
        (["--frameworks", "numpy", "--devices", "gpu"], "hides every GPU"),
        (["--frameworks", "numpy", "--modes", "turbo"], "--modes"),
        (["--frameworks", "numpy", "--fail-slower", "10%"], "two contenders"),
        (["--frameworks", "numpy", "--unsure", "fail"], "give --fail-slower too"),
        (["--unsure", "maybe"], "pass or fail"),
        (["--threads", "0"], "--threads"),
        (["--budget", "soon"], "--budget"),
        (["--resume"], "--resume needs --out"),
        (["--colour"], "--colour"),
    ],
)
def test_bad_options_get_one_line_and_leave_nothing(run_harness, tmp_path, arguments, cause):
    run = run_harness("compare", *arguments, cwd=tmp_path, env=NO_GPU)
    (line,) = [line for line in run.stderr.splitlines() if not line.startswith("starting")]
    assert run.status == 2
    assert line.startswith("error: ") and cause in line
    assert not list(tmp_path.glob("reports/*"))


def test_a_named_framework_that_is_missing_says_how_to_install_it(run_compare, plugin):
    absent = plugin("absent", "requires = ('no_such_module',)\ninstall = 'absent-wheel'")
    run = run_compare("matmul:8", frameworks=[absent])
    assert run.status == 2
    assert "pip install absent-wheel" in run.stderr


def imported_by(run):
    lines = (line for line in run.stderr.splitlines() if line.startswith("import time:"))
    return {line.rsplit("|", 1)[1].strip().split(".")[0] for line in lines}


@pytest.mark.parametrize("arguments", [["--help"], ["compare", "--help"]])
def test_help_imports_nothing_heavy(run_harness, arguments):
    run = run_harness(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert run.status == 0
    assert "typer" in imported_by(run)
    assert not imported_by(run) & {*FOUR, "jax", "scipy", "pandas", "plotly"}


def test_the_parent_imports_no_framework(require, run_compare):
    require("torch")
    run = run_compare("matmul:8", frameworks=["torch"], env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert run.status == 0
    assert "pydantic" in imported_by(run) and "torch" not in imported_by(run)


@pytest.mark.skipif(sys.platform == "win32", reason="closes a descriptor before the start")
def test_a_closed_stdout_costs_nothing(run_compare):
    run = run_compare("matmul:8", preexec_fn=lambda: os.close(1))
    assert (run.status, run.cells[0]["status"]) == (0, "ok")
