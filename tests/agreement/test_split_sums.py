"""Half types on a GPU: chunks added in that type pass and are labelled. Running sums do not."""

import pytest

ON_A_GPU = """
def devices(self): return ["cpu", "gpu:0"]
def device_of(self, result): return self.settings.device
"""
SPLIT = """
chunks = zip(np.array_split(a, {0}, 1), np.array_split(b, {0}))
first, *others = (dot(*pair) for pair in chunks)
return sum(others, first)
"""
FOUR_WAYS = SPLIT.format(4)
CASES = [
    "matmul:6x1000x5,1x4099x1,3x20000x4",
    "matmul:5x1500x4:values=uniform,batch=2",
    "gram:7x3000",
    "cosine:9x3000",
    "cosine_topk:12x3000:k=3",
    "sparse_matmul:5x6000x4:density=0.9",
]


@pytest.fixture
def judged(run_compare, kernel):
    def run(product, cases=CASES, methods="", devices="gpu"):
        adapter = kernel("x", product, ON_A_GPU + methods)
        options = "--dtypes", "float16,bfloat16", "--threads", 1, "--verbose"
        return run_compare(*cases, *options, frameworks=[adapter], devices=devices, budget=0.001)

    return run


@pytest.mark.parametrize("ways", [2, 3, 4, "min(len(b) // 64, 64)"])
@pytest.mark.thorough_variants("2", "3")
def test_a_split_sum_is_timed_and_labelled(judged, ways):
    run = judged(SPLIT.format(ways))
    assert [cell["reason"] for cell in run.cells if cell["status"] != "ok"] == []
    assert all(cell["agreement"]["split_sums"] for cell in run.cells if "20000" in cell["case"])
    assert "with split sums" in run.stdout and "held to a wider bound" in " ".join(
        run.stdout.split()
    )


def test_a_sum_in_float32_needs_no_label(judged):
    cells = judged("return dot(a, b)", CASES[:1]).cells
    assert {(cell["status"], cell["agreement"]["split_sums"]) for cell in cells} == {("ok", False)}


@pytest.mark.parametrize(
    "product",
    [
        "return running_sum(a, b, a.dtype)",
        "return running_sum(a[:, ::-1], b[::-1], a.dtype)",
        SPLIT.format("len(b) // 16"),  # a tensor core that accumulates in the half type
    ],
    ids=["forwards", "backwards", "in steps of 16"],
)
@pytest.mark.thorough_variants("backwards")
def test_a_running_sum_is_a_mismatch(judged, product):
    cases = ["matmul:6x5000x5", "gram:7x5000", "cosine:9x5000", "cosine_topk:12x5000:k=3"]
    assert [cell["status"] for cell in judged(product, cases).cells] == ["mismatch"] * 8


def test_a_short_running_sum_is_one_too(judged):
    cells = judged("return running_sum(a, b, a.dtype)", ["matmul:6x300x5"]).cells
    assert [cell["status"] for cell in cells] == ["mismatch"] * 2


@pytest.mark.parametrize("lost", ["-1", "0", "2500", "slice(2496, 2504)"])
@pytest.mark.thorough_variants("0", "slice*")
def test_the_wider_bound_hides_no_lost_term(judged, lost):
    product = f"a, b = np.delete(a, {lost}, 1), np.delete(b, {lost}, 0){FOUR_WAYS}"
    cells = judged(product, ["matmul:1x5000x9,9x5000x1", "gram:30x5000"]).cells
    assert [cell["status"] for cell in cells] == ["mismatch"] * 6


@pytest.mark.parametrize("told", [{"devices": "cpu"}, {"methods": "splits_half_sums = False"}])
def test_a_library_that_need_not_split_may_not(judged, told):
    cells = judged(FOUR_WAYS, ["matmul:3x20000x4"], **told).cells
    assert [cell["status"] for cell in cells] == ["mismatch"] * 2
