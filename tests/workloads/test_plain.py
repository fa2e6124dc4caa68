"""harness.compare(f, g, args=...)"""

import subprocess
import sys
from collections import namedtuple
from functools import partial

import numpy as np
import pytest
import scipy.sparse

import harness
from tests.test_installation import environment

X = np.random.default_rng(0).standard_normal((6, 6))
compare = partial(harness.compare, budget=0.01)
LINES = """
import harness, numpy as np
def manual(x, scale): return helper(x) * scale

def helper(x): return (x * x).sum()

found = harness.compare(manual, lambda x, s: np.vdot(x, x) * s, args=(np.ones(9), 2), budget=0.01)
print([(cell.implementation, cell.status) for cell in found.cells])
"""
PRINTED = "[('manual', 'ok'), ('lambda', 'ok')]"


def outcomes(results):
    return [(cell.implementation, cell.reason or cell.status) for cell in results.cells]


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout


def test_from_a_script_with_a_module_beside_it_and_no_file_holds_a_pickle(tmp_path):
    (tmp_path / "layers.py").write_text("def norm(x): return (x * x).sum()  # beside it")
    script = LINES.replace("return (x * x).sum()", "return layers.norm(x)")
    (tmp_path / "run.py").write_text("import layers" + script.replace("budget", "out='o', budget"))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    assert PRINTED in python(tmp_path / "run.py", cwd=elsewhere)
    saved = harness.load(elsewhere / "o")
    assert "def manual(x, scale)" in saved.contenders[0].code["functions"]
    assert saved.own_modules["layers"] == saved.contenders[0].modules["layers"]
    assert saved.command.startswith("harness.compare(manual, lambda, ...")
    assert not any("gAWV" in each.read_text("utf-8") for each in (elsewhere / "o").glob("*.json"))


def test_from_the_prompt_which_shows_the_table():
    shown = python("-i", input=f"{LINES}found\n")
    assert PRINTED in shown and "At a glance" in shown


def test_from_a_real_kernel_which_shows_the_answer_and_a_chart(require, tmp_path):
    require("ipykernel")
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc" if sys.platform != "win32" else "tcp")
    manager.ip = str(tmp_path / "k") if manager.transport == "ipc" else "127.0.0.1"
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel()
    client, messages = manager.client(), []
    try:
        client.start_channels()
        client.wait_for_ready(120)
        client.execute_interactive(f"{LINES}found", output_hook=messages.append, timeout=120)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    contents = [message["content"] for message in messages]
    assert PRINTED in "".join(each.get("text", "") for each in contents), contents
    (page,) = [each["data"]["text/html"] for each in contents if "data" in each]
    assert 'class="headline"' in page and page.count("<rect") == 2 and ">manual</text>" in page


def test_a_sweep_of_closures_by_name_catches_the_wrong_one():
    scale = 3.0
    ways = {"<b>": lambda x: x * scale, "sum": lambda x: x + x + x, "off": lambda x: x * 3.001}
    results = compare(ways, inputs=lambda shape, rng: rng.random(shape), shapes=[4, (2, 3)])
    assert [(c.case, c.dtype, c.status) for c in results.cells[2:4]] == [
        ("functions:4", "float64", "mismatch"),
        ("functions:2x3", "float64", "ok"),
    ]
    assert "<b></text>" not in results._repr_html_()


def test_inputs_may_take_the_size_alone():
    results = compare(np.sum, np.sum, inputs=lambda n: np.ones(n, "f4"), shapes=np.array([3]))
    assert outcomes(results) == [("sum 1", "ok"), ("sum 2", "ok")]


@pytest.mark.parametrize(
    "dtypes, seen", [(None, "float32 float64"), ("float16", "float16 float16")]
)
def test_arguments_keep_their_dtypes_unless_told(tmp_path, dtypes, seen):
    def sizes(a, b):
        (tmp_path / f"{a.dtype} {b.dtype}").touch()
        return a + 1

    (cell,) = compare(sizes, args=(X.astype("f4"), X), dtypes=dtypes).cells
    assert (cell.status, cell.dtype, cell.implementation) == ("ok", seen.split()[0], None)
    assert (tmp_path / seen).exists()


def test_arguments_of_any_kind_arrive_as_they_were():
    Pair = namedtuple("Pair", "left right")

    def check(layers, pair, name, nothing, number, sparse, deep):
        assert (name, nothing, type(number), deep.ndim) == ("relu", None, int, 5)
        assert pair.left is pair.right and not layers["w"][0].flags.c_contiguous
        return sparse @ layers["w"][0] * layers["w"][1] + deep.sum()

    given = {"w": [X.T, np.array(2.0)]}, Pair(X, X), "relu", None, 3, scipy.sparse.eye_array(6)
    results = compare(check, check, args=(*given, np.ones((1,) * 5)))
    assert outcomes(results) == [("check 1", "ok"), ("check 2", "ok")]


def test_functions_of_no_arrays_are_compared_too():
    results = compare(lambda n: sum(range(n)), lambda n: n * (n - 1) // 2, args=(1000,))
    assert [cell.status for cell in results.cells] == ["ok", "ok"]


TENSORS = {
    "torch": "torch.tensor(x, dtype=torch.bfloat16, requires_grad=True).T",
    "jax": "jax.numpy.asarray(x)",
    "tensorflow": "tensorflow.Variable(x, dtype='float32')",
    "paddle": "paddle.to_tensor(x)",
}


@pytest.mark.parametrize("name", TENSORS)
@pytest.mark.thorough_variants("jax", "tensorflow", "paddle")
def test_a_frameworks_tensors_choose_its_adapter_and_keep_their_dtype(require, name):
    require(name)
    script = f"""if True:
        import harness, numpy, {name}
        x = numpy.random.default_rng(0).random((4, 4))
        x = {TENSORS[name]}
        def twice(x):
            assert getattr(x, "requires_grad", False) == {name == "torch"}
            return x + x
        for cell in harness.compare(twice, lambda x: 2 * x, args=(x,), budget=0.01).cells:
            print(cell.contender, cell.dtype, cell.reason)
        """
    dtype = {"torch": "bfloat16", "paddle": "float64"}.get(name, "float32")
    assert python("-c", script).splitlines() == [f"{name} {dtype} None"] * 2


def test_a_model_in_float32_is_compared_with_a_port_in_another_framework(require):
    require("torch")
    script = """if True:
        import harness, numpy, torch
        model = torch.nn.Linear(4, 3)
        w, b = (each.detach().numpy() for each in model.parameters())
        ways = {"right": lambda x: x @ w.T + b, "wrong": lambda x: x @ w.T}
        ports = {"torch": model, "numpy": ways}
        x = numpy.random.default_rng(0).random((5, 4), "f4")
        results = harness.compare(ports, args=(x,), frameworks="torch,numpy", budget=0.01)
        print(*(cell.status for cell in results.cells))
        """
    assert python("-c", script) == "ok ok mismatch\n"


def test_another_interpreter_needs_cloudpickle(tmp_path):
    bare = environment(tmp_path / "env", f"numpy=={np.__version__}")
    options = {"args": (X,), "frameworks": ["numpy", f"other=numpy@{bare}"]}
    ours, theirs = compare(lambda x: x + 1, **options).cells
    assert (ours.status, theirs.status) == ("ok", "unavailable") and "cloudpickle" in theirs.reason


@pytest.mark.parametrize(
    "functions, options, words",
    [
        ([abs], {}, "args="),
        ([abs], {"args": (X,), "inputs": print, "shapes": [1]}, "args="),
        ([abs], {"inputs": (X,), "shapes": [1]}, "inputs takes a function"),
        ([abs], {"inputs": np.ones, "shapes": [0]}, "sizes from 1 up"),
        ([abs], {"data": X}, "args="),
        ([abs, "matmul"], {"args": (X,)}, "give functions"),
        ([{"a": 1}], {"args": (X,)}, "give functions"),
        (["matmul"], {"args": (X,)}, "go with functions"),
        ([abs], {"args": (X,), "kwargs": [1]}, "kwargs takes a dict"),
        ([sum], {"args": (iter([1]),)}, "the first call would use up"),
    ],
)
def test_a_bad_call_is_refused(functions, options, words):
    with pytest.raises(harness.InputError, match=words):
        harness.compare(*functions, **options)


@pytest.mark.parametrize("step", [np.sign, np.round])
def test_a_step_function_is_different_and_not_stale(step):
    for _, reason in outcomes(compare(np.tanh, step, args=(X,))):
        assert reason.startswith("a different function")


@pytest.mark.parametrize(
    "pair",
    [
        (np.floor, lambda x: np.ceil(x) - 1),
        (lambda x: x > 0, lambda x: x >= 0),
        (lambda x: x + 1, lambda x: (x + 1).astype(np.float16)),
    ],
)
def test_what_rounding_could_hide_is_not_called_agreement(pair):
    cells = compare(*pair, args=(np.array([0, 0.3, 2, 1.7], np.float32),)).cells
    assert any(cell.status == "mismatch" or cell.agreement.unchecked for cell in cells)


@pytest.mark.parametrize(
    "pair",
    [
        (lambda t: t + 3600, lambda t: t - 3600),
        (lambda t: (t // 86400).astype(int), lambda t: ((t + 7200) // 86400).astype(int)),
    ],
)
def test_float64_sees_hours_in_a_timestamp(pair):
    times = 1.7e9 + np.random.default_rng(0).uniform(0, 1e6, 200)
    assert {cell.status for cell in compare(*pair, args=(times,)).cells} == {"mismatch"}


def test_a_mask_is_part_of_the_answer():
    below, above = (lambda x: np.ma.masked_less(x, 0)), (lambda x: np.ma.masked_greater(x, 0))
    found = compare(below, lambda x: np.ma.array(abs(x), mask=x < 0), above, args=(X,))
    assert [cell.status for cell in found.cells] == ["ok", "ok", "mismatch"]


def test_a_misspelt_framework_among_the_keys_is_refused():
    with pytest.raises(harness.InputError, match="name some of the frameworks"):
        compare({"numpy": np.sin, "toch": np.sin}, args=(X,), frameworks=["numpy", "torch"])
