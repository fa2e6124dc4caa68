"""What Windows and macOS do differently, with their counters and calls put in place of Linux's."""

import ctypes
import io
import os
import sys
import threading
import time
from itertools import count
from types import SimpleNamespace

import psutil
import pytest

import harness
from harness.cli import app
from harness.model.results import Settings
from harness.model.shell import for_this_shell, set_variable
from harness.run import core_use, groups, jobs, machine, memory_watcher, rounds
from harness.run.cell import Measurement
from harness.run.process import Process
from harness.stats.verdicts import MAX_CORE_WAIT
from harness.wire.messages import Turn, WatchMemory
from harness.wire.paths import without_home
from tests.run.test_rounds import Scripted
from tests.views.constructed import cell, run


def test_rounds_within_one_step_of_a_coarse_clock(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 1.0)
    cells = [Measurement(Scripted(name, 0.001, 0.001, [], "float32")) for name in "ab"]
    sampled = rounds.sample_in_rounds(cells, count(), Settings())
    assert [len(cell.turns) for cell in sampled] == [rounds.MIN_ROUNDS] * 2


def measured(cores=2, threads=2, helpers=0.0, wall_s=0.006, turns=8):
    """A cell whose system reports no waits. `helpers` is the cores that its other threads used."""
    turn = Turn(wall_s, 1, wall_s, (1 + helpers) * wall_s, None, helpers_cpu_s=helpers * wall_s)
    run = SimpleNamespace(machine=SimpleNamespace(cores=cores))
    remote = SimpleNamespace(key=SimpleNamespace(threads=threads), run=run)
    return Measurement(remote, turns=dict.fromkeys(range(turns), turn))


@pytest.mark.parametrize(
    "cores, threads, helpers, neighbours, is_too_busy",
    [
        (2, 2, 1.0, 0.1, False),
        (2, 2, 0.3, 0.7, True),  # two threads and a neighbour on two cores
        (2, 2, 0.0, 1.0, False),  # a call in one thread leaves the neighbour a core
        (2, 2, 0.0, 1.4, True),
        (16, 8, 7.0, 3.0, False),
        (16, 8, 4.0, 11.0, True),
        (2, 8, 1.0, 0.0, False),  # its own threads are no neighbours
    ],
)
def test_a_cell_waits_if_it_and_its_neighbours_want_more_cores_than_there_are(
    cores, threads, helpers, neighbours, is_too_busy
):
    wait = core_use.core_wait(measured(cores, threads, helpers), neighbours)
    assert (wait > MAX_CORE_WAIT) == is_too_busy


def test_neighbours_are_counted_from_each_cores_busy_time(monkeypatch):
    """In one second two cores are busy for 0.9 s each, of which the run has 1 s."""
    cores = ([SimpleNamespace(user=7 * s, system=s, nice=s)] * 2 for s in (0, 0.1))
    clocks = {"perf_counter": iter([0, 1]).__next__, "process_time": iter([0, 0.1]).__next__}
    monkeypatch.setattr(machine, "IS_LINUX", False)
    monkeypatch.setattr(machine, "time", SimpleNamespace(**clocks))
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: next(cores))
    neighbours = machine.Neighbours(iter([5.0, 5.9]).__next__)
    assert neighbours.cores() == pytest.approx(0.8 - neighbours.TICK_S)


def test_turns_of_a_few_ticks_give_no_count_of_busy_cores(monkeypatch):
    monkeypatch.setattr(core_use, "CPU_TICK_S", 1 / 64)
    assert core_use.cores_busy(measured(helpers=1)) is None
    assert core_use.cores_busy(measured(helpers=1, wall_s=0.1)) == pytest.approx(2)


def test_the_parent_measures_the_memory_of_a_worker_without_proc(plugin, monkeypatch):
    """The worker also has a Windows code page, in which its plugin's arrow cannot be printed."""
    body = """
        def matmul(self, a, b):
            print("a → b")
            if len(a) == 8 and not is_in_a_turn():
                held = np.ones(10**8, "u1")
                time.sleep(0.2)
            return a @ b
        """
    file = plugin("x", body, top="from harness.worker import meters\nmeters.HAS_PROC = False")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    monkeypatch.setattr(memory_watcher, "LONGEST_MEAN_INTERVAL_S", 60)
    greedy, modest = harness.compare("matmul:8,9", frameworks=[file], budget=0.01).cells
    assert greedy.host_peak_bytes == pytest.approx(1e8, rel=0.1)
    assert modest.host_peak_bytes < 1e7
    assert modest.core_wait == 0


@pytest.mark.parametrize(
    "lifetime_peak, mean_interval_s, peak", [(900, 0, 900), (500, 60, 300), (500, 0, None)]
)
def test_a_peak_is_exact_or_sampled_or_unknown(monkeypatch, lifetime_peak, mean_interval_s, peak):
    was_seen = threading.Event()

    def readings():
        yield SimpleNamespace(rss=100, peak_wset=500)
        was_seen.set()
        yield SimpleNamespace(rss=300, peak_wset=500)
        while True:
            yield SimpleNamespace(rss=100, peak_wset=lifetime_peak)

    process = SimpleNamespace(memory_info=readings().__next__)
    monkeypatch.setattr(psutil, "Process", lambda pid: process)
    monkeypatch.setattr(memory_watcher, "LONGEST_MEAN_INTERVAL_S", mean_interval_s)
    watcher = memory_watcher.MemoryWatcher()
    assert watcher.answer(WatchMemory("start", 1)) == 100
    thread = watcher.watch.thread
    assert was_seen.wait(60)
    assert watcher.answer(WatchMemory("stop", 1)) == peak
    assert not thread.is_alive()


def test_a_worker_joins_a_job_that_kills_on_closing_before_it_runs(monkeypatch):
    calls = []

    def call(name, *arguments):
        calls.append(name)
        if name == "SetInformationJobObject":
            limits = ctypes.string_at(arguments[2], arguments[3])
            # In 64-bit Windows the structure has 144 bytes, and its flags start at the 16th.
            assert len(limits) == 144 and int.from_bytes(limits[16:20], "little") & 0x2000

    monkeypatch.setattr(jobs, "_call", call)
    monkeypatch.setattr(psutil.Process, "resume", lambda _: calls.append("resume"))
    group = groups.WindowsGroup(os.getpid())
    steps = ["SetInformationJobObject", "AssignProcessToJobObject", "resume"]
    assert [name for name in calls if name in steps] == steps
    calls.clear()
    group.kill()
    assert calls == ["CloseHandle"]


@pytest.mark.parametrize(
    "status, printed, reason",
    [
        (0xC0000005, b"", "the worker died of an access violation (0xC0000005)"),
        (3, b"Fatal Python error: Aborted\r\nExtension modules: x", "the worker aborted with"),
    ],
)
def test_a_crash_on_windows_is_named(status, printed, reason):
    with Process() as process:
        pass
    process.popen.returncode, process.printed_tail = status, printed
    assert process._explain_death().reason.startswith(reason)


@pytest.mark.parametrize("chosen, written", [("", "≥ µ".encode()), ("cp1252", b"? \xb5")])
def test_output_to_a_file_on_windows_keeps_every_sign(monkeypatch, chosen, written):
    monkeypatch.setattr("sys.platform", "win32")
    monkeypatch.setenv("PYTHONIOENCODING", chosen)
    stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    app._choose_encoding(stream)
    stream.write("≥ µ")
    assert stream.buffer.getvalue() == written


@pytest.mark.parametrize(
    "path", ["C:\\Users\\Ann Lee", "C:\\\\Users\\\\Ann Lee", "c:/users/ann lee"]
)
def test_a_windows_home_folder_is_hidden_however_it_is_written(monkeypatch, path):
    monkeypatch.setattr("os.path.expanduser", lambda _: "C:\\Users\\Ann Lee")
    assert without_home(f"no file '{path}/x', or {path}ds") == f"no file '~/x', or {path}ds"


def test_a_variable_is_set_as_cmd_does_it(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    assert [set_variable("A", value) for value in ("b c", None)] == ['set "A=b c"', 'set "A="']


def test_a_script_can_print_its_results_in_any_encoding(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1251")
    monkeypatch.setattr(sys, "stdout", stream)
    print(run([cell("ant", 2e-5), cell("слон", 1e-5)]), flush=True)
    printed = stream.buffer.getvalue().decode("cp1251")
    assert "use слон: it is 2.0x as fast" in " ".join(printed.split())


def test_the_thread_remedy_is_written_for_cmd_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert for_this_shell("export A=1 B=2") == 'set "A=1"\nset "B=2"'
    assert for_this_shell("torch.set_num_threads(1)") == "torch.set_num_threads(1)"
