"""Any code that a contender ran is part of what `diff` and --resume hold it to."""

import pytest

import harness
from harness.analysis import diff

FILES = {
    "nap.py": """
import time
inputs = lambda shape, rng: rng.random(shape)
def nap(x):
    import naps.length
    time.sleep(0.002 * naps.length.TIMES * 1)
    return 2 * x
FUNCTIONS = {"numpy": nap}
""",
    "naps/__init__.py": "",
    "naps/length.py": "TIMES = 1 * 1\n",
    "parent.py": """
import time
from frameworks.numpy import NumpyAdapter
class Parent(NumpyAdapter):
    def wait(self, result): time.sleep(0.002 * 1)
""",
    "child.py": "from parent import Parent\nclass Child(Parent): name = 'child'\n",
}


@pytest.mark.parametrize("edited", ["nap.py", "naps/length.py", "parent.py"])
@pytest.mark.thorough_variants("nap.py")
def test_an_edit_is_no_drift_and_ends_a_resume(tmp_path, monkeypatch, edited):
    (tmp_path := tmp_path / "my-packages").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "naps").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    options = {"frameworks": "a=child.py,b=child.py", "devices": "cpu", "budget": 0.3}
    old = harness.compare("nap.py:4", out="old", **options)
    assert harness.compare(out="old", resume=True).cells == old.cells

    (tmp_path / edited).write_text(FILES[edited].replace("* 1", "* 20"))
    new = harness.compare("nap.py:4", **options)
    for cell in old.cells + new.cells:
        cell.core_wait = cell.stolen = 0  # other tests run beside this one
    changes = diff.cell_changes(old, new)
    assert [change.shift.controls for change in changes] == [0, 0]
    assert len(diff.gate(changes, 0.1)) == 2
    with pytest.raises(harness.InputError, match=r"cannot resume: .*(nap|parent).* changed"):
        harness.compare(out="old", resume=True)


def test_a_cell_whose_worker_was_killed_is_tried_again(run_compare, run_harness, plugin, tmp_path):
    flag = tmp_path / "spared"
    body = f"""
        def matmul(self, a, b):
            if len(a) == 9 and not os.path.exists({str(flag)!r}):
                os.kill(os.getpid(), signal.SIGKILL)
            return a @ b
        """
    contenders = ["numpy", plugin("x", body)]
    first = run_compare("matmul:8,9", "--fail-slower", "100000%", frameworks=contenders)
    before = first.results
    assert (first.status, before["cells"][3]["status"], len(before["gate"])) == (1, "error", 1)
    flag.touch()
    again = run_harness("compare", "--resume", out=first.out)
    assert (again.status, again.results["gate"], len(again.results["distances"])) == (0, [], 2)
    assert again.cells[:2] == before["cells"][:2] and again.cells[3]["status"] == "ok"
