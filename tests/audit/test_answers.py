import numpy as np
import pytest

from harness.commands.audit.answers import safe_range
from harness.workloads.edge_cases.judging import Observed


@pytest.mark.parametrize(
    ("right", "reply"),
    [
        ("111111", Observed("1 to 6", True)),
        ("101110", Observed("3 to 5", False)),
        ("100011", Observed("5 to 6", False)),
        ("000000", Observed("none", False)),
    ],
)
def test_the_safe_range_is_the_longest_unbroken_run(right, reply):
    assert safe_range(np.arange(1.0, 7), np.array([mark == "1" for mark in right])) == reply
