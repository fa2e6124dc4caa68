"""Plain functions whose arguments are on a GPU."""

import os
from types import SimpleNamespace

import numpy as np
import pytest

from harness.run import gpus, placing
from harness.wire.errors import InputError
from harness.wire.nests import Slot
from harness.workloads.arguments import separate_arrays


class Tensor:
    __module__ = "paper"
    shape, dtype = (2,), np.dtype("f4")

    def __init__(self, device):
        self.device = device

    def get(self):
        return np.ones(2, "f4")


@pytest.mark.parametrize(
    "spelling, device",
    [
        ("cuda:1", "gpu:1"),
        ("mps:0", "gpu:0"),
        ("<CUDA Device 12>", "gpu:12"),
        ("Place(gpu:1)", "gpu:1"),
        ("/job:localhost/replica:0/task:0/device:GPU:2", "gpu:2"),
        ("/job:localhost/replica:0/task:0/device:CPU:0", "cpu"),
        ("Place(gpu_pinned)", "cpu"),
        ("cpu:0", "cpu"),
    ],
)
def test_the_arguments_name_their_own_card(spelling, device):
    arguments, _, _ = separate_arrays((Tensor(spelling),), {}, ["paper"])
    assert arguments.device == device


def test_a_tensor_on_the_cpu_stays_there_beside_one_on_a_gpu():
    lengths = Tensor("cpu")
    arguments, call, _ = separate_arrays((lengths, Tensor("cuda:0")), {}, ["paper"])
    assert (arguments.device, call.arguments) == ("gpu:0", {0: lengths, 1: Slot(0)})


def test_tensors_on_two_cards_are_refused():
    with pytest.raises(InputError, match="on gpu:0 and gpu:1"):
        separate_arrays((Tensor("cuda:1"), Tensor("cuda:0")), {}, ["paper"])


@pytest.mark.parametrize(
    "pids, holds_our_tensors, is_busy",
    [
        ([os.getpid()], False, False),
        ([os.getpid(), -1], True, True),
        ([-1], True, False),  # in a container, the driver has another id for this process
        ([-1], False, True),
    ],
)
def test_the_caller_is_not_another_process(monkeypatch, pids, holds_our_tensors, is_busy):
    monkeypatch.setattr(gpus, "_nvml", lambda *_: [SimpleNamespace(pid=pid) for pid in pids])
    assert gpus.Card(None, None, None, False).is_busy(holds_our_tensors) == is_busy


@pytest.mark.parametrize(
    "tensors_on, cells_on, exclusive, stays",
    [
        ("gpu:0", "gpu:0", False, False),
        ("gpu:0", "gpu:0", True, True),
        ("gpu:1", "gpu:1", False, True),
        ("gpu:1", "cpu", False, False),
    ],
)
def test_functions_stay_in_the_caller_where_no_worker_has_its_card(
    tensors_on, cells_on, exclusive, stays
):
    Stub = SimpleNamespace
    run = Stub(pool=Stub(cards={tensors_on: Stub(exclusive=exclusive)}))
    workload = Stub(timed=lambda case: (Stub(device=tensors_on), None))
    cell = Stub(key=Stub(device=cells_on), spec=Stub(python=None, environment=()))
    assert bool(placing._why_card_needs_caller(run, workload, None, [cell])) == stays
