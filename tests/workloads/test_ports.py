"""The collection behind the documented figures, at one seed and in one order."""

from collections import Counter

import pytest

from benchmarks.port_checks import FRAMEWORKS, status, trials
from benchmarks.ports import PROBLEMS


@pytest.mark.parametrize(
    "names", [[*PROBLEMS][::8], pytest.param([*PROBLEMS], marks=pytest.mark.thorough)], ids=len
)
def test_no_right_port_is_refused_and_every_wrong_one_is_caught(require, names):
    require(*FRAMEWORKS)
    found = list(trials(names, [20], ["float32"], in_every_order=[]))
    counts = Counter((right, status(cell)) for *_, right, cell in found)
    odd = [cell.remote.id for *_, right, cell in found if (status(cell) == "ok") != right]
    assert counts.keys() == {(True, "ok"), (False, "mismatch")}, odd
    assert min(counts.values()) >= len(names)
