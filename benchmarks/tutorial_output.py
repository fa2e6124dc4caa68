"""Run the code of docs/tutorial.md, and write its real output into that page.

    python -m benchmarks.tutorial_output

Each Python block is a file, named by the comment in its first line. Each shell block is a command,
and the text block after it is that command's output. Run this on a quiet machine: on a busy one the
harness names no winner, and the page is left as it was.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "tutorial.md"
FILE_BLOCK = re.compile(r"```python\n(?P<code># (?P<name>\w+\.py)\n.*?)```", re.S)
COMMAND_AND_OUTPUT = re.compile(
    r"```sh\npython (?P<arguments>[^\n]+)\n```\n\n```text\n(?P<output>.*?)```", re.S
)
COLUMNS = 100
SAID_OF_A_BUSY_MACHINE = ("too busy", "undecided")


def run_python(arguments: str, folder: Path) -> str:
    """Return what Python prints with these arguments, without the paths of this machine."""
    python_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    done = subprocess.run(
        [sys.executable, *shlex.split(arguments)],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": python_path, "COLUMNS": str(COLUMNS), "NO_COLOR": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        raise RuntimeError(f"python {arguments} failed:\n{done.stdout}{done.stderr}")
    output = done.stdout.replace(f"{folder}{os.sep}", "")
    return "\n".join(line.rstrip() for line in output.splitlines()).strip("\n")


def save_files(page: str, folder: Path) -> None:
    """Save each of the page's Python blocks under the name in its first line."""
    for block in FILE_BLOCK.finditer(page):
        (folder / block["name"]).write_text(block["code"], encoding="utf-8")


def shown_outputs(page: str) -> dict[str, str]:
    """Return the output that the page shows for each command, by the command's arguments."""
    return {block["arguments"]: block["output"] for block in COMMAND_AND_OUTPUT.finditer(page)}


def with_outputs(page: str, outputs: dict[str, str]) -> str:
    """Return the page with these outputs under its commands."""

    def renewed(block: re.Match[str]) -> str:
        arguments = block["arguments"]
        return f"```sh\npython {arguments}\n```\n\n```text\n{outputs[arguments]}\n```"

    return COMMAND_AND_OUTPUT.sub(renewed, page)


def main() -> None:
    page = PAGE.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        save_files(page, folder)
        outputs = {arguments: run_python(arguments, folder) for arguments in shown_outputs(page)}
    for arguments, output in outputs.items():
        if any(words in output.lower() for words in SAID_OF_A_BUSY_MACHINE):
            sys.exit(f"The machine is busy, so the page is unchanged. {arguments} said:\n{output}")
    PAGE.write_text(with_outputs(page, outputs), encoding="utf-8")


if __name__ == "__main__":
    main()
