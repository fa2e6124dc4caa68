"""What else lies in the user's folder, or on the command line."""

import subprocess
import sys

import pytest

QUICK = "--frameworks", "numpy", "--devices", "cpu", "--budget", "0.01"


def test_the_users_own_modules_do_not_stand_in_for_ours(run_compare, tmp_path):
    for name in ("numpy.py", "typing.py", "json.py", "frameworks/__init__.py", "harness/notes.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("raise RuntimeError('the user\\'s own')")
    run = run_compare("matmul:8", cwd=tmp_path)
    assert (run.status, run.cells[0]["status"]) == (0, "ok")


def test_a_script_with_a_frameworks_package_of_its_own_can_compare(tmp_path):
    (tmp_path / "frameworks").mkdir()
    (tmp_path / "frameworks/__init__.py").touch()
    script = "import frameworks, harness\n"
    script += "exit(harness.compare('matmul:8', frameworks='numpy', budget=0.01).exit_status)"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("option, first", [("--frameworks", "torch"), ("--devices", "gpu:9")])
def test_of_a_repeated_option_the_last_counts_and_it_says_so(run_harness, tmp_path, option, first):
    run = run_harness("compare", "matmul:8", option, first, *QUICK, out=tmp_path / "out")
    assert [(cell["contender"], cell["device"]) for cell in run.cells] == [("numpy", "cpu")]
    assert [line for line in run.stderr.splitlines() if "repeated" in line] == [
        f"warning: {option} is repeated, and only the last counts"
    ]


def test_a_numpy_py_that_python_must_prefer_is_named(run_harness, tmp_path):
    (tmp_path / "numpy.py").touch()
    run = run_harness("doctor", env={"PYTHONPATH": str(tmp_path)})
    assert run.stderr == f"error: {tmp_path / 'numpy.py'} hides NumPy: rename it\n"
