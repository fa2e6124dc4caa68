"""The known answers are the textbook's, and each catches the fault that it is there for."""

import numpy as np
import pytest

from harness.model.dtypes import DTYPES
from harness.workloads.edge_cases import cosine, matmul
from harness.workloads.edge_cases.judging import matches_truth


def kernel(function):
    return lambda method, a, b, layout: function(a, b).astype(a.dtype)


def running_sum(a, b):
    total = np.zeros((len(a), b.shape[1]), a.dtype)
    for column, row in zip(a.T, b, strict=True):
        total += np.outer(column, row)
    return total


@pytest.mark.parametrize(
    ("dtype", "narrow", "got", "expected"),
    [
        ("float64", lambda a, b: a.astype("f4") @ b.astype("f4"), "33554432", "33554433"),
        ("float32", lambda a, b: a.astype("f2") @ b, "1", "1.00024414"),
        ("float16", running_sum, "2048", "8192"),
        ("bfloat16", running_sum, "256", "8192"),
    ],
)
def test_a_narrower_kernel_is_exposed(dtype, narrow, got, expected):
    (product,) = matmul.precision_products(DTYPES[dtype])
    wide = product.ask(kernel(lambda a, b: a.astype("f8") @ b.astype("f8")))
    assert (wide.got, wide.right) == (expected, True)
    reply = product.ask(kernel(narrow))
    assert (reply.got, reply.right) == (got, False)


def test_the_true_cosines():
    true = {pair.kind: pair.expected for pair in cosine.required_pairs(DTYPES["float64"])}
    scaled = ("small norms", "tiny norms", "large norms", "squares overflow")
    assert true == dict.fromkeys(scaled, "0.96") | {
        "ordinary": "0.8889",
        "one large, one tiny": "0.9524",
        "norm overflows": "0.7071",
        "smallest normals": "0.7071",
        "zero vector": "0",
    }


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=DTYPES)
@pytest.mark.parametrize("error", [-0.1, np.nan, np.inf])
def test_no_pair_accepts_a_wrong_cosine(dtype, error):
    for pair in cosine.required_pairs(dtype) + cosine.optional_pairs(dtype):
        true = cosine.true_cosines(pair.x, pair.y, dtype)[0]
        assert not pair.ask(lambda x, y, wrong=true + error: wrong).right, pair.name


def test_nan_and_infinity_are_right_only_in_their_places():
    values = np.array([np.nan, np.inf, -np.inf, 1.0])
    got, truth = np.meshgrid(values, values)
    assert np.array_equal(matches_truth(got, truth, 1e300), np.eye(4))
