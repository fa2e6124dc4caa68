"""Each fault is caught by the real command, with a reason that points at its cause."""

import re
import shlex

import numpy as np
import pytest

PRODUCTS = {
    "right": "return dot(a, b)",
    "transposed": "return dot(a, b).T.copy()",
    "short_sum": "return dot(a[:, :-1], b[:-1])",
    "late_start": "return dot(a[:, 1:], b[1:])",
    "whole_tiles": "k = len(b) // 16 * 16; return dot(a[:, :k], b[:k])",
    "swapped": "return dot(b, a) if a.shape == b.shape else dot(a, b)",
    "unsigned": "return np.abs(dot(a, b))",
    "one_triangle": "return np.triu(dot(a, b))",
    "no_return": "dot(a, b)",
    "one_wrong": "c = dot(a, b); c[len(c) // 3, 7] += 1; return c",
    "one_nan": "c = dot(a, b); c[len(c) // 3, 7] = np.nan; return c",
    "tf32": "return dot(rounded(a, 11), rounded(b, 11))",
    "tf32_right_only": "return dot(a, rounded(b, 11, np.trunc))",
    "bfloat16": "return dot(rounded(a, 8), rounded(b, 8))",
    "tf32_if_large": "return dot(*(rounded(x, 11) if a.size > 9999 else x for x in (a, b)))",
    "bfloat16_if_large": "return dot(*(rounded(x, 8) if a.size > 9999 else x for x in (a, b)))",
    "float32": "return dot(a.astype('f4'), b.astype('f4')).astype(a.dtype)",
    "half_sums": "return running_sum(a, b, a.dtype)",
    "wrong_shape": "return dot(a, b)[:-1]",
    "wrong_dtype": "return dot(a, b).astype('f8')",
    "stale": "return vars(self).setdefault(f'{a.shape}{b.shape}', dot(a, b))",
    "wrong_later": """
        seen, key = vars(self).setdefault("seen", set()), a.tobytes() + b.tobytes()
        c = dot(a, b) + (key in seen)
        seen.add(key)
        return c
        """,
}
METHODS = {
    "in_place": """
        def matmul(self, a, b):
            c = a @ b
            a *= 2
            return c

        def cosine(self, x):
            x[:] = self.unit_rows(x)
            return x @ x.T
        """,
    "epsilon_added": """
        def unit_rows(self, x):
            return x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-12)
        """,
    "epsilon_floor": """
        def unit_rows(self, x):
            return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
        """,
    "unnormalised": """
        def unit_rows(self, x):
            return x
        """,
    "distance": """
        def cosine(self, x):
            return 1 - super().cosine(x)

        def cosine_topk(self, queries, index, k):
            rows, scores = super().cosine_topk(queries, index, k)
            return rows, 1 - scores
        """,
}
MATMUL, BATCH, COSINE, GRAM = "matmul:40", "matmul:24:batch=3", "cosine:40x36", "gram:40x30"
SPARSE, TOPK = "sparse_matmul:44:density=0.3", "cosine_topk:60x20:k=5"
DENSE = [MATMUL, BATCH, COSINE, GRAM, SPARSE]
# The fault, the cases that it applies to, and the cause that each must give.
FAULTS = [
    ("transposed", [MATMUL, BATCH], "the result is transposed"),
    ("short_sum", [*DENSE, TOPK], "the last term of each sum is missing"),
    ("late_start", [MATMUL, BATCH, COSINE, GRAM], "the first term of each sum is missing"),
    ("whole_tiles", [MATMUL, BATCH, COSINE, GRAM], r"the last (8|4|14) terms .* no whole tile"),
    ("swapped", [MATMUL, BATCH], "the operands are swapped"),
    ("unsigned", DENSE, "the signs are lost"),
    ("one_triangle", DENSE, "the wrong elements are all zero"),
    ("unnormalised", [COSINE], "the rows are not normalised"),
    ("one_wrong", DENSE, "an isolated element is wrong"),
    ("one_nan", DENSE, "NaN in the output"),
    ("tf32", [*DENSE, TOPK], "only 11 bits of precision are used where float32 has 24,.* TF32"),
    ("tf32_right_only", [*DENSE, TOPK], "only 1[01] bits of precision .* TF32"),
    ("bfloat16", [*DENSE, TOPK], "only 8 bits of precision .* bfloat16"),
    ("wrong_shape", [*DENSE, TOPK], "wrong shape"),
    ("wrong_dtype", [*DENSE, TOPK], "wrong dtype.* is float64, expected float32"),
    ("stale", [*DENSE, TOPK], "a stale result"),
    ("wrong_later", [*DENSE, TOPK], "right at first and wrong later.* in the last timed output"),
    ("epsilon_added", [COSINE, TOPK], "rows with small norms .* an epsilon"),
    ("epsilon_floor", [COSINE, TOPK], "rows with small norms .* an epsilon"),
    ("distance", [COSINE, TOPK], "it is cosine distance"),
]


@pytest.fixture(scope="module")
def planted(run_compare, kernel):
    def run(names, *arguments):
        files = [
            kernel(name, PRODUCTS.get(name, PRODUCTS["right"]), METHODS.get(name, ""))
            for name in ["right", *names]
        ]
        finished = run_compare(*arguments, "--threads", 1, frameworks=files, budget=0.001)
        assert finished.status == 1, finished.stderr
        assert {c["status"] for c in finished.cells if c["contender"] == "right"} == {"ok"}
        return finished

    return run


@pytest.fixture(scope="module")
def small(planted):
    return planted([name for name, _, _ in FAULTS] + ["in_place", "no_return"], *DENSE, TOPK)


def assert_caught(cell, cause):
    assert cell["status"] == "mismatch", cell["id"]
    assert re.match(cause, cell["reason"]), (cell["id"], cell["reason"])
    assert cell["median_s"] is cell["rank"] is None


def assert_all_caught(finished, name, cause):
    cells = [cell for cell in finished.cells if cell["contender"] == name]
    assert cells
    for cell in cells:
        assert_caught(cell, cause)


@pytest.mark.parametrize(
    ("name", "case", "cause"),
    [(name, case, cause) for name, cases, cause in FAULTS for case in cases],
)
def test_a_fault_is_caught_and_its_cause_named(small, name, case, cause):
    assert_caught(small.cell(contender=name, case=case, mode="eager"), cause)


@pytest.mark.parametrize("case", [MATMUL, COSINE])
def test_changing_an_input_in_place_is_invalid(small, case):
    cell = small.cell(contender="in_place", case=case)
    assert cell["status"] == "invalid"
    assert "changed input 1 in place" in cell["reason"]


def test_a_forgotten_return_is_named(small):
    cell = small.cell(contender="no_return", case=MATMUL)
    assert cell["status"] == "error"
    assert "the method returned None" in cell["reason"]


def test_a_right_cell_records_its_error_and_bits(small):
    for cell in (cell for cell in small.cells if cell["contender"] == "right"):
        agreement = cell["agreement"]
        assert agreement["checks"] == dict.fromkeys(["bound", "exact", "precision", "last"], True)
        assert 0 < agreement["error"] < 1e-4
        assert 0 < agreement["bound_used"] < 0.5
        assert agreement["bits"] == 24


def test_each_pair_of_contenders_has_its_distance(small):
    distances = {frozenset(d["cells"]): d["largest"] for d in small.results["distances"]}

    def between(*names):
        return distances[frozenset(small.cell(contender=n, case=MATMUL)["id"] for n in names)]

    assert between("right", "distance") == 0  # its matmul has no fault
    assert between("right", "one_wrong") == pytest.approx(1, abs=1e-5)
    assert 1e-4 < between("right", "tf32") < between("right", "bfloat16") < 1


def test_a_mismatch_names_the_worst_element_and_its_command_reproduces_it(small, run_harness):
    reason = small.cell(contender="one_wrong", case=MATMUL)["reason"]
    found = re.search(
        r"element \[13, 7\] is (\S+), expected (\S+) within \S+; 1 of 1,600 elements fails\. "
        r"Reproduce with: python -m harness (.*)",
        reason,
    )
    assert float(found[1]) - float(found[2]) == pytest.approx(1, abs=1e-5)
    again = run_harness(*shlex.split(found[3]), "--save-outputs", out=small.out.parent / "again")
    (cell,) = again.cells
    assert again.status == 1
    assert cell["reason"].split("Reproduce")[0] == reason.split("Reproduce")[0]
    assert np.load(again.out / cell["output"])[13, 7] == float(found[1])


def test_faults_that_slip_under_the_bound_of_a_long_sum(planted):
    finished = planted(["short_sum", "tf32"], "matmul:6x100000x6", "cosine:8x100000")
    assert_all_caught(finished, "short_sum", "the last term of each sum is missing")
    assert_all_caught(finished, "tf32", "only 11 bits of precision")
    assert all(cell["agreement"]["checks"]["bound"] for cell in finished.cells)


def test_low_precision_in_a_single_row(planted):
    finished = planted(["tf32"], "gram:1x5000", "cosine:1x5000", "cosine_topk:1x5000")
    assert_all_caught(finished, "tf32", ".*Wrong in the precision probe")


def test_low_precision_only_at_large_shapes(planted):
    names = {"tf32_if_large": 11, "bfloat16_if_large": 8}
    finished = planted(names, "matmul:20,128", "cosine:20,128")
    for cell in (cell for cell in finished.cells if cell["contender"] in names):
        if cell["shape"][0] == 20:
            assert cell["status"] == "ok"
        else:
            assert_caught(cell, f"only {names[cell['contender']]} bits of precision")


def test_float64_computed_in_float32(planted):
    finished = planted(["float32"], *DENSE, TOPK, "--dtypes", "float64")
    assert_all_caught(
        finished, "float32", "only 24 bits of precision are used where float64 has 53,.* float32"
    )


def test_a_half_precision_accumulator(planted):
    cases = ["matmul:8x8192x8", "matmul:16x200x16", "cosine:8x8192", "gram:8x8192"]
    cases.append("sparse_matmul:8x1000x8:density=0.3,values=cancelling")
    finished = planted(["half_sums"], *cases, "--dtypes", "float16,bfloat16")
    assert_all_caught(finished, "half_sums", "sums .* as in a half-precision accumulator")


def test_one_bad_element_of_an_output_too_large_to_check_whole(planted):
    finished = planted(["one_wrong", "one_nan"], "matmul:2100x24x2100", "cosine:2100x24")
    assert_all_caught(finished, "one_wrong", r"an isolated element is wrong.*element \[700, 7\]")
    assert_all_caught(finished, "one_nan", r"NaN in the output.*element \[700, 7\] is nan")
    for cell in finished.cells:
        assert re.search("sampled rows of 2,100.*random projections", cell["agreement"]["method"])


def test_one_bad_element_of_a_large_batch_or_sparse_product(planted):
    cases = ["matmul:300x8x300:batch=48", "sparse_matmul:2100x50x2100:density=0.1"]
    finished = planted(["one_wrong"], *cases)
    assert_all_caught(finished, "one_wrong", r"an isolated .*element \[(\d+, 100|700), 7\]")
    assert all("random projections" in cell["agreement"]["method"] for cell in finished.cells)


def test_a_result_left_over_from_another_case_is_stale(planted):
    finished = planted(["stale"], "matmul:20", "matmul:20:values=uniform")
    assert_all_caught(finished, "stale", "a stale result")
