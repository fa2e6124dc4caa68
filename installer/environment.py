""".venv: the harness, and each framework's CPU build."""

import hashlib
import os
import platform
import subprocess
import sys
import venv
from collections.abc import Sequence
from pathlib import Path

from installer.builds import ARM, TORCH

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
CONSTRAINTS = ROOT / "constraints.txt"
SYSTEM = f"{platform.system()} {platform.machine()}"
FRAMEWORKS = ["torch", "tensorflow", "paddle"]


def python_of(environment: Path) -> str:
    return str(environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


PYTHON = python_of(ENVIRONMENT)


def say(text: str) -> None:
    print(text, file=sys.stderr)


def no_wheel(framework: str) -> str | None:
    """Why pip need not be asked."""
    if framework == "paddle" and sys.version_info >= (3, 14):
        return "it has no build for Python 3.14"
    return f"it has no build for {ARM}" if (framework, SYSTEM) == ("paddle", ARM) else None


def pip(python: str, *words: str) -> str | None:
    """Install at the pinned versions. Returns pip's reason if that fails."""
    line = [python, "-m", "pip", "install", "--quiet", "--no-input", "-c", CONSTRAINTS.name, *words]
    done = subprocess.run(
        line, cwd=ROOT, stdout=sys.stderr, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    if not done.returncode:
        return None
    say(done.stderr)
    errors = [line for line in done.stderr.splitlines() if line.startswith("ERROR: ")]
    return errors[-1].removeprefix("ERROR: ") if errors else f"exit status {done.returncode}"


def is_installed(extra: str) -> bool:
    """At any time, and so perhaps at other versions."""
    return any(ENVIRONMENT.glob(f"installed-{extra}-*"))


def install(extra: str) -> bool:
    """Install the project with one extra, unless that was done with these very requirements."""
    requirements = CONSTRAINTS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    stamp = ENVIRONMENT / f"installed-{extra}-{hashlib.sha256(requirements).hexdigest()[:12]}"
    if not stamp.exists():
        say(f"Installing {extra or 'the harness'} into .venv")
        # On Linux, pip's usual PyTorch brings 2.6 GB of CUDA.
        cpu_build = ["--no-deps", "--retries", "1", "--index-url", f"{TORCH}/cpu", "torch"]
        if extra == "torch" and SYSTEM.startswith("Linux") and pip(PYTHON, *cpu_build):
            say("PyTorch's CPU build is out of reach. Taking its usual one, which is far larger.")
        if not pip(PYTHON, "-e", f".[{extra}]" if extra else "."):
            stamp.touch()
    return stamp.exists()


def set_up(needed: Sequence[str], optional: Sequence[str]) -> None:
    if not Path(PYTHON).with_name("pip.exe" if os.name == "nt" else "pip").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    for extra in ["", *needed]:
        if not install(extra):
            sys.exit(f"pip could not install {extra or 'the harness'}: its reason is above.")
    # One at a time, so that a framework with no wheel for this platform costs only itself.
    for extra in [*FRAMEWORKS, *optional]:
        if (why := no_wheel(extra)) or not install(extra):
            say(f"Going on without {extra}: {why or 'the reason is above'}.")
