"""A user's workload file, through the real command."""

import re
from pathlib import Path

import numpy as np
import pytest

import harness

EXAMPLE = Path(__file__).parents[2] / "examples" / "text_classifier.py"
FOUR = ["numpy", "torch", "tensorflow", "paddle"]
LAYER = """
import numpy as np

SHAPES = [(6, 40)]

def inputs(shape, rng):
    return rng.standard_normal(shape), rng.standard_normal((shape[1], 5))

def layer(x, w, scale=1, product=np.matmul):
    logits = product(x, w) * scale
    return {"same": x + 0, "logits": logits, "active": np.tanh(logits), "best": logits.argmax(1)}

FUNCTIONS = {
    "numpy": layer,
    "port": lambda x, w: layer(x, w, product=lambda x, w: sum(map(np.outer, x.T, w))),
    "wrong": lambda x, w: layer(x, w, scale=1.001),
}
"""
REFERENCE = "reference = layer\n"
BOUND = "def bound(eps, x, w):\n    return 41 * eps * (abs(x) @ abs(w)).max()\n"


@pytest.fixture
def ports(plugin):
    return lambda *names: ["numpy", *(plugin(name, "") for name in names)]


def statuses(finished, key="contender"):
    return {cell[key]: cell["status"] for cell in finished.cells}


@pytest.mark.parametrize(
    ("extra", "truth", "within"),
    [
        ("", "numpy and port run in float64", "256 times its sensitivity to float32's rounding"),
        (
            REFERENCE,
            "the file's float64 reference",
            "256 times its sensitivity to float32's rounding",
        ),
        (BOUND, "numpy run in float64", "the file's bound"),
        (REFERENCE + BOUND, "the file's float64 reference", "the file's bound"),
    ],
    ids=["neither", "reference", "bound", "both"],
)
@pytest.mark.thorough_variants("both")
def test_another_order_passes_and_a_wrong_port_fails(
    run_compare, workload, ports, extra, truth, within
):
    file = workload(LAYER, extra)
    finished = run_compare(file, "--dtypes", "float32,float64", frameworks=ports("port", "wrong"))
    assert finished.status == 1
    assert [cell["status"] for cell in finished.cells] == ["ok"] * 4 + ["mismatch"] * 2
    method = f"against {truth}, within {within}"
    for cell in finished.cells[4:]:
        assert "the first output that diverges is 'logits'" in cell["reason"]
        assert (method if BOUND in extra else "a different function from") in cell["reason"]
        assert cell["median_s"] is None
    assert finished.cells[0]["agreement"]["method"] == f"every element {method}"
    assert "The other 4 results agree to within rounding." in " ".join(finished.stdout.split())
    assert within.replace("'", "&#39;") in (finished.out / "report.html").read_text("utf-8")


def test_a_wrong_first_contender_does_not_excuse_itself(run_compare, workload, ports):
    finished = run_compare(workload(LAYER, REFERENCE), frameworks=ports("wrong")[::-1])
    assert statuses(finished) == {"wrong": "mismatch", "numpy": "ok"}


def test_a_function_does_not_excuse_its_own_rounding(run_compare, workload):
    """A running sum of ones stalls at 256 in bfloat16."""
    file = workload("""
        import numpy as np
        inputs = lambda shape, rng: np.ones(shape)
        FUNCTIONS = {"numpy": lambda x: np.cumsum(x)}
    """)
    fine, stalled = run_compare(f"{file}:1024", "--dtypes", "float16,bfloat16").cells
    assert (fine["status"], stalled["status"]) == ("ok", "mismatch")
    assert "the same function, losing" in stalled["reason"]


def test_each_kind_of_faulty_port_costs_its_own_cell(run_compare, workload, ports):
    faults = """
        def change(function, **parts):
            return lambda x, w: {**function(x, w), **parts}

        FUNCTIONS |= {
            "shape": change(FUNCTIONS["wrong"], active=np.zeros(3, "f4")),
            "names": change(layer, extra=np.zeros(1, "f4")),
            "index": lambda x, w: layer(x, w) | {"best": (x @ w).argmin(1)},
            "nan": change(layer, active=np.full((6, 5), np.nan, "f4")),
            "raises": lambda x, w: x @ x,
        }
    """
    said = {
        "shape": "diverges is 'logits'",
        "names": "it returned the arrays",
        "index": "diverges is 'best'",
        "nan": "diverges is 'active'",
        "raises": "ValueError: matmul",
    }
    finished = run_compare(workload(LAYER, REFERENCE, faults), frameworks=ports(*said))
    assert finished.cell(contender="numpy")["status"] == "ok"
    for name, words in said.items():
        assert words in finished.cell(contender=name)["reason"]


def test_a_framework_that_the_file_lacks_is_unsupported(run_compare, workload):
    finished = run_compare(workload(LAYER), frameworks=["python", "numpy"])
    assert (finished.status, statuses(finished)) == (0, {"python": "unsupported", "numpy": "ok"})
    assert "no entry for python, only for numpy, port, wrong" in finished.cells[0]["reason"]


def test_integers_stay_and_floats_take_the_dtype(run_compare, workload):
    file = workload("""
        import numpy as np
        def inputs(shape, rng):
            return np.array([2, 0], "i2"), np.array([0.1, 1e5, 3.0]), np.array([True, False]), 2.0
        FUNCTIONS = {"numpy": lambda i, x, mask, scale: (x[i] * scale, i[mask], x[i].max())}
    """)
    dtypes = "float32,float16,bfloat16"
    finished = run_compare(f"{file}:1", "--dtypes", dtypes, "--save-outputs")
    assert list(statuses(finished, "dtype").values()) == ["ok", "unsupported", "ok"]
    assert finished.cells[1]["reason"] == "an input is too large for float16"
    first = finished.out / finished.cells[0]["output"]
    np.testing.assert_array_equal(np.load(first), np.array([6, 0.2], "f4"), strict=True)
    ids = np.load(first.with_suffix(".1.npy"))
    np.testing.assert_array_equal(ids, np.array([2], "i2"), strict=True)


def test_data_takes_the_place_of_inputs(run_compare, workload, tmp_path):
    file = workload("inputs = print\nFUNCTIONS = {'numpy': lambda x: x.sum(axis=1)}")
    np.save(tmp_path / "x.npy", [[1, 2], [3, 4]])
    finished = run_compare(file, "--data", tmp_path / "x.npy", "--save-outputs")
    assert np.load(finished.out / finished.cells[0]["output"]).tolist() == [3, 7]
    assert [each["name"] for each in finished.results["inputs"]] == ["x.npy", "mine.py"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("def (", "SyntaxError: invalid syntax (mine.py, line 18)"),
        ("import no_such_module", "line 18: ModuleNotFoundError"),
        ("raise SystemExit", "line 18: RuntimeError: it called exit()"),
        ("del inputs", "must define inputs(shape, rng)"),
        ("FUNCTIONS = {}", "must define FUNCTIONS"),
        ("FUNCTIONS = {np: layer}", "must define FUNCTIONS"),
        ("del SHAPES", "has no SHAPES: give a shape"),
        ("SHAPES = 64", "SHAPES must be a list"),
        ("SHAPES = [(6, 40), 6]", "line 7: IndexError: tuple index out of range (at 6)"),
        ("inputs = lambda shape, rng: None", "inputs must return the arguments, not None"),
        ("ACCEPT = 0.99", "its ACCEPT must be text"),
        ("ACCEPT = 'near'", "its ACCEPT takes"),
        ("SETUPS = FUNCTIONS.copy()", "both FUNCTIONS and SETUPS"),
        ("KEYS = {'heads': [4]}", "KEYS must give each name a number or text"),
        ("operations = lambda shape: 0", "operations must return a number above 0"),
        ("reference = lambda x, w: 1 / 0", "line 18: ZeroDivisionError"),
        ("bound = 1e-5", "its bound must be a function"),
        ("bound = lambda eps, x, w: -1", "bound returned a negative number"),
    ],
)
def test_a_broken_file_is_refused_by_its_fault(workload, fault, words):
    with pytest.raises(harness.InputError, match=rf"mine\.py.*{re.escape(words)}"):
        harness.compare(workload(LAYER, fault))


def test_the_command_gives_a_broken_file_one_line(run_compare, workload):
    finished = run_compare(workload(LAYER, "def reference(x, w):\n    raise ValueError('a\\nb')"))
    (line,) = finished.stderr.splitlines()
    assert finished.status == 2 and "mine.py: line 19: ValueError: a b" in line
    assert not finished.out.exists()


@pytest.mark.parametrize(
    "names", [["numpy", "torch"], pytest.param(FOUR, marks=pytest.mark.thorough)], ids=len
)
def test_the_example_agrees_in_four_frameworks(require, run_compare, names):
    require(*names)
    dtypes = "float32,float64,float16,bfloat16"
    finished = run_compare(
        f"{EXAMPLE}:8x12x16", "--dtypes", dtypes, "--threads", 1, frameworks=names
    )
    assert finished.status == 0, finished.stdout
    lacking = {("numpy", "bfloat16"), ("paddle", "float16"), ("paddle", "bfloat16")}
    assert {(c["contender"], c["dtype"]) for c in finished.cells if c["status"] != "ok"} == {
        (name, dtype) for name, dtype in lacking if name in names
    }
    assert (
        "within 16 times"
        in finished.cell(contender="torch", dtype="bfloat16")["agreement"]["method"]
    )
    for contender in finished.results["contenders"]:
        assert f"def in_{contender['label']}(" in contender["code"]["text_classifier"]
