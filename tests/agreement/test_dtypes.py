"""A result is never ranked under a dtype that it did not use, nor blamed for the dtype's range."""

import numpy as np
import pytest

from benchmarks.checks_only import checked, started
from harness.planning.cases import parse_case

CASES = [
    "matmul:40",
    "cosine:40x36",
    "gram:40",
    "cosine_topk:80x12",
    "sparse_matmul:48:density=0.2",
]


def assert_unsupported(cells, reason):
    assert cells
    for cell in cells:
        assert cell["status"] == "unsupported", (cell["id"], cell["reason"])
        assert reason in cell["reason"]
        assert cell["median_s"] is cell["rank"] is None


def test_numpy_has_no_bfloat16_and_a_cpu_no_tf32(run_compare):
    finished = run_compare(*CASES[:4], "--dtypes", "float16,bfloat16,tf32", budget=0.001)
    assert finished.status == 0

    def of(dtype):
        return [cell for cell in finished.cells if cell["dtype"] == dtype]

    assert_unsupported(of("bfloat16"), "in float32")
    assert_unsupported(of("tf32"), "no TF32 on this device")
    assert {(cell["status"], cell["agreement"]["bits"]) for cell in of("float16")} == {("ok", 11)}


def test_paddle_has_no_half_types_on_the_cpu(require, run_compare):
    require("paddle")
    finished = run_compare(*CASES[:2], "--dtypes", "float16,bfloat16", frameworks=["paddle"])
    assert_unsupported(finished.cells, "half-precision")


def test_tf32_is_ranked_only_at_shapes_that_use_it(run_compare, kernel):
    files = [
        kernel("tf32", "return dot(rounded(a, 11), rounded(b, 11))"),
        kernel("large", "return dot(*(rounded(x, 11) if len(a) > 99 else x for x in (a, b)))"),
        kernel("bfloat16", "return dot(rounded(a, 8), rounded(b, 8))"),
    ]
    cells = run_compare(*CASES, "--dtypes", "tf32", frameworks=files, budget=0.001).cells

    def of(name):
        return [cell for cell in cells if cell["contender"] == name]

    assert {(cell["status"], cell["agreement"]["bits"]) for cell in of("tf32")} == {("ok", 11)}
    assert_unsupported(of("large"), "at this shape it computes in full float32")
    for cell in of("bfloat16"):
        assert cell["status"] == "mismatch"
        assert cell["reason"].startswith("only 8 bits of precision are used where tf32 has 11")


@pytest.mark.parametrize(("dtype", "value"), [("float16", 300), ("float32", 1e20)])
def test_overflow_is_explained_and_not_blamed(run_compare, kernel, tmp_path, dtype, value):
    # Only one element overflows, and in a row that a sample of this output is unlikely to hold.
    data = np.ones((2100, 2))
    data[1234, 0] = value
    np.save(tmp_path / "a.npy", data)
    files = [
        "numpy",
        kernel("saturating", "return np.nan_to_num(dot(a, b))"),
        kernel("wrong_too", "return dot(a[:, :-1], b[:-1])"),
    ]
    options = ["--data", tmp_path / "a.npy", "--dtypes", dtype]
    *right, wrong = run_compare("gram", *options, frameworks=files).cells
    assert_unsupported(right, f"overflows {dtype}, whose largest number is")
    assert wrong["status"] == "mismatch"


def test_a_very_slow_half_kernel_is_skipped_with_its_projected_time(run_compare, kernel):
    slow = "time.sleep((a.itemsize == 2) * a.size * b.shape[1] / 5e6); return dot(a, b)"
    finished = run_compare(
        "matmul:1000", "--dtypes", "float32,float16", frameworks=[kernel("slow", slow)]
    )
    fast, slow = finished.cells
    assert (finished.status, fast["status"], slow["status"]) == (0, "ok", "skipped")
    assert "projected to take" in slow["reason"]
    assert slow["projected_s"] >= 200  # a sleep is never shorter than was asked
    assert slow["median_s"] is None


def test_past_the_reach_of_the_bound_the_probes_decide(kernel):
    (case,) = parse_case("matmul:1x4200000x1")
    with started(["numpy", str(kernel("short", "return dot(a[:, :-1], b[:-1])"))]) as run:
        right, short = checked(run, case, timeout=600)
    assert right.status == "ok"
    assert right.agreement.method.startswith("the probes alone")
    assert short.reason.startswith("the last term of each sum is missing")
