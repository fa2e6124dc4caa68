"""Workers, schedulers and clients that die on the way."""

import signal

import psutil
import pytest

import harness
from harness.cluster.relay import LEASE_S
from tests.cluster.loopback import CORES, is_running, until

HELD = """
import os, pathlib, time
SHAPES = [1, 2, 3, 4, 5]
def inputs(shape, rng): return (rng.standard_normal(shape),)
def double(x):
    assert "MALLOC_TRIM_THRESHOLD_" not in os.environ
    mark = pathlib.Path({mark!r})
    if len(x) == 3 and not mark.exists():
        mark.write_text(os.environ["MACHINE"])
        time.sleep(100)
    return x * 2
FUNCTIONS = {{"numpy": double}}
"""


@pytest.fixture
def midway(launch, tmp_path):
    """Starts a run, and returns it once a machine is inside its third case, with that machine."""
    mark = tmp_path / "mark"
    (tmp_path / "held.py").write_text(HELD.format(mark=str(mark)))

    def start(cluster, *words):
        run = launch("held.py", "--cluster", cluster.address, *words)
        return run, until(lambda: mark.exists() and mark.read_text())

    return start


def test_another_machine_takes_a_killed_workers_case(empty, midway, tmp_path):
    run, victim = midway(empty.add({"left": CORES[:1], "right": CORES[1:]}), "--spread")
    processes = empty.agents()
    empty.processes[victim].kill()
    said = run.communicate(timeout=60)[0]
    assert run.returncode == 0, said
    results = harness.load(tmp_path / "out")
    assert results.complete and [cell.status for cell in results.cells] == ["ok"] * 5
    assert results.cells[2].machine != victim
    assert f"{victim}: its Dask worker has gone" in said
    until(lambda: not any(map(is_running, processes)) and not empty.leftovers(), 10)


def test_a_worker_that_its_nanny_restarts_goes_on(empty, midway, tmp_path):
    run, _ = midway(empty.add({"only": CORES[:1]}, nanny=True))
    empty.agents()[0].parent().kill()
    said = run.communicate(timeout=90)[0]
    results = harness.load(tmp_path / "out" / "only")
    assert run.returncode == 0 and results.complete and not results.left_out, said
    assert [cell.status for cell in results.cells] == ["ok"] * 5


@pytest.mark.parametrize("ending", ["Ctrl-C", "lost scheduler", "killed client"])
@pytest.mark.thorough_variants("killed client")
def test_nothing_keeps_running_and_resume_finishes(ending, empty, midway, launch, tmp_path):
    spread = ["--spread"] * (ending == "lost scheduler")
    run, _ = midway(empty.add({"only": CORES[:1]}), *spread)
    place = tmp_path / "out" / ("" if spread else "only")
    until(lambda: len(harness.load(place).pending) == 3)
    before, processes = harness.load(place).cells[:2], empty.agents()
    assert len(processes) > 1 and empty.leftovers()
    assert not [c for c in psutil.Process(run.pid).net_connections() if c.status == "LISTEN"]
    if spread:
        empty.processes["scheduler"].kill()
    else:
        run.send_signal(signal.SIGINT if ending == "Ctrl-C" else signal.SIGKILL)
    said = run.communicate(timeout=60)[0]
    assert run.returncode == {"Ctrl-C": 130, "lost scheduler": 1, "killed client": -9}[ending], said
    assert "Traceback" not in said and ("--resume" in said or ending == "killed client")
    # After Ctrl-C the agent is told to end. Otherwise it waits for its lease to run out.
    patience_s = LEASE_S / 2 if ending == "Ctrl-C" else LEASE_S + 10
    until(lambda: not any(map(is_running, processes)) and not empty.leftovers(), patience_s)

    with type(empty)(tmp_path, empty.env) if spread else empty as cluster:
        moved = ["--cluster", cluster.add({"only": CORES[1:]}).address] if spread else []
        again = launch("--resume", *moved)
        assert again.wait(60) == 0, again.stdout.read()
    results = harness.load(place)
    assert results.complete and not results.left_out and results.cells[:2] == before
    assert [cell.status for cell in results.cells] == ["ok"] * 5
