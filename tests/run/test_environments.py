"""--env, held to what each process really has in its environment and its address space."""

import json
import os
import shlex
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.views.markdown import render
from harness.workloads.switches import switch_calls

SECRET = "hunter2: a=b, c"
QUICK = {"args": (np.ones(4),), "budget": 0.01, "threads": 1}
SPY = """
performance_variables = ("SPY_*")
reserved_variables = {{"SPY_FAST_MATH": "--dtypes"}}

def environment(self, settings):
    return {{"SPY_TILE": "the adapter's", "SPY_OTHER": "kept"}}

def setup(self, settings):
    if {keeps_a_thread}:  # which rules out forking
        import threading
        threading.Thread(target=time.sleep, args=(600,), daemon=True).start()

def matmul(self, a, b):
    if (key := (os.getpid(), is_in_a_turn())) not in SEEN:
        SEEN.add(key)
        names = "SPY_TILE", "SPY_OTHER", "HIDDEN", "MKL_CBWR"
        preloaded = "preloaded.so" in open("/proc/self/maps").read()
        with open({log!r}, "a") as log:
            print(repr((self.name, key[1], preloaded, *map(os.getenv, names))), file=log)
        print("it has", os.getenv("HIDDEN"))
    return a @ b
"""


@pytest.fixture
def library(tmp_path):
    """A shared library that nothing loads unless LD_PRELOAD names it."""
    if sys.platform != "linux":
        pytest.skip("LD_PRELOAD and /proc are Linux's")
    import ctypes

    ctypes.CDLL("libutil.so.1")
    paths = [line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
    source = next(path for path in paths if Path(path).name.startswith("libutil"))
    return shutil.copy(source, tmp_path / "preloaded.so")


def test_each_contender_has_its_own_variables_and_results_keep_the_secret(
    run_compare, run_harness, plugin, library, tmp_path
):
    log = tmp_path / "seen"
    spies = [
        plugin(name, SPY.format(log=str(log), keeps_a_thread=name == "unforked"), "SEEN = set()")
        for name in ("plain", "forked", "unforked")
    ]
    given = [f"LD_PRELOAD={library}", "SPY_TILE=64", f"HIDDEN={SECRET}", "MKL_CBWR="]
    words = ["--threads", "1", "--env", "plain:OMP_NUM_THREADS=1"]
    for label in ("forked", "unforked"):
        for assignment in given:
            words += ["--env", f"{label}:{assignment}"]
    run = run_compare("matmul:8", *words, frameworks=spies)
    assert run.status == 0, run.stdout + run.stderr

    expected = set()
    for is_timed in (False, True):
        expected.add(repr(("plain", is_timed, False, "the adapter's", "kept", None, None)))
        for label in ("forked", "unforked"):
            expected.add(repr((label, is_timed, True, "64", "kept", SECRET, "")))
    assert set(log.read_text().splitlines()) == expected

    recorded = run.results["contenders"][1]["environment"]
    assert recorded["SPY_TILE"] == "64" and recorded["HIDDEN"].startswith("<hash:")
    assert run.results["settings"]["env"]["forked"] == recorded
    markdown = render([harness.load(run.out)])
    assert "SPY_TILE=64" in markdown and "SPY_TILE=64" in (run.out / "report.html").read_text()
    written = [file.read_text() for file in run.out.iterdir() if file.is_file()]
    assert not any("hunter2" in text for text in [*written, markdown, run.stdout, run.stderr])

    pasted = run_harness(*shlex.split(run.results["command"])[3:])
    assert pasted.status == 2 and "has a hash for HIDDEN" in pasted.stderr


def test_resuming_asks_for_a_hashed_value_and_errors_do_not_repeat_it(
    run_compare, plugin, tmp_path
):
    flag = tmp_path / "mended"
    body = f"""
    def matmul(self, a, b):
        if not os.path.exists({str(flag)!r}):
            raise ValueError("bad " + os.environ["HIDDEN"])
        assert os.environ["HIDDEN"][::-1] == {SECRET[::-1]!r}  # reversed, as results quote this
        assert os.environ["MALLOC_ARENA_MAX"] == "3"
        return a @ b + 1
    """
    options = {"frameworks": ["numpy", f"b={plugin('flaky', body)}"], "out": tmp_path / "out"}
    secret = "--env", f"b:HIDDEN={SECRET}"
    shown = "--env", "b:MALLOC_ARENA_MAX=3", "--env", "numpy:MALLOC_ARENA_MAX=4"
    first = run_compare("matmul:8", *secret, *shown, **options)
    assert "ValueError: bad <hash:" in first.cell(contender="b")["reason"]
    flag.touch()

    without = run_compare("--resume", **options)
    assert without.status == 2 and "give --env b:HIDDEN=... again" in without.stderr
    other = run_compare("--resume", "--env", "b:HIDDEN=hunter3", **options)
    assert other.status == 2 and "another value" in other.stderr and "hunter" not in other.stderr
    resumed = run_compare("--resume", *secret, **options)
    command = resumed.cell(contender="b", status="mismatch")["reason"].partition("Reproduce")[2]
    assert "b:HIDDEN=<hash:" in command and "b:MALLOC_ARENA_MAX=3" in command
    assert "numpy:MALLOC" not in command
    assert "hunter2" not in json.dumps(resumed.results) + (resumed.out / "workers.log").read_text()


@pytest.mark.parametrize(
    "env, message",
    [
        ("c:A=1", "nothing in this run is called c: the labels are a, b"),
        ("a:OMP_NUM_THREADS=2", "contradicts the run's thread count, 1"),
        ("b:PJRT_NPROC=2", "contradicts the run's thread count, 1"),
        ("b:JAX_DEFAULT_MATMUL_PRECISION=bfloat16", "--dtypes decides that"),
        ("a:CUDA_VISIBLE_DEVICES=0", "--devices decides that"),
        (f"a:LD_PRELOAD={os.devnull}", "--env a: .*LD_PRELOAD"),
    ],
)
def test_a_variable_that_would_make_the_results_false_is_refused(env, message):
    with pytest.raises(harness.InputError, match=message):
        harness.compare("matmul:8", frameworks="a=numpy,b=jax", threads=1, env=env)


def test_one_function_under_two_names_and_what_its_modules_read_on_import(tmp_path, monkeypatch):
    (tmp_path / "reads_on_import.py").write_text(
        "import os\n"
        "MODE, FLAG, SEEN = os.getenv('MODE'), 'as imported', set()\n"
        "def spy(x):\n"
        "    if os.getpid() not in SEEN:\n"
        "        SEEN.add(os.getpid())\n"
        "        seen = os.getenv('MODE'), MODE, FLAG\n"
        f"        with open({str(tmp_path / 'seen')!r}, 'a') as log:\n"
        "            print(*seen, file=log)\n"
        "    return x * 2\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    import reads_on_import

    reads_on_import.FLAG = "changed"
    functions = dict.fromkeys(["plain", "tuned"], reads_on_import.spy)
    env = {"tuned": {"MODE": "on"}}
    results = harness.compare(functions, env=env, **QUICK)
    assert [(cell.status, cell.in_caller) for cell in results.cells] == [("ok", False)] * 2
    seen = set((tmp_path / "seen").read_text().splitlines())
    assert seen == {"None None changed", "on on changed"}
    assert list(results.contenders[0].function_environments) == ["tuned"]
    assert "'MODE': '<hash:" in results.command and "MODE" not in os.environ


def test_the_callers_switches_give_way_to_a_variable(require, monkeypatch):
    require("sklearn")
    import sklearn

    with sklearn.config_context(assume_finite=True):
        calls = switch_calls("sklearn", sklearn)
    monkeypatch.setenv("SKLEARN_WORKING_MEMORY", "7")
    with sklearn.config_context(working_memory=7):  # as importing it with that variable leaves it
        for call in calls:
            call()
        config = sklearn.get_config()
    assert (config["working_memory"], config["assume_finite"]) == (7, True)


def test_a_function_in_the_callers_process_is_not_timed_without_its_variables(harness_compare):
    lock = threading.Lock()

    def locked(x):
        with lock:
            return x * 2

    with pytest.raises(AssertionError, match=r"cannot have variables of its own.*pickled"):
        harness_compare({"a": locked, "b": locked}, env={"b": {"MKL_CBWR": "AUTO"}}, **QUICK)
