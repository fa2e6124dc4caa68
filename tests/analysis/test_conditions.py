"""One fingerprint of a run's conditions serves --resume, --spread, diff and the machines."""

import pytest

from harness.analysis.changes import Change, setup_changes, unchanged_cells
from harness.analysis.machines import races
from harness.cluster.kinds import machines_to_leave_out
from harness.model.conditions import Condition, ContenderFingerprint, Fingerprint, changed_modules
from harness.model.results import InputFile, Machine
from tests.views.constructed import cell, run


@pytest.fixture
def runs():
    return [run([cell("numpy", 0.01), cell("torch", 0.02)]) for _ in range(2)]


def differences(old, new):
    before, after = (Fingerprint(results).required_within_a_run() for results in (old, new))
    return [name for name in before | after if before.get(name) != after.get(name)]


def test_every_field_of_the_machine_is_a_condition_or_is_known_not_to_be(runs):
    names = Fingerprint(runs[0]).required_within_a_run()
    missing = {field for field in Machine.model_fields if f"the machine's {field}" not in names}
    assert missing == {"name", "no_gpu", "memory_bytes"}
    assert "the machine's memory" in names


def test_a_reboot_that_moves_the_memory_a_little_does_not_end_a_run(runs):
    old, new = runs
    new.machine.memory_bytes += 4096
    assert differences(old, new) == []


def test_diff_overlooks_what_a_reboot_does_to_the_memory(runs):
    old, new = runs
    old.machine.memory_bytes, new.machine.memory_bytes = 8_344_000_000, 8_356_000_000
    assert Fingerprint(old).platform_rows() != Fingerprint(new).platform_rows()
    assert setup_changes(old, new) == []
    new.machine.memory_bytes *= 2
    assert [change.what for change in setup_changes(old, new)] == ["memory"]


def test_an_upgraded_machine_is_the_same_host_but_cannot_go_on_with_a_run(runs):
    old, new = runs
    new.machine.system = "Linux 7"
    assert Fingerprint(old).host() == Fingerprint(new).host()
    assert differences(old, new) == ["the machine's system"]
    assert setup_changes(old, new) == [Change("system", "Linux", "Linux 7")]


def test_a_workload_file_is_a_condition_of_that_workload_alone(runs):
    for results, digest in zip(runs, "ab", strict=True):
        results.inputs = [InputFile(name="mine.py", sha256=digest * 64)]
    old, new = map(Fingerprint, runs)
    assert old.work("matmul") == new.work("matmul")
    assert old.work("mine") != new.work("mine")
    assert new.ran_same_code(old, "numpy", "matmul")
    assert not new.ran_same_code(old, "numpy", "mine")


def test_a_module_that_only_one_run_loaded_is_no_change():
    assert changed_modules({"a": "1", "b": "1", "c": "1"}, {"b": "2", "c": "1", "d": "1"}) == ["b"]


def test_a_new_condition_of_a_contender_reaches_every_comparison(runs, monkeypatch):
    usual = ContenderFingerprint.setup

    def with_interpreter(self):
        path = self.record.python
        added = Condition(f"{self.record.label}'s interpreter", path, {"interpreter": path or ""})
        return [*usual(self), added]

    monkeypatch.setattr(ContenderFingerprint, "setup", with_interpreter)
    old, new = runs
    old.contenders[1].python, new.contenders[1].python = "old/python", "new/python"
    assert differences(old, new) == ["torch's interpreter"]
    assert "torch's interpreter is new/python" in machines_to_leave_out({"a": old, "b": new})["b"]
    assert setup_changes(old, new) == [Change("torch interpreter", "old/python", "new/python")]
    assert unchanged_cells(old, new) == {new.cells[0].id}


def test_a_contender_whose_variables_changed_is_no_control(runs):
    old, new = runs
    new.contenders[1].environment = {"MKL_CBWR": ""}
    new.contenders[1].function_environments = {"f": {"A": "<hash:01>"}}
    assert differences(old, new) == ["torch's environment"]
    assert setup_changes(old, new) == [
        Change("torch variable MKL_CBWR", "none", '""'),
        Change("torch variable f:A", "none", "<hash:01>"),
    ]
    assert unchanged_cells(old, new) == {new.cells[0].id}


@pytest.mark.parametrize(
    "before, after, changed",
    [
        (["x.csv 1", "x.csv 2"], ["x.csv 3", "x.csv 2"], ["input 1"]),
        (["a.csv 1", "b.csv 2"], ["b.csv 2", "a.csv 1"], ["input 1", "input 2"]),
        (["x.csv 1"], ["x.csv 2"], ["file x.csv"]),
    ],
    ids=["one name twice", "swapped", "alone"],
)
def test_diff_tells_inputs_apart_by_their_order(runs, before, after, changed):
    for results, files in zip(runs, (before, after), strict=True):
        results.inputs = [
            InputFile(name=name, sha256=digest, shape=[2, 2])
            for name, digest in map(str.split, files)
        ]
    assert [change.what for change in setup_changes(*runs)] == changed


def test_diff_sees_another_gpu_that_only_a_contender_knows_of(runs):
    old, new = runs
    old.contenders[1].devices = {"cpu": "", "gpu:0": "Radeon RX 6600"}
    new.contenders[1].devices = {"cpu": "", "gpu:0": "Arc A770"}
    assert setup_changes(old, new) == [Change("torch device gpu:0", "Radeon RX 6600", "Arc A770")]
    assert unchanged_cells(old, new) == {new.cells[0].id}


@pytest.mark.parametrize(
    "workload, option, values, entrants",
    [
        ("cosine_topk", "min_recall", (0.5, 0.99), [1, 1]),
        ("cosine_topk", "min_recall", (0.5, None), [1, 1]),
        ("cosine_topk", "min_recall", (0.5, 0.5), [2]),
        ("matmul", "min_recall", (0.5, None), [2]),
        ("mine", "accept", ("any", None), [1, 1]),
        ("matmul", "accept", ("any", None), [2]),
    ],
)
def test_machines_race_only_if_as_much_was_asked_of_them(workload, option, values, entrants):
    runs = [run([cell("numpy", 0.01, workload=workload)], cpu=cpu) for cpu in ("one", "other")]
    for results, value in zip(runs, values, strict=True):
        results.inputs = [InputFile(name="mine.py", sha256="1")]
        setattr(results.settings, option, value)
    assert [len(race.entrants) for race in races(runs)] == entrants


def test_no_cell_is_a_control_once_the_data_has_changed(runs):
    for digests, controls in (("11", 2), ("12", 0)):
        for results, digest in zip(runs, digests, strict=True):
            results.inputs = [InputFile(name="x.csv", sha256=digest, shape=[2, 2])]
        assert len(unchanged_cells(*runs)) == controls
