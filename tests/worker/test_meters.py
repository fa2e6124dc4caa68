import sys

import pytest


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
    assert "of its 2 cores busy" in cell["warnings"][0]
