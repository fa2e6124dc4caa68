import pytest

from harness.analysis import variants
from tests.views.constructed import cell, phases, run


@pytest.mark.parametrize(("compiled_s", "calls"), [(0.5, 21), (0.99, None), (2, None)])
def test_only_a_sure_gain_repays_compiling(compiled_s, calls):
    compiled = cell("a", compiled_s, noise=0, mode="xla", phases=phases([1], compile_s=10.2))
    (found,) = variants.compiled(run([cell("b", 9), cell("a", 1, noise=0), compiled]))
    assert variants.calls_to_repay_compiling(found) == calls


@pytest.mark.parametrize(
    ("dense_s", "where"),
    [
        (0.03, "sparse is faster at 1% density and below, but not at 10%"),
        (1, "sparse is faster at 10% density and below"),
        (1e-5, "sparse is never faster"),
    ],
)
def test_the_density_under_which_sparse_wins(dense_s, where):
    cells = []
    for density in (0.01, 0.1, 0.001):
        case = {"workload": "sparse_matmul", "params": {"density": density}}
        cells += [cell("a", density, **case), cell("a", dense_s, mode="dense", **case)]
    results = run(cells)
    assert list(map(variants.where_sparse_wins, variants.sparse_series(results))) == [where]
    assert variants.compiled(results) == []


def test_threads_are_compared_with_the_fewest():
    results = run([cell("a", 1, threads=4), cell("a", 3, threads=1), cell("b", 7, threads=1)])
    (found,) = variants.more_threads(results)
    assert (found.cell.threads, found.gap.ratio) == (4, pytest.approx(1 / 3, rel=0.01))


def test_a_dtype_is_compared_within_its_own_contender():
    results = run([cell("a", 9), cell("b", 4), cell("b", 2, dtype="float16")])
    (found,) = variants.other_dtypes(results)
    assert (found.gap.verdict, found.gain.ratio) == ("faster", pytest.approx(2, rel=0.01))


def test_dtypes_are_compared_with_float32_wherever_it_comes():
    results = run([cell("a", 1, dtype=dtype) for dtype in ("float64", "float32", "float16")])
    assert [found.plain.dtype for found in variants.other_dtypes(results)] == ["float32"] * 2
