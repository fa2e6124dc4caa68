"""Set up .venv if it is not ready, then run the harness or its tests there.

python3 bootstrap.py compare [OPTIONS]    or any other command of the harness
python3 bootstrap.py test [OPTIONS]       pytest
python3 bootstrap.py install [EXTRAS]     only install, with more extras from pyproject.toml
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = str(ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
CONSTRAINTS = ROOT / "constraints.txt"
FRAMEWORKS = ["torch", "tensorflow", "paddle"]
TESTED_TOO = ["jax", "faiss"]


def install(extra: str) -> bool:
    """Install the project with one extra, unless that was done with these very requirements."""
    requirements = CONSTRAINTS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    stamp = ENVIRONMENT / f"installed-{extra}-{hashlib.sha256(requirements).hexdigest()[:12]}"
    if not stamp.exists():
        print(f"Installing {extra or 'the harness'} into .venv", file=sys.stderr)
        target = f".[{extra}]" if extra else "."
        pip = [PYTHON, "-m", "pip", "install", "--quiet", "-c", CONSTRAINTS.name, "-e", target]
        if subprocess.run(pip, cwd=ROOT, stdout=sys.stderr).returncode == 0:
            stamp.touch()
    return stamp.exists()


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is what an older Python meets first)
        sys.exit("The harness needs Python 3.11 or newer.")
    command, rest = arguments[:1], arguments[1:]
    if not Path(PYTHON).with_name("pip.exe" if os.name == "nt" else "pip").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")

    needed = {"test": ["test"], "install": rest}.get("".join(command), [])
    for extra in ["", *needed]:
        if not install(extra):
            sys.exit(f"pip could not install {extra or 'the harness'}: its reason is above.")
    # One at a time, so that a framework with no wheel for this platform costs only itself.
    for extra in FRAMEWORKS + (TESTED_TOO if command == ["test"] else []):
        if not install(extra):
            print(f"Going on without {extra}: pip's reason is above.", file=sys.stderr)
    if command == ["install"]:
        return 0

    if command == ["test"]:
        os.chdir(ROOT)
    module = ["pytest", *rest] if command == ["test"] else ["harness", *arguments]
    line = [PYTHON, "-P", "-m", *module]  # -P: a harness.py in the current folder is not ours
    if os.name == "posix":
        os.execv(PYTHON, line)  # so that signals reach the harness itself
    return subprocess.run(line).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
