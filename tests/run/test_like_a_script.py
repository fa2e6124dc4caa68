"""A timing process is like a plain script. These count and log, so they need no idle machine."""

import gc
import json
import os
import platform
import resource
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pytest

import harness

glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="counts glibc's page faults")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs forks and /proc")

FUNCTIONS = """
import numpy as np

def whole(x, *rest):
    return (x * x + 1) * (x - 2) / (np.abs(x) + 3)

def blocked(x, *rest):
    out = np.empty_like(x)
    for start in range(0, len(x), 4000):
        out[start : start + 4000] = whole(x[start : start + 4000])
    return out
"""
SCRIPT = """
import resource, sys
import numpy as np
import faulting

x, function = np.load(sys.argv[1])[:: int(sys.argv[2])], getattr(faulting, sys.argv[3])
counts = []
for _ in range(20):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    function(x)
    counts.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
print(sorted(counts)[10])
"""


@pytest.fixture
def faulting(tmp_path, monkeypatch):
    (tmp_path / "faulting.py").write_text(FUNCTIONS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "faulting", raising=False)
    return __import__("faulting")


def script_faults(folder, values, step, name, **variables):
    np.save(folder / "x.npy", values)
    command = [sys.executable, "-c", SCRIPT, "x.npy", str(step), name]
    return int(subprocess.check_output(command, cwd=folder, env=os.environ | variables))


@glibc
@pytest.mark.parametrize(
    "length, step, rest",
    [
        (100_000, 1, ()),
        (400_000, 1, ()),
        (200_000, 2, ()),  # a view
        (100_000, 1, (bytes(8_000_000), list(range(300_000)))),  # large arguments of other kinds
    ],
    ids=["800 kB", "3 MB", "strided", "with others"],
)
@pytest.mark.thorough_variants("3 MB")
def test_page_faults_are_a_plain_scripts(faulting, tmp_path, length, step, rest):
    values = np.random.default_rng(0).standard_normal(length)
    arguments = values[::step], *rest
    whole, blocked = harness.compare(
        faulting.whole, faulting.blocked, args=arguments, budget=0.2
    ).cells
    wanted = script_faults(tmp_path, values, step, "whole")
    assert wanted > 100 and whole.page_faults == pytest.approx(wanted, rel=0.1)
    assert blocked.page_faults < 1 > script_faults(tmp_path, values, step, "blocked")


@glibc
def test_a_built_in_workload_pays_its_page_faults_too(run_compare, plugin, faulting, tmp_path):
    body = "def gram(self, a):\n    whole(a.reshape(-1))\n    return a @ a.T"
    adapter = plugin("x", body, top=FUNCTIONS)
    (cell,) = run_compare("gram:2x50000", "--dtypes", "float64", frameworks=[adapter]).cells
    wanted = script_faults(tmp_path, np.ones(100_000), 1, "whole")
    assert cell["page_faults"] == pytest.approx(wanted, rel=0.1)


@glibc
def test_the_winner_with_memory_kept_is_measured_and_its_setting_works(
    faulting, tmp_path, monkeypatch
):
    """Sleeps stand for the cost of the faults, so that the order is the same on any machine."""
    monkeypatch.setattr("harness.run.kept_memory.FAULT_S", 1.0)

    def steady(x):
        time.sleep(0.03)
        return x

    def wasteful(x):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        temporaries = [np.ones(400_000) for _ in range(9)]
        del temporaries
        if resource.getrusage(resource.RUSAGE_SELF).ru_minflt > before + 1000:
            time.sleep(0.2)
        return x

    first, second = harness.compare(steady, wasteful, args=(np.ones(3),), budget=0.3).cells
    assert second.page_faults > 5000 and second.median_s > 0.2
    assert second.kept_memory_s < second.median_s - 0.1
    assert second.kept_memory_versus.baseline == first.id and first.kept_memory_s >= 0.03
    setting = dict(each.split("=") for each in harness.model.results.KEEP_MEMORY.split())
    assert script_faults(tmp_path, np.ones(100_000), 1, "whole", **setting) == 0


def test_the_collector_is_on_and_its_share_is_recorded():
    def with_lists(x):
        rows = [[value] for value in x.tolist()]
        return rows[-1][0] + (not gc.isenabled()) + gc.get_freeze_count() // 10_000

    def without(x):
        return float(x[-1])

    x = np.random.default_rng(0).random(50_000)
    lists, plain = harness.compare(with_lists, without, args=(x,), budget=0.1).cells
    assert (lists.status, plain.collector_share) == ("ok", 0)
    assert 0 < lists.collector_share < 1


@linux
def test_each_function_has_processes_of_its_own_and_several(tmp_path):
    def logging(name):
        def function(x):
            if not seen:
                seen.append(name)
                with open(tmp_path / "pids", "a") as file:
                    print(name, os.getpid(), file=file)
            return x + 1

        seen = []
        return function

    functions = {name: logging(name) for name in "fg"}
    cells = harness.compare(functions, args=(np.ones(3),), budget=3, fail_slower="900%").cells
    pairs = {tuple(line.split()) for line in (tmp_path / "pids").read_text().splitlines()}
    assert max(Counter(pid for _, pid in pairs).values()) == 1
    for cell in cells:
        own = sum(name == cell.implementation for name, _ in pairs)
        assert own > len(set(cell.processes)) > 1  # one more has checked it


def test_lists_and_dicts_are_not_rebuilt_between_timed_calls(tmp_path):
    """Each process logs its longest run of calls with the very same containers."""
    state = {"last": None, "run": 0}

    def look_up(ids, table):
        state["run"] = state["run"] + 1 if state["last"] is table else 0
        state["last"] = table
        if state["run"] == 300:
            (tmp_path / "same").touch()
        return table[ids[0]]

    arguments = [7], dict.fromkeys(range(1000), 0.5)
    (cell,) = harness.compare(look_up, args=arguments, budget=1).cells
    assert cell.status == "ok" and (tmp_path / "same").exists()


@pytest.mark.parametrize("nest", [lambda v: v, lambda v: {"values": v}], ids=["list", "in a dict"])
def test_a_list_that_is_changed_is_new_for_every_call(nest):
    def in_place(given):
        values = given["values"] if isinstance(given, dict) else given
        assert values[0] == 3.0, "it has been sorted already"
        values.sort()
        return values

    functions = in_place, lambda given: [1.0, 2.0, 3.0]
    cells = harness.compare(*functions, args=(nest([3.0, 1.0, 2.0]),), budget=0.05).cells
    assert [cell.status for cell in cells] == ["ok", "ok"], cells[0].reason
    assert "changes its arguments" in cells[0].warnings[0]
    assert [cell.collector_share for cell in cells] == [None, None]  # both were given new values


@linux
def test_a_run_leaves_no_process_behind_not_even_an_ended_one(python_path):
    """The script takes in its orphaned descendants, as a container's first process does."""
    script = (
        "import ctypes, harness, psutil\n"
        "ctypes.CDLL(None).prctl(36, 1)\n"
        "harness.compare(abs, lambda x: abs(x), args=(-1.5,), budget=0.2)\n"
        "print(psutil.Process().children(recursive=True))"
    )
    variables = os.environ | {"PYTHONPATH": python_path}
    assert subprocess.check_output([sys.executable, "-c", script], env=variables) == b"[]\n"


def test_a_cache_keyed_by_a_lists_identity_is_timed_at_its_true_cost():
    last = [None]

    def total(values):
        if last[0] is not values:
            time.sleep(0.002)
        last[0] = values
        return sum(values)

    (cell,) = harness.compare(total, args=([1.5, 2.5],), budget=0.05).cells
    assert min(cell.samples_s) >= 0.002 and cell.remembering


def test_freeing_a_result_is_inside_the_clock():
    class Lingering(np.ndarray):
        def __del__(self):
            time.sleep(0.02)

    def make(x):
        return x.copy().view(Lingering)

    (cell,) = harness.compare(make, args=(np.ones(3),), budget=0.1).cells
    assert cell.median_s >= 0.02


@linux
def test_a_functions_memory_is_what_it_allocates():
    a, b = np.random.default_rng(0).standard_normal((2, 1_000_000))
    functions = {"temporary": lambda a, b: (a * b).sum(), "dot": lambda a, b: a @ b}
    temporary, dot = harness.compare(functions, args=(a, b), budget=0.02).cells
    assert temporary.host_peak_bytes == pytest.approx(8e6, rel=0.15)
    assert dot.host_peak_bytes < 1e6


HELPERS = {
    "a thread": (
        "self.pool = ThreadPoolExecutor(1); self.pool.submit(int).result()",
        "self.pool.submit(int).result()",
    ),
    "a child": (
        "self.cat = subprocess.Popen('cat', stdin=-1, stdout=-1, bufsize=0)",
        "self.cat.stdin.write(b'.'); self.cat.stdout.read(1)",
    ),
}


@linux
@pytest.mark.parametrize("helper", HELPERS)
def test_an_adapter_that_needs_what_a_fork_would_lose_is_started_anew(run_compare, plugin, helper):
    start, use = HELPERS[helper]
    body = f"def setup(self, settings): {start}\ndef matmul(self, a, b): {use}; return a @ b"
    top = "import subprocess\nfrom concurrent.futures import ThreadPoolExecutor"
    run = run_compare("matmul:8", "--timeout", 20, frameworks=[plugin("x", body, top)])
    assert run.cells[0]["status"] == "ok"


def test_so_is_a_file_that_starts_a_thread_when_it_is_imported(tmp_path):
    file = tmp_path / "pooled.py"
    file.write_text(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "POOL = ThreadPoolExecutor(1)\nPOOL.submit(int).result()\n"
        "inputs = lambda shape, rng: rng.random(shape)\n"
        "FUNCTIONS = {'numpy': lambda x: POOL.submit(abs, x).result()}\n"
    )
    results = harness.compare(f"{file}:4", frameworks="numpy", budget=1, timeout=20)
    assert results.cells[0].status == "ok"


def test_a_function_that_ignores_the_thread_count_is_not_ranked(monkeypatch):
    """It says of itself that it keeps two cores busy, which a busy machine might not let it."""
    monkeypatch.setattr("harness.run.machine.physical_cores", lambda: 2)

    def held(x):
        time.sleep(0.002)
        return x

    def greedy(x):
        time.process_time = lambda: 2 * time.perf_counter()
        return x

    results = harness.compare(held, greedy, args=(np.ones(3),), threads=1, fail_slower="10%")
    first, second = results.cells
    assert (first.rank, second.rank, second.versus.verdict) == (1, None, "unsure")
    said = " ".join(str(results).split())
    assert "more cores than --threads allows" in said and "use “greedy”" not in said
    assert "undecided" in json.dumps(results.warnings)
