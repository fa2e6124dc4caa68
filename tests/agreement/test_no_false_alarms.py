"""Right answers pass, whatever the shape, the dtype, the data and the order of summation."""

import random
import re

import numpy as np
import pytest

from benchmarks.checks_only import checked, started
from benchmarks.false_alarms import WORKLOADS, random_case
from harness.data.options import ReadOptions
from harness.data.read import from_array
from harness.model.dtypes import DTYPES
from harness.planning.cases import parse_case
from harness.workloads.values import VALUES

pytestmark = pytest.mark.thorough_variants("tensorflow*", "paddle*", "jax*")

SINGLE, WIDE = ["float32"], ["float32", "float64"]
EVERY = [*WIDE, "float16", "bfloat16"]
# The dtypes in which each must reach a verdict, for the dense workloads and for sparse_matmul.
FRAMEWORKS = {
    "numpy": ([*WIDE, "float16"], WIDE),
    "torch": (EVERY, WIDE),
    "tensorflow": (EVERY, [*WIDE, "float16"]),
    "paddle": (WIDE, []),
    "jax": (EVERY, WIDE),
    "faiss": (SINGLE, []),
}
# Correct kernels at the edge of what the bound allows.
KERNELS = {
    "sequential": "return running_sum(a, b, np.promote_types(a.dtype, np.float32))",
    "truncating": """
        import ml_dtypes
        form, wide = ml_dtypes.finfo(a.dtype), np.promote_types(a.dtype, np.float32)
        flushed = lambda x: np.where(np.abs(x) < float(form.tiny), 0, x)
        operands = [flushed(x.astype(wide)) for x in (a, b)]
        if self.settings.precision == "tf32":
            operands = [rounded(x, 11, np.trunc) for x in operands]
        return flushed(rounded(dot(*operands), form.nmant + 1, np.trunc)).astype(a.dtype)
        """,
}
EXCUSES = "too small to show whether TF32|overflows float16"
# A norm summed in order, and a reciprocal root that falls an ulp short, as a GPU's may.
ROUGH_NORMS = """
    def unit_rows(self, x):
        wide = x.astype(np.promote_types(x.dtype, np.float32))
        largest = np.abs(wide).max(axis=1, keepdims=True)
        wide /= np.where(largest == 0, 1, largest)
        squares = np.maximum(np.cumsum(wide * wide, axis=1)[:, -1:], 1)
        return (wide * np.nextafter(1 / np.sqrt(squares), 0)).astype(x.dtype)
    """
EDGES = [
    "matmul:1",
    "matmul:1x3000x1",
    "matmul:37x1x41",
    "matmul:601x3x601",
    "matmul:2x100000x2:values=constant",
    "matmul:1:batch=1",
    "cosine:1",
    "cosine:50x1",
    "cosine:3x70000:values=constant",
    "gram:2x100000:values=uniform",
    "cosine_topk:1",
    "cosine_topk:12x3:k=12,values=constant",
    "sparse_matmul:1",
    "sparse_matmul:30x40x3:density=0.001",
    "sparse_matmul:2x9000x2:density=1,values=uniform",
]


@pytest.fixture(scope="module", params=[*FRAMEWORKS, *KERNELS])
def contender(request, require, kernel):
    name = request.param
    if name in FRAMEWORKS:
        require(name)
    adapter = name if name in FRAMEWORKS else kernel(name, KERNELS[name], ROUGH_NORMS)
    with started([str(adapter)]) as run:
        yield name, run


def assert_passes(contender, text, *data, dtypes=None):
    name, run = contender
    (case,) = parse_case(text, [from_array(each, "data", ReadOptions()) for each in data])
    workload = case.workload.name
    if name == "faiss" and workload != "cosine_topk":
        return 0
    able = FRAMEWORKS.get(name, (EVERY, EVERY))[workload == "sparse_matmul"]
    able = [*able, "tf32"] if name == "truncating" else able
    dtypes = [dtype for dtype in able if dtype in (dtypes or DTYPES)]
    cells = checked(run, case, dtypes=dtypes, timeout=600)
    for cell in cells:
        excused = cell.status == "unsupported" and re.search(EXCUSES, cell.reason)
        assert cell.status == "ok" or excused, (cell.id, cell.reason)
    return len(cells)


@pytest.mark.thorough_variants("sequential")
def test_random_cases_of_every_workload_and_kind_of_data(contender):
    name, _ = contender
    rng, cells = random.Random(name), 0
    for workload in WORKLOADS:
        for values in VALUES:
            dtypes = [rng.choice(EVERY)] if name == "jax" else None  # it compiles for each
            text = random_case(workload, values, rng, with_large=False)
            cells += assert_passes(contender, text, dtypes=dtypes)
    assert cells >= len(VALUES)


@pytest.mark.thorough_variants("truncating")
def test_thin_shapes_and_long_sums(contender):
    dtypes = SINGLE if contender[0] == "jax" else None
    assert sum(assert_passes(contender, text, dtypes=dtypes) for text in EDGES)


@pytest.mark.parametrize("dtype", EVERY)
def test_zero_rows_repeated_rows_and_the_ends_of_the_range(contender, dtype):
    form, rng = DTYPES[dtype], np.random.default_rng(5)
    x = rng.uniform(1, 2, (12, 9)) * rng.choice([-1, 1], (12, 9))
    x[0], x[1] = 0, x[2]
    x[3] *= form.tiny
    x[4] *= form.tiny / 8
    x[5, 1:] *= form.tiny / 2
    x[5, 0] = form.tiny
    for text in ("gram", "matmul", "sparse_matmul"):
        assert_passes(contender, text, *([x] if text == "gram" else [x, x.T]), dtypes=[dtype])
    x[6] *= form.largest / 2.1
    for text in ("cosine", "cosine_topk:k=3"):
        assert_passes(contender, text, x, dtypes=[dtype])


@pytest.mark.thorough_variants("sequential", "truncating")
def test_outputs_too_large_to_check_whole(contender):
    texts = ["matmul:2100x5x2100:values=mixed", "cosine:2100x7", "cosine_topk:900x7:values=sparse"]
    assert sum(assert_passes(contender, text, dtypes=SINGLE) for text in texts)
