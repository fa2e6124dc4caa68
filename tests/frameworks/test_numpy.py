import numpy as np
import pytest

from frameworks import Settings, plain
from frameworks.numpy import NumpyAdapter
from harness.wire.arrays import LAYOUTS


@pytest.mark.parametrize("order", ["random", "ties", "rising", "one group"])
@pytest.mark.parametrize(("width", "k"), [(4099, 1), (4111, 10), (20000, 10), (700, 700)])
def test_selecting_among_group_maxima_loses_no_neighbour(order, width, k):
    scores = np.random.default_rng(0).standard_normal((64, width))
    if order == "ties":
        scores = scores.round()
    elif order == "rising":  # the best are the columns left over
        scores.sort(axis=1)
    elif order == "one group":
        scores[:, 5 :: width // 16] += 10
    columns = NumpyAdapter().largest(scores, k)
    assert all(len(set(row)) == k for row in columns)
    found = np.sort(np.take_along_axis(scores, columns, axis=1))
    assert np.array_equal(found, np.sort(scores)[:, -k:])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(3, 4), (1, 1)])
def test_plain_undoes_each_layout(layout, shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    array = plain(LAYOUTS[layout](values.copy()))
    assert (array.tobytes("A"), array.dtype) == (values.tobytes(), values.dtype)
    assert array.flags.writeable and min(array.strides) > 0


def test_an_audit_gets_a_layout_as_it_is():
    adapter, transposed = NumpyAdapter(), np.ones((3, 4)).T
    adapter.settings = Settings(precision="default")
    assert adapter.mended(transposed) is transposed


def test_plain_does_not_copy_a_plain_array():
    array = np.ones((3, 4))
    assert plain(array) is array
