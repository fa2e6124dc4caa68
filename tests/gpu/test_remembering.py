"""A launch that follows an upload is slow, which is no sign of a cache."""

import json
import os
import subprocess
import sys

import pytest

# It prints what the test for remembering says of each adapter, some times, at `matmul:1500`.
SCRIPT = """
import json, sys, weakref
import numpy as np
from real_time_card import RealTime
from frameworks import Settings
from harness.wire import messages
from harness.wire.arrays import store_operand
from harness.wire.tasks import MethodTask
from harness.worker import cells, timing
from harness.worker.state import State

class Memoising(RealTime):
    kernel_s = 0.05  # far longer than a busy machine holds a process up
    seen = staticmethod(lambda: None)

    def matmul(self, a, b):
        if self.seen() is not a:
            self.seen, self.result = weakref.ref(a), super().matmul(a, b)
        return self.result

folder, rng, gains = sys.argv[1], np.random.default_rng(0), {}
operands = [store_operand(rng.random((1500, 1500), "f4"), f"{folder}/{name}") for name in "ab"]
for cls, tries in ((RealTime, 5), (Memoising, 1)):
    state = State(started=0)
    state.adapter = cls()
    state.adapter.settings = Settings(device="gpu:0")
    state.adapter.setup(state.adapter.settings)
    cells.open_cell(state, messages.OpenCell("c", MethodTask("matmul"), operands, f"{folder}/c"))
    request = messages.TestRemembering("c")
    gains[cls.__name__] = [timing.test_remembering(state, request) for _ in range(tries)]
print(json.dumps(gains))
"""


def test_on_the_real_clock_only_a_real_cache_is_found(machine, require, tmp_path):
    require("torch")
    env = os.environ | machine({"memory": 10**9}).env | {"OMP_NUM_THREADS": "1"}
    gains = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path], env=env))
    assert gains["RealTime"] == [None] * 5
    assert gains["Memoising"][0] > 1.12


def test_a_cold_launch_is_no_cache_where_a_spare_operand_has_no_room(machine, compare_on):
    card = machine()
    cold = card.variant("cold", "after_copy_s = 1e-3")
    (cell,) = compare_on(card, "matmul:32x512x32", frameworks=[cold]).cells
    assert (cell["status"], cell["remembering"]) == ("ok", None)


@pytest.mark.thorough
def test_the_default_product_passes_a_whole_run_on_the_real_clock(machine, compare_on, require):
    require("torch")
    card = machine({"memory": 10**9})
    adapter = card.adapter.with_name("real_time_card.py")
    (cell,) = compare_on(card, "matmul:1500", frameworks=[adapter]).cells
    assert (cell["status"], cell["remembering"]) == ("ok", None), cell["reason"]
