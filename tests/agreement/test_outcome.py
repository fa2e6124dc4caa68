"""What a mismatch says of its worst element."""

import re

import numpy as np
import pytest

from harness.agreement.outcome import describe_worst_element


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_worst_element_is_quoted_exactly(dtype):
    rng = np.random.default_rng(0)
    values = (rng.standard_normal(200) * 10 ** rng.uniform(-3, 3, 200)).astype(dtype)
    for value in values:
        for truth in (float(value) + 1, np.nextafter(float(value), np.inf)):
            said = describe_worst_element(1, 4, 4, (0, 1), value, truth, 0.0)
            got, expected = re.search(r"is (\S+), expected (\S+) within", said).groups()
            assert (float(got), float(expected)) == (float(value), truth)
