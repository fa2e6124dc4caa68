"""What a workload file can have: its own modules, keys, and any kind of input."""

import numpy as np
import pytest

import harness

QUICK = {"frameworks": "numpy", "devices": "cpu", "budget": 0.01}


def first_output(run):
    assert run.cells[0]["status"] == "ok", run.cells[0]["reason"]
    return np.load(run.out / run.cells[0]["output"])


def test_each_file_has_the_modules_beside_it_and_the_project_too(run_compare, workload, tmp_path):
    workload("SHIFT = 100  # the project's", name="project")
    for place, folder in enumerate("ab", start=1):
        workload(f"SCALE = {place}", name=f"{folder}/model")
        workload(f"LATE = {10 * place}", name=f"{folder}/late")
        workload(
            """
            import model, project, numpy as np
            inputs, SHAPES = lambda shape, rng: np.ones(1), [1]
            def layer(x): return x * model.SCALE + __import__("late").LATE + project.SHIFT
            FUNCTIONS = {"numpy": layer}
            """,
            name=f"{folder}/net_{folder}",
        )
    files = "a/net_a.py", "b/net_b.py", "a/net_a.py:2"
    run = run_compare(*files, "--save-outputs", cwd=tmp_path)
    assert [np.load(run.out / cell["output"])[0] for cell in run.cells] == [111, 122, 111]
    page = (run.out / "report.html").read_text("utf-8")
    assert "def layer" in page and not any(text in page for text in ("LATE = 20", "SHIFT = 100"))
    hashes = run.results["own_modules"]
    assert hashes["model"] != hashes["model beside net_b.py"] and hashes["project"] in page

    assert run_compare("--resume", out=run.out, cwd=tmp_path).status == 0
    workload("LATE = 30", name="b/late")
    refused = run_compare("--resume", out=run.out, cwd=tmp_path)
    assert refused.status == 2 and "late beside net_b.py" in refused.stderr


def test_keys_reach_whoever_names_them_and_operations_give_a_rate(workload):
    file = workload("""
        KEYS = {"power": 2, "batch": "one", "scale": 0.5}
        inputs = lambda shape, rng, batch: rng.random(shape * {"one": 1, "two": 2}[batch])
        operations = lambda shape, power: shape[0] * power
        reference = lambda x, power: x**power
        FUNCTIONS = {"numpy": lambda x, power: x**power}
    """)
    usual, other = harness.compare(f"{file}:7", f"{file}:7:power=3,batch=two", **QUICK).cells
    assert (usual.case, other.status) == ("mine:7:batch=one,power=2,scale=0.5", "ok")
    assert other.gflops == pytest.approx(21 / other.median_s / 1e9)
    with pytest.raises(harness.InputError, match="power=x"):
        harness.compare(f"{file}:7:power=x")


def test_sparse_inputs_reach_each_framework_as_its_own(require, run_compare, workload):
    require("torch")
    file = workload("""
        import scipy.sparse
        def inputs(shape, rng):
            return scipy.sparse.random_array(shape, density=0.1, rng=rng), rng.random(shape)
        reference = lambda s, b: s.toarray() @ b
        FUNCTIONS = {"numpy": lambda s, b: s.tocoo() @ b}
        FUNCTIONS["torch"] = lambda s, b: s.is_sparse_csr * (s @ b)
    """)
    run = run_compare(f"{file}:30x30", frameworks=["numpy", "torch"])
    assert [cell["reason"] for cell in run.cells] == [None, None]


def test_a_view_is_kept_where_there_are_strides_and_the_report_says_where_not(
    require, run_compare, workload
):
    require("torch", "jax", "paddle")
    file = workload("""
        inputs = lambda shape, rng: rng.random((6, 12))[:, ::2]
        def strided(x, steps):
            assert tuple(steps) == (12, 2)
            return x @ x
        FUNCTIONS = {
            "numpy": lambda x: strided(x, [step // x.itemsize for step in x.strides]),
            "torch": lambda x: strided(x, x.stride()),
            "paddle": lambda x: strided(x, x.get_strides()),
            "jax": lambda x: x @ x,
        }
    """)
    run = run_compare(f"{file}:1", frameworks=["numpy", "torch", "paddle", "jax"])
    assert [cell["reason"] for cell in run.cells] == [None] * 4
    assert [cell["contender"] for cell in run.cells if cell["notes"]] == ["jax"]
    assert "JAX at mine:1: an input is a strided view, and was made contiguous" in run.stdout


@pytest.mark.parametrize(
    "view", ["x.T", "x[::-1, 1::2]", "np.broadcast_to(x[0], (3, 4))", "x[:, ::2].astype('>f8').T"]
)
def test_any_view_keeps_its_values(run_compare, workload, view):
    source = f"inputs = lambda shape, rng: (lambda x: {view})(np.arange(12.0).reshape(3, 4) + 0.5)"
    file = workload(f"import numpy as np\n{source}\nFUNCTIONS = {{'numpy': lambda x: x + 0}}")
    expected = eval(view, {"np": np, "x": np.arange(12.0).reshape(3, 4) + 0.5})
    assert np.array_equal(first_output(run_compare(f"{file}:1", "--save-outputs")), expected)


@pytest.mark.parametrize(
    "made, given, dtype",
    [
        ("rng.integers(9, size=(2, 2))", np.array([[2**60 + 1, 70_000]]), "int64"),
        ("rng.integers(9, size=2, dtype='i4')", np.array([1.0, 2.0]), "int32"),
        ("rng.random((1, 1, 1, 1))", np.arange(16).reshape(2, 2, 2, 2), "float16"),
        ("rng.random()", np.array(2.5), "float16"),
    ],
)
def test_data_has_any_rank_and_the_kind_that_inputs_makes(
    run_compare, workload, made, given, dtype
):
    file = workload(
        f"inputs = lambda shape, rng: {made}\nFUNCTIONS = {{'numpy': lambda x: x.copy()}}"
    )
    np.save(data := file.with_name("x.npy"), given)
    got = first_output(run_compare(file, "--data", data, "--dtypes", "float16", "--save-outputs"))
    np.testing.assert_array_equal(got, given.astype(dtype), strict=True)


def test_fractions_are_refused_for_an_argument_of_integers(workload):
    file = workload(
        "inputs = lambda shape, rng: rng.integers(9, size=2)\nFUNCTIONS = {'numpy': abs}"
    )
    with pytest.raises(harness.InputError, match="argument of int64"):
        harness.compare(file, data=np.array([1.5, 2]))
