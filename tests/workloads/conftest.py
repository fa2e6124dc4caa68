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
