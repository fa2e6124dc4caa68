"""What the built-in workloads ask: their inputs, their probes and their references."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from harness.agreement import bounds, patterns
from harness.agreement.products import Product, scipy_matrix
from harness.data.options import ReadOptions
from harness.data.read import from_array
from harness.model.dtypes import DTYPES
from harness.planning.cases import parse_case
from harness.run.reference import Reference
from harness.wire.arrays import Stored
from harness.wire.errors import InputError


@pytest.fixture
def reference(tmp_path_factory):
    def of(text, *data, seed=0):
        (case,) = parse_case(text, [from_array(each, "data", ReadOptions()) for each in data])
        return Reference(case, seed, tmp_path_factory.mktemp("arrays"))

    return of


def test_inputs_follow_from_the_seed_and_each_dtype_rounds_the_same_numbers(reference):
    a, b = (each.mapped() for each in reference("matmul:9").inputs("float64"))
    assert not np.array_equal(a, b)
    for name, dtype in DTYPES.items():
        assert reference("matmul:9").inputs(name)[0].equals(a.astype(dtype.storage))
    assert not reference("matmul:9", seed=1).inputs("float64")[0].equals(a)


@pytest.mark.parametrize(
    ("text", "shapes", "flops"),
    [
        ("matmul:2x3x4", [(2, 3), (3, 4)], 48),
        ("matmul:2x3x4:batch=5", [(5, 2, 3), (5, 3, 4)], 240),
        ("gram:7x3", [(7, 3)], 294),
        ("cosine:7x3", [(7, 3)], 294),
        ("cosine_topk:30x4:queries=2", [(2, 4), (30, 4)], 480),
    ],
)
def test_every_probe_has_the_timed_shapes(reference, text, shapes, flops):
    asked = reference(text)
    assert {question.name for question in asked.checks("float16")} == {
        "bound",
        "exact",
        "precision",
        "long sums",
    }
    for question in asked.checks("float16"):
        assert [operand.mapped().shape for operand in question.operands] == shapes
    assert asked.case.workload.flops(asked.case) == flops


@pytest.mark.parametrize("text", ["cosine_topk:5x3:k=6", "cosine_topk:5x3:queries=6"])
def test_more_neighbours_or_queries_than_rows_are_refused(text):
    with pytest.raises(InputError, match="6 is more than the 5 rows"):
        parse_case(text)


def test_a_sparse_operand_has_its_density_and_the_probes_keep_its_pattern(reference):
    timed, *probes = reference("sparse_matmul:50x200x3:density=0.02").checks("float32")
    matrix = scipy_matrix(timed.operands[0])
    assert np.count_nonzero(matrix.toarray()) == 200
    for probe in probes:
        assert np.array_equal(scipy_matrix(probe.operands[0]).indices, matrix.indices)
        assert np.array_equal(scipy_matrix(probe.operands[0]).indptr, matrix.indptr)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_users_sparse_matrix_stays_sparse(reference):
    matrix = sparse.eye_array(100_000, format="csr")  # 40 GB if it were made dense
    asked = reference("sparse_matmul", matrix, np.ones((100_000, 2)))
    assert asked.case.params == {"density": 1e-5}
    assert peak_bytes(lambda: asked.checks("float32")) < 1e8


@pytest.mark.parametrize("text", ["matmul:40000x4x40000", "cosine:40000x4", "matmul:5000x4000x2"])
def test_checks_hold_a_fixed_block_whatever_the_shape(reference, text):
    assert peak_bytes(lambda: reference(text).checks("float32")) < 1.7e8


@pytest.mark.parametrize("terms", [1, 16, 17, 5001])
@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16"])
def test_the_exact_probe_is_exact_in_any_order(name, terms):
    dtype, rng = DTYPES[name], np.random.default_rng(terms)
    a = patterns.exact_factor((2, 5, terms), dtype, rng).astype(float)
    b = patterns.exact_factor((2, terms, 4), dtype, rng, axis=-2).astype(float)
    assert a.all() and b.all()
    assert (np.abs(a) @ np.abs(b)).max() <= 2**23
    assert not bounds.exact_tolerance(a @ b, dtype).any()


@pytest.mark.parametrize("shapes", [[(3, 700, 9), (3, 9, 50)], [(2100, 2000), (2000, 3)]])
def test_the_blocked_reference_is_the_plain_product(tmp_path, shapes):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-9, 9, shape).astype("f4") for shape in shapes)
    product = Product(Stored.write(tmp_path / "a.npy", a), Stored.write(tmp_path / "b.npy", b))
    width = b.shape[-1]
    rows, sizes = product.rows_and_magnitudes(np.arange(2100), np.abs)
    assert np.array_equal(rows, (a @ b).reshape(-1, width))
    assert np.array_equal(sizes, (np.abs(a) @ np.abs(b)).reshape(-1, width))
    vectors = rng.integers(-9, 9, (width, 2)).astype(float)
    assert np.array_equal(product.project(vectors), rows @ vectors)


def test_the_bound_is_the_documented_formula():
    eps = 2.0**-23
    gamma = 1000 * eps / (1 - 1000 * eps)
    for name, out in {"float32": eps, "float16": 2.0**-10, "bfloat16": 2.0**-7}.items():
        relative = bounds.product_bound(1000, DTYPES[name]).relative
        assert relative == pytest.approx(gamma + out + gamma * out, rel=1e-8)
