import os

import pytest

from harness.worker.adapters import find_adapter


@pytest.fixture(scope="session")
def require_adapter(require, run_harness):
    """require_adapter("opencl"): skip without its packages or a CPU driver, or in CI fail."""

    def require_adapter(name):
        require(*find_adapter(name).requires)
        if name == "opencl":
            said = run_harness("doctor", "--frameworks", name).stdout
            if "cpu (" not in said:
                stop = pytest.fail if os.environ.get("CI") else pytest.skip
                stop(f"no OpenCL driver for the CPU, such as PoCL, or no CLBlast:\n{said}")

    return require_adapter
