"""Modes that record a GPU's kernels and replay them, on the stand-in."""

import pytest


@pytest.fixture(scope="module")
def done(machine, compare_on):
    card = machine({"memory": 10**8})
    stale = card.folder / "stale.py"
    stale.write_text(
        "import graph_card\nclass Stale(graph_card.Graphs):\n    name, modes = 'stale', ()\n"
        "    def replayed(self, values): return 0\n"
    )
    raising = card.folder / "raising.py"
    raising.write_text(
        stale.read_text().replace("stale", "raising").replace("return 0", "raise RuntimeError")
    )
    frameworks = [card.adapter.with_name("graph_card.py"), stale, raising]
    return compare_on(card, "matmul:64", "--modes", "compiled", frameworks=frameworks, devices=None)


def test_compiled_takes_in_the_graph_modes_on_a_gpu_only(done):
    cells = [
        (c["device"], c["mode"], c["status"]) for c in done.cells if c["contender"] == "graphs"
    ]
    assert cells == [
        ("cpu", "compiled", "ok"),
        ("gpu:0", "compiled", "ok"),
        ("gpu:0", "graphs", "ok"),
    ]


def test_a_replay_is_what_is_checked_and_recording_counts_as_compiling(done):
    assert done.cell(contender="stale", mode="graphs")["status"] == "mismatch"
    cell = done.cell(contender="graphs", mode="graphs")
    assert cell["phases"]["compile_s"] > 2 and max(cell["samples_s"]) < 0.01


def test_an_error_in_a_graph_mode_that_nobody_named_is_no_failure(done):
    assert done.cell(contender="raising", mode="graphs")["status"] == "unsupported"


def test_the_peak_includes_what_only_recording_asks_for(done):
    operands, result, scratch = 2, 1, 2
    peak = done.cell(contender="graphs", mode="graphs")["device_peak_bytes"]
    assert peak == (operands + result + scratch) * 4 * 64**2


@pytest.mark.thorough
def test_no_two_graphs_share_a_process(machine, compare_on):
    card = machine({"memory": 10**8})
    frameworks = [card.adapter.with_name("graph_card.py")]
    done = compare_on(card, "matmul:8,16", "--modes", "graphs", frameworks=frameworks)
    assert [cell["status"] for cell in done.cells] == ["ok"] * 2
    assert len(set(card.events())) == 2
