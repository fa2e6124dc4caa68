import re

import pytest

ONLY = ("--dtypes", "float32", "--devices", "cpu")


@pytest.fixture
def check(run_harness, plugin):
    return lambda body, top="": run_harness("check", plugin("planted", body, top), *ONLY)


def failures(done):
    return re.findall(r"^(?:Mismatch|Invalid|Error): (.*)", done.stdout, re.M)


def test_faults_that_ordinary_data_hides_are_each_named(check):
    done = check("""
        def matmul(self, a, b):
            return np.nan_to_num(a @ b)

        def cosine(self, x):
            unit = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-8)
            return unit @ unit.T

        def gram(self, a):
            result = a @ a.T
            a[0, 0] += 1
            return result
    """)
    assert done.status == 1
    said = "\n".join(failures(done))
    assert re.search(r"one NaN in A \[matmul", said)
    assert re.search(r"tiny norms.*\[cosine,.*it gave 0.0024, expected 0.96", said)
    assert re.search(r"every scale \[cosine,", said)
    assert re.search(r"\[gram,.*changed input 1", said)
    assert "cosine_topk" not in said
    assert f"planted fails {len(failures(done))} of" in done.stdout


def test_an_adapter_that_ignores_the_layout_fails_only_on_layouts(check):
    done = check("""
        def to_device(self, array):
            return np.frombuffer(array.tobytes("A"), array.dtype.name).reshape(array.shape)
    """)
    assert done.status == 1
    layouts = {failure.split()[0] for failure in failures(done)}
    assert layouts == {"transposed", "Fortran-order", "big-endian"}


def test_an_adapter_that_runs_nothing_does_not_pass(run_harness, tmp_path):
    path = tmp_path / "idle.py"
    path.write_text("from frameworks import Adapter\nclass Idle(Adapter):\n    name = 'idle'\n")
    done = run_harness("check", path, *ONLY)
    assert done.status == 1
    assert "it ran none of the workloads" in done.stdout


def test_an_adapter_that_cannot_start_fails_with_the_cause(check):
    done = check("def setup(self, settings):\n    import no_such_library")
    assert done.status == 1
    assert "no_such_library" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nunpy"], "no such framework"),
        (["missing.py"], "no adapter file"),
        (["all"], "one adapter"),
        (["numpy", "--modes", "turbo"], "--modes"),
    ],
)
def test_bad_arguments_are_named(run_harness, arguments, cause):
    done = run_harness("check", *arguments)
    assert done.status == 2
    assert cause in done.stderr
