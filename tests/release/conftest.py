"""What the user docs of release 0.1.0 show. A program that follows them must keep working.

These tests pin only that, and that stored results open. They import only public names, and their
expected values are literals. When one fails, mend the code: somebody's script, plugin, workload
file or saved run depends on what it pins.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def idle(tmp_path_factory):
    """An adapter with no workloads: a run reads its input and plans its cells, but times none."""
    path = tmp_path_factory.mktemp("idle") / "idle.py"
    path.write_text("import frameworks\nclass Idle(frameworks.Adapter):\n    name = 'idle'\n")
    return path


@pytest.fixture
def interrupt(plugin, tmp_path):
    """interrupt(*arguments): Python's exit status, after Ctrl-C during a matmul of `held.py`.

    It runs in `tmp_path`, and only its first matmul is held.
    """
    if sys.platform == "win32":
        pytest.skip("sends SIGINT")
    reached = tmp_path / "reached"
    body = f"""
        def matmul(self, a, b):
            if not os.path.exists({str(reached)!r}):
                open({str(reached)!r}, "w").close()
                time.sleep(120)
            return a @ b
        """
    plugin("held", body).rename(tmp_path / "held.py")

    def run(*arguments):
        with subprocess.Popen(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                deadline = time.monotonic() + 120
                while not reached.exists():
                    assert process.poll() is None and time.monotonic() < deadline
                    time.sleep(0.02)
                process.send_signal(signal.SIGINT)
                return process.wait(60)
            finally:
                process.kill()

    return run
