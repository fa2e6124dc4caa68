import textwrap

import pytest


@pytest.fixture
def workload(tmp_path):
    def write(*parts, name="mine"):
        file = tmp_path / f"{name}.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join(map(textwrap.dedent, parts)), encoding="utf-8")
        return file

    return write


PLUGIN = """
import numpy as np
from frameworks import Approximate
from frameworks.numpy import NumpyAdapter

class Mine(NumpyAdapter):
    name = "mine"
"""


@pytest.fixture
def subclass(tmp_path):
    """A subclass of NumPy's adapter with this body."""

    def subclass(body):
        (path := tmp_path / "mine.py").write_text(PLUGIN + body)
        return str(path)

    return subclass
