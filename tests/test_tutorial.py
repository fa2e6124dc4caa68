"""docs/tutorial.md, followed to the letter."""

import os

import pytest

from benchmarks import tutorial_output

PAGE = tutorial_output.PAGE.read_text(encoding="utf-8")

# tests/calm acts only on the harness's own commands, and the tutorial runs scripts and pytest.
ALWAYS_CALM = """\
import psutil
from tests.calm.sitecustomize import idle_cores

psutil.cpu_times = idle_cores
"""
TOLD = {
    "race.py": ["use “proposed”: it is", "Both results agree"],
    "shortcut.py": ["“shortcut” gave a wrong answer", "The other 2 results agree"],
    "why.py": [
        "use “proposed”: it is",
        "Both results agree",
        "because it has no fast kernel for int64",
        "With arguments in float64 it is",
    ],
    "-m pytest -q --benchmark-quiet test_speed.py": ["1 passed in"],
}


def missing_phrases(arguments, output):
    unwrapped = " ".join(output.split())
    return [phrase for phrase in TOLD[arguments] if phrase not in unwrapped]


def test_the_page_shows_what_its_prose_tells_of():
    shown = tutorial_output.shown_outputs(PAGE)
    assert list(shown) == list(TOLD)
    assert [missing_phrases(*each) for each in shown.items()] == [[]] * len(TOLD)
    unchanged = {arguments: output.removesuffix("\n") for arguments, output in shown.items()}
    assert tutorial_output.with_outputs(PAGE, unchanged) == PAGE


@pytest.mark.thorough_variants("race.py", "shortcut.py")
@pytest.mark.parametrize("arguments", TOLD)
def test_a_command_prints_what_the_prose_tells_of(arguments, tmp_path, python_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(ALWAYS_CALM, encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), python_path]))
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    tutorial_output.save_files(PAGE, tmp_path)

    output = tutorial_output.run_python(arguments, tmp_path)

    assert missing_phrases(arguments, output) == [], output
