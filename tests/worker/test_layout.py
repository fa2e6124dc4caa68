"""Where arrays land in memory is chosen, not left to a process's past."""

import platform
import random

import numpy as np
import pytest

from harness.worker import layout
from harness.worker.history import make_history

glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="steers glibc's malloc")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8", "?"])
@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (5, 3, 2)])
def test_a_placed_copy_is_equal_and_starts_on_a_line(dtype, shape):
    array = np.random.default_rng(0).integers(0, 9, shape).astype(dtype)
    copy = layout.placed(array, random.Random(0))
    assert (copy.dtype, copy.shape, copy.tobytes()) == (array.dtype, shape, array.tobytes())
    assert copy.flags.carray and (not copy.size or copy.ctypes.data % layout.LINE == 0)


@glibc
def test_the_next_block_starts_where_it_is_steered_whatever_came_before():
    layout.settle_allocator()
    rng, hits = random.Random(0), 0
    for seed in range(1, 11):
        kept = [make_history(seed)]
        for _ in range(20):
            side, offset = rng.randint(48, 400), rng.randrange(0, layout.LINE, layout.GRAIN)
            kept += layout.steer(4 * side**2, offset)
            hits += np.empty((side, side), "f4").ctypes.data % layout.LINE == offset
            del kept[1:]
    assert hits >= 190


@glibc
def test_a_cell_is_timed_on_every_offset_and_on_operands_that_move(run_compare, plugin, tmp_path):
    log = tmp_path / "addresses"
    body = """
        def matmul(self, a, b):
            out = a @ b
            if not gc.isenabled():  # as it is only during a turn
                os.write(LOG, b"%d %d\\n" % (out.ctypes.data % 64, a.ctypes.data % 4096))
            return out
        """
    top = f"import gc\nLOG = os.open({str(log)!r}, os.O_WRONLY | os.O_CREAT)"
    run = run_compare("matmul:177", frameworks=[plugin("x", body, top)], budget=1)
    assert run.status == 0
    outputs, operands = np.loadtxt(log, int).T
    assert min(np.mean(outputs == offset) for offset in (0, 16, 32, 48)) > 0.02
    assert len(set(operands)) > 2
