"""--explain on real functions. Each planted cost is many times the rest, so load cannot hide it."""

import os
import platform
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import harness
from harness.views import html, markdown
from harness.wire.messages import Traits
from harness.worker import line_costs

QUICK = {"explain": True, "budget": 0.02}
RNG = np.random.default_rng(0)


def explanation_of(function, *args, **options):
    results = harness.compare(function, args=args, **QUICK | options)
    assert results.exit_status == 0, results
    (explanation,) = results.explanations
    return explanation, results


def trial_for(explanation, kind):
    (trial,) = [trial for trial in explanation.trials if trial.cause == kind]
    return trial


def squares(x):
    out = np.empty(len(x))
    for row in range(len(x)):
        out[row] = x[row] * x[row]
    return out


def test_a_loop_is_counted_and_its_line_is_quoted():
    explanation, results = explanation_of(squares, RNG.random(3000))
    line = squares.__code__.co_firstlineno + 3
    (body,) = [cost for cost in explanation.lines if cost.name.endswith(str(line))]
    assert (body.text, body.count) == ("out[row] = x[row] * x[row]", 3000)
    assert "Python loop" in explanation.shares
    assert explanation.limit.bytes == pytest.approx(2 * 3000 * 8, abs=8)  # with a note of its type
    assert explanation.limit.operations is None
    assert all(body.text in view for view in (str(results), html.render([results])))


def test_a_helper_is_named_but_not_quoted():
    def helper(x):
        return np.sort(x) if "hunter2" else x

    explanation, results = explanation_of(lambda x: helper(x), RNG.random(20_000))
    assert {cost.name.split()[0]: cost.text for cost in explanation.lines} == {
        "<lambda>": "lambda x: helper(x)",
        "helper": "",
    }
    assert "hunter2" not in results.model_dump_json()


def test_a_remedy_is_checked_confirmed_and_given_to_paste():
    half = RNG.random((160, 160)).astype(np.float16)
    explanation, results = explanation_of(lambda a: a @ a, half)
    trial = trial_for(explanation, "slow dtype")
    assert trial.checked and trial.first_ratio < 1 and trial.confirmed.ratio < 0.5
    assert trial.confirmed.baseline == explanation.cell
    assert ("slow dtype" in [cause.kind for cause in explanation.causes]) == trial.helps
    assert ("x.astype(np.float32)" in markdown.render([results])) == trial.helps
    assert [cell.dtype for cell in results.cells] == ["float16"]  # a remedy is no cell of the run


def test_a_remedy_that_changes_the_answer_is_never_recommended():
    whole = RNG.integers(0, 2**27, (150, 150))  # the sums need 60 bits, and float64 has 53
    explanation, results = explanation_of(lambda a: a @ a, whole)
    trial = trial_for(explanation, "slow dtype")
    assert (trial.status, trial.confirmed) == ("mismatch", None)
    assert "slow dtype" not in [cause.kind for cause in explanation.causes]
    assert "To apply it" not in str(results) and "changed the answer" in str(results)


def test_work_on_data_of_its_own_is_no_fixed_cost():
    explanation, _ = explanation_of(lambda p: np.sin(np.arange(60_000) * p[0]).sum(), RNG.random(2))
    assert "fixed cost" not in explanation.shares and explanation.limit is None


def test_the_work_inside_a_loop_is_not_put_down_to_python(monkeypatch):
    now = [0.0]

    def products():
        for _ in range(200):
            now[0] += 2e-5

    monkeypatch.setattr(line_costs, "clock", lambda: now[0])
    program = SimpleNamespace(traits=Traits())
    timer = SimpleNamespace(
        bound_call=lambda: products, wait=None, source=SimpleNamespace(program=program)
    )
    loop = line_costs.python_loop(timer, call_s=200 * 2e-5)
    assert loop.count == 201 and loop.share == pytest.approx(0.3, abs=0.01)


def test_pytorchs_lines_convert_a_tensor_as_the_remedies_convert_an_array(require):
    require("torch")
    code = """if True:
        import torch
        from frameworks.torch import TorchAdapter

        def after(change):
            names = {"torch": torch, "x": torch.tensor([[1.0, 9, 1e-40], [2, 9, 3]])[:, ::2]}
            exec(TorchAdapter.how_to_convert[change].replace("{}", "float64"), names)
            return names["x"]

        assert (after("rows").stride(), after("columns").stride()) == ((2, 1), (1, 2))
        assert after("normal").tolist() == [[1, 0], [2, 3]]
        assert after("dtype").dtype == torch.float64
        """
    subprocess.check_call([sys.executable, "-c", code], cwd=Path(__file__).parents[2])


def test_a_remedy_runs_on_the_operands_that_it_names():
    def slow_unless_contiguous(x):
        time.sleep(0 if x.flags.c_contiguous else 0.02)
        return x + 1

    explanation, _ = explanation_of(slow_unless_contiguous, RNG.random((40, 40))[::2, ::2])
    assert trial_for(explanation, "strided operands").confirmed.ratio < 0.5


def test_compiling_in_every_call_is_seen_in_any_framework_that_the_function_calls(require):
    require("jax")

    def compiles_again(x):
        import jax

        return jax.jit(lambda v: 2 * v)(x)

    explanation, _ = explanation_of(compiles_again, RNG.random(8, np.float32))
    assert "recompiling" in [cause.kind for cause in explanation.causes]
    assert "Python loop" not in explanation.shares


def test_a_function_in_the_callers_process_is_profiled_and_left_as_it_was():
    lock, code = threading.Lock(), squares.__code__

    def locked(x):
        with lock:
            return squares(x)

    explanation, results = explanation_of(locked, RNG.random(500))
    assert results.cells[0].in_caller and not explanation.trials
    assert 500 in [cost.count for cost in explanation.lines]
    assert squares.__code__ is code and "your own process" in explanation.notes[0]


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="names an x86 kernel"
)
def test_a_forced_instruction_set_is_reported_as_the_library_reports_it(run_compare):
    forced = {"OPENBLAS_CORETYPE": "Nehalem"}
    code = "import numpy, threadpoolctl as t; print(t.threadpool_info()[0]['architecture'])"
    outside = subprocess.check_output([sys.executable, "-c", code], env=os.environ | forced)
    run = run_compare("matmul:300", "--explain", env=forced)
    (explanation,) = run.results["explanations"]
    (library,) = explanation["libraries"]
    assert (library["name"], library["instructions"]) == ("OpenBLAS", outside.decode().strip())
    (trial,) = [each for each in explanation["trials"] if each["cause"] == "old instructions"]
    assert (trial["paste"], trial["status"]) == ("unset OPENBLAS_CORETYPE", "ok")
    assert explanation["limit"]["operations"] == 2 * 300**3
    assert "Roofline" in (run.out / "report.html").read_text("utf-8")


def test_a_plugin_adds_its_own_suspect_and_only_the_remedy_that_helps_is_chosen(
    run_compare, plugin
):
    body = """
        def matmul(self, a, b):
            time.sleep(0 if os.environ.get("HURRY") == "1" else 0.03)
            return a @ b

        def slowness_suspects(self, libraries):
            remedies = [Remedy(f"HURRY={n}", {"HURRY": n}) for n in "01"]
            broken = Remedy("a broken one", code="raise ValueError('no such setting')")
            return [Suspect("dawdling", "it dawdles", [*remedies, broken])]
        """
    slow = plugin("slow", body, top="from frameworks import Remedy, Suspect")
    run = run_compare("matmul:8", "--explain", frameworks=["numpy", slow], budget=1)
    assert run.status == 0 and [cell["contender"] for cell in run.cells] == ["numpy", "slow"]
    (explanation,) = run.results["explanations"]
    assert (explanation["cell"], explanation["fastest"]) == (run.cells[1]["id"], run.cells[0]["id"])
    useless, useful, broken = [t for t in explanation["trials"] if t["cause"] == "dawdling"]
    assert useless["confirmed"] is None and useful["confirmed"]["verdict"] == "faster"
    assert broken["status"] == "error" and "no such setting" in broken["reason"]
    assert "export HURRY=1" in run.stdout.splitlines()


@pytest.mark.parametrize(
    "framework", ["torch", "paddle", pytest.param("tensorflow", marks=pytest.mark.thorough)]
)
def test_each_frameworks_profiler_names_the_product(require, run_compare, framework):
    require(framework)
    run = run_compare("matmul:400", "--explain", frameworks=[framework])
    (explanation,) = run.results["explanations"]
    names = [cost["name"] for cost in explanation["operations"]]
    assert {"torch": "aten::mm", "paddle": "matmul", "tensorflow": "MatMul"}[framework] in names
    assert not explanation["notes"]
    assert all(trial["status"] == "ok" and trial["checked"] for trial in explanation["trials"])
