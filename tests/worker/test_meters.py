import os
import sys
from types import SimpleNamespace

import pytest

from harness.model.results import Settings
from harness.planning.experiment import Experiment
from harness.planning.plan import plan
from harness.run import machine, turns
from harness.run.cell import Measurement
from harness.run.discovery import discover
from harness.run.measure import BEFORE_ROUNDS
from harness.run.reference import reference_for
from harness.run.remote_cell import RemoteCell


@pytest.mark.skipif(sys.platform != "linux", reason="read from /proc")
def test_peak_memory_is_each_cells_own(run_compare, plugin):
    body = "def matmul(self, a, b):\n    np.ones(10**8 * (len(a) == 8), 'u1')\n    return a @ b"
    greedy, modest = run_compare("matmul:8,9", frameworks=[plugin("x", body)]).cells
    assert greedy["host_peak_bytes"] == pytest.approx(1e8, rel=0.1)
    assert modest["host_peak_bytes"] < 1e7


def test_idle_cores_get_a_warning(run_compare, plugin):
    sleeper = plugin("x", "def matmul(self, a, b):\n    time.sleep(0.2)\n    return a @ b")
    (cell,) = run_compare("matmul:8", "--threads", 2, frameworks=[sleeper]).cells
    assert cell["cores_busy"] < 1
    assert "cores busy, out of 2" in cell["warnings"][0]


@pytest.mark.skipif(sys.platform != "linux", reason="needs affinity")
def test_timed_calls_are_free_to_use_every_core(run_compare, plugin):
    cores = len(os.sched_getaffinity(0))
    body = f"def matmul(self, a, b): return a @ b * (len(os.sched_getaffinity(0)) == {cores})"
    assert run_compare("matmul:8", frameworks=[plugin("x", body)]).cells[0]["status"] == "ok"


@pytest.mark.skipif(sys.platform != "linux", reason="read from /proc")
@pytest.mark.parametrize("sizes", ["8,9", "9,8"])
def test_memory_that_a_process_needs_once_is_no_cells_peak(run_compare, plugin, sizes):
    body = """
        def matmul(self, a, b):
            self.buffer = vars(self).get("buffer", None) or [np.ones(10**8, "u1")]
            return a @ b
        """
    cells = run_compare(f"matmul:{sizes}", frameworks=[plugin("x", body)]).cells
    assert max(cell["host_peak_bytes"] for cell in cells) < 1e7


@pytest.mark.parametrize("idle_s, others", [(0.49, 0.0), (0.29, 0.2), (0.0, 0.49)])
def test_only_what_others_computed_is_laid_to_them(monkeypatch, idle_s, others):
    """In one second on two cores the parent computes for 0.1 s, and its worker for 1.4 s."""
    clocks = {"perf_counter": iter([0, 1]).__next__, "process_time": iter([0, 0.1]).__next__}
    times = (SimpleNamespace(idle=each) for each in (0, idle_s))
    monkeypatch.setattr(machine, "time", SimpleNamespace(**clocks))
    monkeypatch.setattr(machine, "psutil", SimpleNamespace(cpu_times=times.__next__))
    monkeypatch.setattr(machine, "os", SimpleNamespace(cpu_count=lambda: 2))
    neighbours = machine.Neighbours(iter([5.0, 6.4]).__next__)
    assert neighbours.cores() == pytest.approx(others)


def test_the_time_of_every_process_of_the_run_is_its_own(plugin):
    """The test for remembering and the warming of each timing process are in no turn."""
    body = """
        def matmul(self, a, b):
            until = time.process_time() + 0.05
            while time.process_time() < until:
                pass
            return a @ b
        """
    settings = Settings(cases=["matmul:8"], frameworks=[str(plugin("x", body))], devices=["cpu"])
    with (
        discover(Experiment(settings)) as run,
        reference_for(run, planned := plan(run)[0]) as reference,
    ):
        cell = Measurement(RemoteCell(run, planned.cells[0], reference)).then(*BEFORE_ROUNDS)
        before = run.pool.cpu_s()
        for number in range(3):
            cell = turns.with_new_process(number, cell)
        turns.finish(turns.take_turn(3, cell, warm=False), warm=True, renewal="same")
        assert run.pool.cpu_s() - before >= (3 * 2 + 1 + 8) * 0.05
