"""Setting up .venv, which holds the harness and each framework's CPU build.

An "extra" is one of the optional dependencies in pyproject.toml, and the extra "" is the harness
alone. Each one that is installed leaves a stamp file in .venv, so that later runs need not ask pip.
"""

import hashlib
import os
import platform
import subprocess
import sys
import venv
from collections.abc import Sequence
from pathlib import Path

from installer.builds import ARM, TORCH_URL

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
CONSTRAINTS = ROOT / "constraints.txt"
SYSTEM = f"{platform.system()} {platform.machine()}"
DEFAULT_FRAMEWORKS = ["torch", "tensorflow", "paddle"]
# Where an extra's pinned version has no wheel. `bootstrap.py resolve` checks this table.
NO_WHEEL = {"paddle": ("Python 3.14", ARM)}


def python_of(environment: Path) -> str:
    """Return the path of the interpreter of the virtual environment in this folder."""
    return str(environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


PYTHON = python_of(ENVIRONMENT)


def log(text: str) -> None:
    """Print a line to stderr, which leaves stdout to the command that runs afterwards."""
    print(text, file=sys.stderr)


def why_no_wheel(
    extra: str, system: str | None = None, python: tuple[int, int] | None = None
) -> str | None:
    """Return why an extra is known to have no wheel, or None if pip may find one.

    With no `system` or `python`, that is asked of the present one.
    """
    version = "Python {}.{}".format(*(python or sys.version_info))
    for target in (version, system or SYSTEM):
        if target in NO_WHEEL.get(extra, ()):
            return f"it has no build for {target}"
    return None


def pip_install(python: str, *arguments: str) -> str | None:
    """Run `pip install` with constraints.txt. Return None on success, or else pip's reason."""
    pip = [python, "-m", "pip", "install", "--quiet", "--no-input", "-c", CONSTRAINTS.name]
    process = subprocess.run(
        [*pip, *arguments],
        cwd=ROOT,
        stdout=sys.stderr,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    if process.returncode == 0:
        return None
    log(process.stderr)
    errors = [line for line in process.stderr.splitlines() if line.startswith("ERROR: ")]
    return errors[-1].removeprefix("ERROR: ") if errors else f"exit status {process.returncode}"


def is_installed(extra: str) -> bool:
    """Return whether the extra was ever installed, even at versions that are no longer pinned."""
    return any(ENVIRONMENT.glob(f"installed-{extra}-*"))


def install(extra: str) -> bool:
    """Install the project with one extra, and return whether that succeeded.

    Nothing is done if the extra was installed with the present requirements.
    """
    requirements = CONSTRAINTS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    digest = hashlib.sha256(requirements).hexdigest()[:12]
    stamp = ENVIRONMENT / f"installed-{extra}-{digest}"
    if stamp.exists():
        return True
    log(f"Installing {extra or 'the harness'} into .venv")
    if extra == "torch" and SYSTEM.startswith("Linux"):
        _try_cpu_build_of_torch()
    problem = pip_install(PYTHON, "-e", f".[{extra}]" if extra else ".")
    if problem:
        return False
    stamp.touch()
    return True


def _try_cpu_build_of_torch() -> None:
    """Install PyTorch's CPU build first, since on Linux the usual one brings 2.6 GB of CUDA."""
    index = f"{TORCH_URL}/cpu"
    problem = pip_install(PYTHON, "--no-deps", "--retries", "1", "--index-url", index, "torch")
    if problem:
        log("PyTorch's CPU build is out of reach. Taking its usual one, which is far larger.")


def set_up(required: Sequence[str], optional: Sequence[str]) -> None:
    """Create .venv if need be, and install the harness, the default frameworks and these extras.

    The program exits if the harness or a required extra cannot be installed.
    """
    pip = Path(PYTHON).with_name("pip.exe" if os.name == "nt" else "pip")
    if not pip.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    for extra in ["", *required]:
        if not install(extra):
            sys.exit(f"pip could not install {extra or 'the harness'}: its reason is above.")
    # One at a time, so that a framework with no wheel for this platform costs only itself.
    for extra in [*DEFAULT_FRAMEWORKS, *optional]:
        reason = why_no_wheel(extra)
        if reason:
            log(f"Going on without {extra}: {reason}.")
        elif not install(extra):
            log(f"Going on without {extra}: the reason is above.")
