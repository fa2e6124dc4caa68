"""pass=backward"""

import numpy as np
import pytest

import harness

CASES = "matmul:13x40x7:pass=backward,batch=2", "cosine:24x30:pass=backward"
QUICK = {"devices": "cpu", "threads": 1, "budget": 0.01}


def saved(folder, cell, place):
    return np.load(folder / cell.output.replace(".npy", f".{place}.npy"))


@pytest.mark.parametrize(
    ("name", "modes"),
    [
        *((name, "eager,compiled") for name in ("tensorflow", "paddle", "jax")),
        ("torch", "eager"),
        pytest.param("torch", "compiled", marks=pytest.mark.thorough),
    ],
)
def test_automatic_gradients_pass(require, name, modes):
    require(name)
    cells = harness.compare(*CASES, frameworks=name, modes=modes, **QUICK).cells
    assert [(cell.id, cell.reason) for cell in cells if cell.status != "ok"] == []
    assert {cell.agreement.bits for cell in cells} == {24}


def test_the_cosines_gradient_is_that_of_finite_differences_and_a_zero_rows_is_zero():
    from frameworks.numpy import NumpyAdapter

    rng, adapter = np.random.default_rng(1), NumpyAdapter()
    x, g, way = rng.normal(size=(6, 4)), rng.normal(size=(6, 6)), rng.normal(size=(6, 4))
    x[2] = way[2] = 0
    up, down = ((adapter.cosine(x + step * way) * g).sum() for step in (1e-6, -1e-6))
    gradient = adapter.cosine_backward(x, g)[1]
    assert (gradient * way).sum() == pytest.approx((up - down) / 2e-6, rel=1e-7)
    assert not gradient[2].any()


def test_it_takes_data_and_the_forward_pass_keeps_its_name(tmp_path):
    x = np.array([[3.0, 4.0], [0.0, 0.0], [1e-20, 0.0]])
    cases = "cosine:pass=backward", "cosine:pass=forward"
    options = {"frameworks": "numpy", "out": tmp_path, "save_outputs": True, **QUICK}
    back, forth = harness.compare(*cases, data=x, **options).cells
    assert (back.case, forth.case) == ("cosine:3x2:pass=backward", "cosine:3x2")
    assert (back.status, back.operations) == ("ok", 3 * forth.operations)
    assert np.isfinite(saved(tmp_path, back, 1)).all()


SLIPS = {
    "matmul": {
        "swapped": "c, db, da",
        "halved": "c, da, db / 2",
        "rounded": "c, da.astype('f2').astype('f4'), db",
        "short": "c, da, a[:-1].T @ g[:-1]",
        "lacking": "c, da",
    },
    "cosine": {
        "one_sided": "s, super().cosine_backward(x, (g.T * 0 + np.tril(g)))[1]",
        "unprojected": "s, (g + g.T) @ self.unit_rows(x) / np.maximum(self.norms(x), 1e-30)",
        "rounded": "s, dx * np.float32(1 + 2**-11)",
        "nan": "s, np.where(x.any(1, keepdims=True), dx, np.nan).astype('f4')",
    },
}


@pytest.mark.parametrize(("workload", "slip"), [(w, s) for w in SLIPS for s in SLIPS[w]])
def test_a_wrong_gradient_is_caught(subclass, workload, slip):
    takes, gives = ("a, b, g", "c, da, db") if workload == "matmul" else ("x, g", "s, dx")
    file = subclass(f"""
    def {workload}_backward(self, {takes}):
        {gives} = super().{workload}_backward({takes})
        return {SLIPS[workload][slip]}
""")
    (cell,) = harness.compare(f"{workload}:600:pass=backward", frameworks=file, **QUICK).cells
    assert cell.status == "mismatch"


@pytest.mark.parametrize(
    "body",
    [
        "    def matmul(self, a, b): return np.matmul(a, b)",
        "    implementations = {'matmul': {'own': lambda self, a, b: a @ b}}",
        "    def setup(self, settings): self.matmul = np.matmul",
    ],
)
def test_a_plugins_own_product_is_not_credited_with_its_parents_gradients(subclass, body):
    product, cosine = harness.compare(*CASES, frameworks=subclass(body), **QUICK).cells
    assert (product.status, cosine.status) == ("unsupported", "ok")
    assert "its own matmul" in product.reason


def test_a_subclass_with_implementations_keeps_its_parents_forward_pass():
    from frameworks.numpy import NumpyAdapter
    from harness.worker.adapters import adapter_method

    class Ways(NumpyAdapter):
        implementations = {"matmul": {"dot": lambda self, a, b: a.dot(b)}}  # noqa: RUF012

    adapter = Ways.__new__(Ways)
    assert adapter_method(adapter, "matmul") == adapter.matmul


def test_numpys_half_types_are_as_supported_backward_as_forward(run_compare):
    run = run_compare("cosine:40x30", "cosine:40x30:pass=backward", "--dtypes", "float16,bfloat16")
    assert [cell["status"] for cell in run.cells] == ["ok", "unsupported"] * 2
