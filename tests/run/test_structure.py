"""What the layout and the protocol promise, beyond what mypy and import-linter hold."""

import ast
import os
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

import harness
from frameworks import Adapter
from harness.model.key import Axis, CellKey, same_but
from harness.model.results import Cell, Settings
from harness.planning.experiment import Experiment
from harness.planning.functions import TENSOR_PACKAGES
from harness.planning.plan import plan
from harness.run.discovery import discover
from harness.run.process import Process
from harness.run.reference import Reference
from harness.wire import messages, models, observations
from harness.wire.arrays import Stored
from harness.wire.errors import WriteFailed
from harness.worker.adapters import find_adapter
from harness.worker.knowledge import built_in_classes
from harness.worker.server import HANDLERS
from tests.views.constructed import cell

DOUBLE = "inputs = lambda shape, rng: rng.random(shape)\nFUNCTIONS = {'numpy': lambda x: 2 * x}\n"


def test_every_request_has_a_handler():
    defined = vars(messages) | vars(models) | vars(observations)
    kinds = [each for each in defined.values() if isinstance(each, type)]
    requests = {kind for kind in kinds if issubclass(kind, messages.Request)}
    assert HANDLERS.keys() == {kind for kind in requests if not kind.__subclasses__()}


def test_one_worker_answers_while_another_is_waiting_for_it(tmp_path):
    waits, signals, flag = tmp_path / "waits.py", tmp_path / "signals.py", str(tmp_path / "flag")
    waits.write_text(f"import os\nwhile not os.path.exists({flag!r}): pass\n{DOUBLE}")
    signals.write_text(f"open({flag!r}, 'w').close()\nSHAPES = [3]\n{DOUBLE}")
    with Process() as one, Process() as other:
        replies = (
            one.send(messages.DescribeFile(str(waits))),
            other.send(messages.DescribeFile(str(signals))),
        )
        assert [reply(60).shapes for reply in replies] == [[], ["3"]]


def test_a_failed_write_is_not_blamed_on_the_contender(tmp_path):
    """The worker's first write is the output in float64, which stands for the reference."""
    file = tmp_path / "double.py"
    file.write_text(DOUBLE)
    with discover(
        Experiment(Settings(cases=[f"{file}:4"], frameworks=["numpy"], devices=["cpu"]))
    ) as run:
        cells = list(zip(plan(run)[0].cells, run.pool.workers.values(), strict=True))
        (function,) = Reference(run.cases[0], 0, tmp_path / "gone", cells)._functions()
        with pytest.raises(WriteFailed, match="cannot write"):
            function.call([Stored.write(tmp_path / "x.npy", np.ones(4))])


def test_planning_starts_no_process(tmp_path, monkeypatch):
    file = tmp_path / "double.py"
    file.write_text(DOUBLE)
    with discover(
        Experiment(Settings(cases=[f"{file}:4,8"], frameworks=["numpy"], devices=["cpu"]))
    ) as run:
        monkeypatch.delattr(subprocess, "Popen")
        assert [each.case.text for each in plan(run)] == ["double:4", "double:8"]
        assert len(plan(replace(run, cases=[]))) == 7


def test_the_axes_are_the_same_everywhere():
    assert get_args(Axis) == CellKey._fields
    assert set(CellKey._fields) < Cell.model_fields.keys()


@pytest.mark.parametrize("axis", CellKey._fields)
def test_cells_are_the_same_but_for_the_axis_in_which_they_differ(axis):
    one = cell("a", 1)
    other = one.model_copy(update={axis: 7})
    alike = [name for name in CellKey._fields if same_but(name)(one) == same_but(name)(other)]
    assert alike == [axis]


def test_a_users_file_may_have_a_built_in_workloads_name(tmp_path):
    file = tmp_path / "sparse_matmul.py"
    file.write_text(DOUBLE)
    results = harness.compare(f"{file}:2,2x3x4", frameworks="numpy", devices="cpu", budget=0.01)
    assert "Only NumPy was timed" in str(results) and "sparse_matmul:2x3x4" in str(results)


def test_a_local_run_imports_nothing_of_the_cluster(python_path):
    code = (
        "import sys, harness.cli.app\n"
        "harness.compare('gram:4', frameworks='numpy', devices='cpu', budget=0.01)\n"
        "print([name for name in sys.modules if name.startswith('harness.cluster')])"
    )
    env = os.environ | {"PYTHONPATH": python_path}
    assert subprocess.check_output([sys.executable, "-c", code], env=env).strip() == b"[]"


def test_each_package_of_tensors_names_an_adapter_that_requires_it():
    for package, adapter in tomllib.loads(TENSOR_PACKAGES.read_text("utf-8")).items():
        assert package in find_adapter(adapter).requires


def test_each_adapter_with_tensors_of_its_own_is_in_that_table():
    listed = tomllib.loads(TENSOR_PACKAGES.read_text("utf-8")).values()
    uploading = {cls.name for cls in built_in_classes() if cls.to_device is not Adapter.to_device}
    # A function for one of these takes lists or NumPy arrays.
    assert uploading - {*listed} == {"onnxruntime", "python", "sklearn"}


def test_an_empty_address_is_not_taken_for_no_cluster():
    with pytest.raises(harness.InputError, match="was given nothing"):
        harness.compare("gram:4", frameworks="numpy", cluster="")


def test_no_two_threads_parse_the_header_of_a_stored_array_at_once(tmp_path, monkeypatch):
    stored, parse = Stored.write(tmp_path / "x.npy", np.ones(3)), ast.literal_eval
    parsing, counts = [], []

    def slow_parse(text):
        parsing.append(text)
        time.sleep(0.01)
        counts.append(len(parsing))
        return parse(parsing.pop())

    monkeypatch.setattr(ast, "literal_eval", slow_parse)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: stored.mapped().sum(), range(8))) == {3}
    assert set(counts) == {1}
