"""docs/tutorial.md, followed to the letter."""

import os
import re

from benchmarks import tutorial_output

# tests/calm acts only on the harness's own commands, and the tutorial runs scripts and pytest.
ALWAYS_CALM = """\
import psutil
from tests.calm.sitecustomize import idle_cores

psutil.cpu_times = idle_cores
"""
TOLD = {
    "race.py": ["use “proposed”: it is", "Both results agree"],
    "shortcut.py": ["“shortcut” gave a wrong answer", "The other 2 results agree"],
    "why.py": ["because it has no fast kernel for int64", "With arguments in float64 it is"],
    "-m pytest -q --benchmark-quiet test_speed.py": ["1 passed in"],
}


def test_each_command_prints_what_the_tutorial_tells_of(tmp_path, python_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(ALWAYS_CALM, encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), python_path]))
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    page = tutorial_output.PAGE.read_text(encoding="utf-8")

    outputs = tutorial_output.run_commands(page)

    assert list(outputs) == list(TOLD)
    renewed = tutorial_output.with_outputs(page, outputs)
    for version in (page, renewed):
        blocks = re.findall(r"```text\n(.*?)```", version, re.S)
        for block, phrases in zip(blocks, TOLD.values(), strict=True):
            unwrapped = " ".join(block.split())
            assert [phrase for phrase in phrases if phrase not in unwrapped] == [], block
