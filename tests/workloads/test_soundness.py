"""Small forms of ports that people got wrong, and of right ones that a tolerance refuses."""

import numpy as np
import pytest

NORMAL = "rng.standard_normal"
# The inputs, NumPy's function and PyTorch's; then their statuses, and what is said.
PORTS = {
    "solve": (
        f"{NORMAL}((64, 64)), {NORMAL}((64, 2))",
        "np.linalg.solve(x, y)",
        "torch.linalg.solve(x, y)",
        "ok ok",
        "",
    ),
    "long_mean": (
        "rng.integers(100, 256, (2_000_000, 2)).astype(float)",
        "x.mean(0)",
        "x.mean(0)",
        "mismatch ok",
        "the same function, losing three digits",
    ),
    "far_points": (
        "30_000 + 100 * rng.random((40, 2))",
        "np.linalg.norm(x[:, None] - x, axis=2)",
        "torch.cdist(x, x)",
        "ok mismatch",
        "the same function, losing",
    ),
    "epsilon": (
        f"0.02 * {NORMAL}((8, 64))",
        "x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6)",
        "torch.nn.functional.rms_norm(x, [64])",
        "mismatch mismatch",
        "a different function in numpy and in torch; with no reference and no majority, neither",
    ),
    "beside_a_mask": (
        f"{NORMAL}((4, 16)), np.tri(4, dtype=bool)",
        "{'same': x + 0, 'scores': np.where(y, x @ x.T / 4, -1e9)}",
        "{'same': x + 0, 'scores': (x @ x.T).masked_fill(~y, -1e9)}",
        "mismatch mismatch",
        "the first output that diverges is 'scores'",
    ),
    "hash": (
        "rng.integers(2**60, 2**62, 9)",
        "x ^ 2",
        "x ^ 3",
        "mismatch mismatch",
        "9 of 9 differ",
    ),
    "only_nan": (
        f"{NORMAL}((64, 64))",
        "np.log(x).sum(1)",
        "x.sqrt().mean(0)",
        "unsupported unsupported",
        "nothing could be checked: every true value is NaN",
    ),
    "some_nan": (
        "-rng.random(9)",
        "(np.log(x), 2 * x)",
        "(x.sqrt(), x + x)",
        "ok ok",
        "in '0', every true value is NaN",
    ),
    "one_nan": (
        "np.arange(3.0)",
        "x / x",
        "x * 0 + 1",
        "mismatch mismatch",
        "is 1.0 in torch and NaN in numpy",
    ),
    "chaos": (
        "rng.random(50)",
        "np.sin(1e9 * x)",
        "(1e9 * x).sin()",
        "ok ok",
        "rounding alone is as large as the values",
    ),
    "cancelled": (
        f"{NORMAL}((40, 9))",
        "x * 2, np.zeros_like(x[0])",
        "x * 2, (x - x.mean(0)).sum(0)",
        "ok ok",
        "",
    ),
    "wrapping": ("np.full((1, 4), 100, 'i1')", "x @ x.T", "x @ x.T", "ok ok", "int64 it is 40,000"),
    "cached": (
        f"{NORMAL}(9)",
        "np.tanh(x)",
        "KEPT.setdefault(x.dtype, x.tanh())",
        "ok mismatch",
        "a stale result: it returned its output for earlier inputs again. On a second input",
    ),
    "keeps_state": (
        f"{NORMAL}(9)",
        "x",
        "x + 1e-3 * len(KEPT.setdefault(len(KEPT), KEPT))",
        "ok mismatch",
        "write it under SETUPS",
    ),
    "single_only": (f"{NORMAL}((5, 3))", "x.sum(1)", "x @ torch.ones(3)", "ok ok", ""),
    "single_only_and_right": (
        f"{NORMAL}((5, 3))",
        "x.sum(1) * 1.001",
        "x @ torch.ones(3)",
        "mismatch mismatch",
        "neither is called right",
    ),
    "lists": (
        f"{NORMAL}((2, 5))",
        "[x[0], x[1]], [{'a': x}]",
        "x.unbind(), ({'a': x},)",
        "ok ok",
        "",
    ),
    "rows": (f"{NORMAL}((2, 5))", "list(x * 2)", "x * 2", "ok ok", ""),
    "numbers": (
        f"{NORMAL}(50)",
        "float(x.sum()), x.argmax()",
        "x.sum().item(), x.argmax()",
        "ok ok",
        "",
    ),
    "complex": (
        f"{NORMAL}(32) * 1j + 1",
        "np.fft.fft(x).conj()",
        "torch.fft.fft(x).conj()",
        "ok ok",
        "",
    ),
    "near_ties": (
        "1 + 1e-7 * rng.random((9, 99))",
        "(x * 3).argmax(1), x",
        "(x / 7).argmax(1), x",
        "ok ok",
        "",
    ),
    "float_labels": (
        "rng.integers(0, 3, 50).astype(float)",
        "(x == 1).astype(x.dtype)",
        "(x == 2).to(x.dtype)",
        "mismatch mismatch",
        "a different function",
    ),
    "upcast": (f"{NORMAL}(9)", "x / np.sqrt(2)", "x / 2**0.5", "ok ok", "it returns float64 for"),
}
TEMPLATE = """
import numpy as np
KEPT, SHAPES = {{}}, [1]
def inputs(shape, rng): return {0}
def in_numpy(x, y=None): return {1}
def in_torch(x, y=None):
    import torch
    return {2}
FUNCTIONS = {{"numpy": in_numpy, "torch": in_torch}}
"""


@pytest.fixture(scope="module", params=["numpy,torch", "torch,numpy"])
def both(request, require, run_compare, tmp_path_factory):
    require("torch")
    folder = tmp_path_factory.mktemp("ports")
    for name, port in PORTS.items():
        (folder / f"{name}.py").write_text(TEMPLATE.format(*port))
    files = [f"{name}.py" for name in PORTS]
    return run_compare(*files, frameworks=[request.param], cwd=folder, budget=0.001)


@pytest.mark.parametrize("name", PORTS)
@pytest.mark.thorough_variants("torch,numpy-*")
def test_the_verdict_is_right_in_either_order(both, name):
    cells = [both.cell(workload=name, contender=each) for each in ("numpy", "torch")]
    said = [(c["reason"], c["warnings"], (c["agreement"] or {}).get("unchecked")) for c in cells]
    assert " ".join(cell["status"] for cell in cells) == PORTS[name][3], said
    assert PORTS[name][4] in str(said).replace("\\'", "'")


@pytest.mark.thorough_variants("torch,numpy")
def test_what_was_not_checked_is_not_said_to_agree(both):
    shown = " ".join(both.stdout.split())
    assert "Checked only in part: " in shown and "Every timed output agrees" not in shown


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.thorough_variants("float16")
def test_a_half_type_does_not_hide_another_function(require, run_compare, workload, dtype):
    require("torch")
    file = workload("""
        inputs = lambda shape, rng: rng.standard_normal(shape)
        def gelu(x, form="none"):
            import torch
            return torch.nn.functional.gelu(x, approximate=form)
        FUNCTIONS = {"torch": {"tanh": lambda x: gelu(x, "tanh"), "erf": gelu, "twin": gelu}}
    """)
    tanh, *others = run_compare(f"{file}:500", "--dtypes", dtype, frameworks=["torch"]).cells
    assert [cell["status"] for cell in (tanh, *others)] == ["mismatch", "ok", "ok"]
    assert tanh["reason"].startswith("a different function from torch erf and torch twin")


def test_one_entry_has_one_vote_however_many_contenders_run_it(run_compare, workload):
    file = workload("""
        inputs = lambda shape, rng: rng.random(shape)
        FUNCTIONS = {"numpy": lambda x: x + 1, "other": lambda x: x + 2, "nmupy": abs}
    """)
    run = run_compare(f"{file}:5", frameworks=["a=numpy", "b=numpy", "other=numpy"])
    assert [cell["status"] for cell in run.cells] == ["mismatch"] * 3
    (warning,) = run.results["warnings"]
    assert "an entry for 'nmupy', which names no contender or adapter" in warning


def test_a_function_with_nothing_to_be_held_to_is_timed_and_says_so(run_compare, workload):
    file = workload("inputs = lambda shape, rng: rng.random(shape)\nFUNCTIONS = {'numpy': abs}")
    run = run_compare(f"{file}:5", "--dtypes", "float64")
    assert (run.status, run.cells[0]["agreement"]["checks"]) == (0, {})
    assert "Not checked: NumPy" in run.stdout and "was not fully checked" in " ".join(
        run.stdout.split()
    )


def test_a_bound_is_held_on_the_second_input_too(run_compare, workload, tmp_path):
    file = workload("""
        KEPT = {}
        inputs, reference, bound = print, lambda x: 9 * x, lambda eps, x: 99 * eps
        FUNCTIONS = {"numpy": lambda x: KEPT.setdefault(x.dtype, 9 * x)}
    """)
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((3, 3)))
    (cell,) = run_compare(file, "--data", tmp_path / "x.npy").cells
    assert "On a second input" in cell["reason"]


def test_float64_warns_of_a_float32_constant_and_refuses_float32_inputs(run_compare, workload):
    file = workload("""
        import numpy as np
        inputs = lambda shape, rng: rng.random(shape)
        FUNCTIONS = {"numpy": {
            "a": lambda x: (x.astype("f4") / 3).astype(x.dtype),
            "b": lambda x: x / 3,
            "c": lambda x: x * float(np.float32(1 / 3)),
        }}
    """)
    a, b, c = run_compare(f"{file}:99", "--dtypes", "float64").cells
    assert [cell["status"] for cell in (a, b, c)] == ["mismatch", "ok", "ok"]
    assert "losing nine digits" in a["reason"] and b["notes"] == []
    assert "not to float64's" in c["notes"][0]
