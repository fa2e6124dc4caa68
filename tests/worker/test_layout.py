"""Where arrays land in memory is chosen, not left to a process's past."""

import os
import platform
import random
import subprocess
import sys

import numpy as np
import pytest

from harness.wire.arrays import Stored
from harness.worker import layout

glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="steers glibc's malloc")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8", "?"])
@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (5, 3, 2)])
def test_a_placed_copy_is_equal_and_starts_on_a_line(dtype, shape, tmp_path):
    array = np.random.default_rng(0).integers(0, 9, shape).astype(dtype)
    stored = Stored.write(tmp_path / "x.npy", array)
    copy = stored.read_into(
        layout.empty_at_random_line(stored.shape, stored.dtype, random.Random(0))
    )
    assert (copy.dtype, copy.shape, copy.tobytes()) == (array.dtype, shape, array.tobytes())
    assert copy.flags.carray and (not copy.size or copy.ctypes.data % layout.CACHE_LINE == 0)


STEERING = """
import random
import numpy as np
from harness.worker import layout
from harness.worker.variation import vary_process

rng, hits = random.Random(0), 0
np.empty(2**20, "u1")  # freed, as a function's first output is, so that the next are in the heap
for seed in range(1, 11):
    kept = vary_process(seed)
    for _ in range(20):
        side = rng.randint(48, 400)
        offset = rng.randrange(0, layout.CACHE_LINE, layout.MALLOC_ALIGNMENT)
        layout.steer_next_block(4 * side**2, offset)
        hits += np.empty((side, side), "f4").ctypes.data % layout.CACHE_LINE == offset
print(hits)
"""
THRESHOLD = """
import random
import numpy as np
from harness.worker import layout
from harness.worker.variation import vary_process

kept = vary_process(1), layout.scatter_heap(random.Random(0))
layout.steer_next_block(20_000_000, 32)
print({np.empty(size, "u1").ctypes.data % layout.PAGE for size in (3_000_000, 19_000_000)})
"""


def printed_by(script, python_path):
    variables = os.environ | {"PYTHONPATH": python_path}
    return subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)


@glibc
def test_the_next_block_starts_where_it_is_steered_whatever_came_before(python_path):
    assert int(printed_by(STEERING, python_path)) >= 190


@glibc
def test_drawing_a_layout_leaves_large_blocks_mapped(python_path):
    """A mapped block starts just after its header, at the start of a page."""
    assert printed_by(THRESHOLD, python_path).strip() == "{16}"


@glibc
def test_a_cell_is_timed_on_every_offset_and_on_operands_that_move(run_compare, plugin, tmp_path):
    log = tmp_path / "addresses"
    body = """
        def matmul(self, a, b):
            out = a @ b
            if is_in_a_turn():
                os.write(LOG, b"%d %d\\n" % (out.ctypes.data % 64, a.ctypes.data % 4096))
            return out
        """
    top = f"LOG = os.open({str(log)!r}, os.O_WRONLY | os.O_CREAT | os.O_APPEND)"
    # Only a quick call is steered, and on a busy machine one in two threads is not quick.
    run = run_compare("matmul:177", "--threads", 1, frameworks=[plugin("x", body, top)], budget=3)
    assert run.status == 0
    outputs, operands = np.loadtxt(log, int).T
    assert min(np.mean(outputs == offset) for offset in (0, 16, 32, 48)) > 0.02
    assert len(set(operands)) > 2
