"""The commands, their options and arguments, and their exit statuses."""

import json
import re
import sys

import numpy as np
import pytest

READING = "layout transpose encoding separator decimal header labels missing duplicates key"
OPTIONS = {
    "compare": "frameworks devices dtypes modes threads preset seed budget timeout fail-slower "
    f"gpu-memory out resume save-outputs data {READING}",
    "audit": f"frameworks devices dtypes timeout out data {READING}",
    "doctor": "frameworks",
    "check": "devices dtypes modes",
    "calibrate": "frameworks devices threads budget trials",
    "report": "format out",
    "diff": "fail-slower markdown",
}


@pytest.mark.parametrize("command", OPTIONS)
def test_a_command_keeps_its_options(run_harness, command):
    done = run_harness(command, "--help")
    # Only where an option is declared: the help of one may mention another.
    declared = re.findall(r"^\W{1,6}?(?:-\w,? +)?--([\w-]+)", done.stdout, re.M)
    assert done.status == 0
    assert set(OPTIONS[command].split()) - set(declared) == set()


def test_compare_takes_these_values(run_compare):
    options = """--dtypes float64,float32,tf32,float16,bfloat16 --modes eager,compiled --seed 7
        --timeout 90.5 --gpu-memory 2GB --save-outputs"""
    run = run_compare("gram:4", *options.split(), frameworks=[f"old=numpy@{sys.executable}"])
    expected = {
        "cases": ["gram:4"],
        "devices": ["cpu"],
        "dtypes": ["float64", "float32", "tf32", "float16", "bfloat16"],
        "modes": ["eager", "compiled"],
        "seed": 7,
        "budget": 0.02,
        "timeout": 90.5,
        "gpu_memory": 2_000_000_000,
    }
    assert run.status == 0
    assert {name: run.results["settings"][name] for name in expected} == expected
    assert run.results["contenders"][0]["python"] == sys.executable
    saved = np.load(run.out / run.cell(dtype="float16", mode="eager")["output"])
    assert (saved.shape, saved.dtype) == ((4, 4), np.float16)
    written = {path.name for path in run.out.iterdir()}
    assert written >= {"results.json", "report.html", "benchmark.json"}


@pytest.mark.parametrize(
    ("text", "options", "matrix"),
    [
        (
            "1::1::1\n1::1::3\n1::2::4\n2::1::5\n",
            "--layout ratings --separator :: --duplicates last --transpose",
            [[3, 5], [4, 0]],
        ),
        (
            "1\t1\t1.5\n1\t1\t2.5\n1\t2\t\n2\t2\t5\n",
            "--layout ratings --separator tab --duplicates mean --decimal . --missing zero",
            [[2, 0], [0, 5]],
        ),
        (
            "0;1;2\n7;1,5;2\n8;;3\n9;4;5\n",
            "--layout dense --separator ; --decimal , --header 1 --labels 1 --missing drop",
            [[1.5, 2], [4, 5]],
        ),
        (
            "да 1 2\nнет 3 4\n",
            "--layout vectors --separator space --encoding cp1251 --duplicates sum",
            [[1, 2], [3, 4]],
        ),
    ],
    ids=["last", "mean", "dense", "vectors"],
)
def test_reading_options_take_these_values(run_compare, plugin, tmp_path, text, options, matrix):
    (tmp_path / "data").write_text(text, encoding="cp1251")
    keeper = plugin(
        "keeper",
        f"""
        def gram(self, a):
            np.save({str(tmp_path / "seen.npy")!r}, a)
            raise Unsupported("seen")
        """,
    )
    run = run_compare("gram", "--data", tmp_path / "data", *options.split(), frameworks=[keeper])
    assert run.status == 1, run.stderr  # nothing was measured
    assert np.load(tmp_path / "seen.npy").tolist() == matrix


@pytest.mark.parametrize(
    ("arguments", "cases"),
    [
        ("gram --preset scale", {"gram:16", "gram:65536"}),
        ("--preset layers", set()),
        ("--preset pitfalls", {"cosine:943x1682"}),
    ],
)
def test_presets(run_compare, plugin, arguments, cases):
    absent = plugin("absent", "def setup(self, settings): raise Unsupported('no')")
    run = run_compare(*arguments.split(), frameworks=[absent])
    assert run.cells and {cell["case"] for cell in run.cells} >= cases


def test_a_gate_that_fires_exits_with_1(run_compare, idle):
    run = run_compare("gram:4", "--fail-slower", "12.5%", frameworks=["numpy", idle])
    assert [cell["status"] for cell in run.cells] == ["ok", "unsupported"]
    assert (run.status, run.results["settings"]["fail_slower"]) == (1, 0.125)


def test_ctrl_c_exits_with_130_and_resume_finishes(interrupt, run_harness, tmp_path):
    command = "compare gram:4 matmul:4 --frameworks held.py --devices cpu --budget 0.02 --out run"
    assert interrupt("-m", "harness", *command.split()) == 130
    saved = json.loads((tmp_path / "run" / "results.json").read_bytes())
    assert (saved["complete"], saved["pending"]) == (False, ["matmul:4"])

    run = run_harness("compare", "--resume", out=tmp_path / "run", cwd=tmp_path)
    assert (run.status, run.results["complete"]) == (0, True)
    assert [cell["status"] for cell in run.cells] == ["ok", "ok"]


@pytest.mark.parametrize(
    "command",
    ["no-such-command", "calibrate --trials many", "report no-such-file.json"],
)
def test_bad_input_exits_with_2(run_harness, command):
    assert run_harness(*command.split()).status == 2


@pytest.mark.parametrize(("product", "status"), [("a @ a.T", 0), ("a @ a.T + 1", 1)])
def test_check_exits_with_1_only_for_a_fault(run_harness, idle, tmp_path, product, status):
    adapter = tmp_path / "adapter.py"
    adapter.write_text(f"{idle.read_text()}    def gram(self, a): return {product}\n")
    options = "--devices cpu --dtypes float32 --modes eager"
    assert run_harness("check", f"{adapter}@{sys.executable}", *options.split()).status == status


def test_calibrate_takes_cases(run_harness):
    options = "--frameworks numpy --devices cpu --threads 1 --budget 0.01 --trials 1"
    done = run_harness("calibrate", "gram:5", *options.split())
    assert done.status == 0 and "gram:5" in done.stdout
