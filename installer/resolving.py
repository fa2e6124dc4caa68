"""Checking that the pins can be installed on each Python and system, without installing them.

A *target* is one version of Python on one system. pip cannot resolve for another target, because it
reads environment markers as they are for itself. uv can, and it fetches only the packages'
metadata. It gets a small environment of its own, in .venv/resolver.
"""

import os
import subprocess
import sys
import tomllib
import venv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from installer import environment
from installer.builds import ARM, LINUX, MAC, WINDOWS
from installer.environment import CONSTRAINTS, ROOT, pip_install, python_of, why_no_wheel

# uv's name for each system. The wheels need glibc 2.28 or newer.
PLATFORMS = {
    LINUX: "x86_64-manylinux_2_28",
    ARM: "aarch64-manylinux_2_28",
    MAC: "aarch64-apple-darwin",
    WINDOWS: "x86_64-pc-windows-msvc",
}
OLDEST_MACOS = "15.0"  # for FAISS. PyTorch needs 14
# These are compiled as they are installed. Every other package must have a wheel.
BUILT_FROM_SOURCE = ["pyclblast"]


@dataclass(frozen=True)
class Target:
    system: str
    python: tuple[int, int]

    @property
    def version(self) -> str:
        return "{}.{}".format(*self.python)

    def __str__(self) -> str:
        return f"Python {self.version} on {self.system}"


def all_extras() -> list[str]:
    """Return the names of the extras in pyproject.toml."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return list(project["optional-dependencies"])


def install_resolver() -> None:
    """Install uv at its pinned version, or exit."""
    folder = environment.ENVIRONMENT / "resolver"
    if not Path(python_of(folder)).exists():
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    if pip_install(python_of(folder), "uv"):
        sys.exit("pip could not install uv: its reason is above.")


def why_unresolvable(target: Target, extras: Sequence[str]) -> str | None:
    """Return why the harness cannot be installed with these extras, or None if it can."""
    pins = os.path.relpath(CONSTRAINTS, ROOT)  # uv would split a whole path at its spaces
    command = [python_of(environment.ENVIRONMENT / "resolver"), "-m", "uv", "pip", "compile"]
    command += ["pyproject.toml", "--quiet", "--constraints", pins]
    command += ["--python", sys.executable, "--python-version", target.version]
    command += ["--python-platform", PLATFORMS[target.system], "--only-binary", ":all:"]
    command += [f"--no-binary={package}" for package in BUILT_FROM_SOURCE]
    command += [f"--extra={extra}" for extra in extras]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    process = subprocess.run(
        command, cwd=ROOT, env=variables, capture_output=True, encoding="utf-8", errors="replace"
    )
    if process.returncode == 0:
        return None
    return process.stderr.strip() or f"uv exited with status {process.returncode}"


def check(target: Target) -> bool:
    """Print whether all the extras resolve together on a target, and return that.

    Those that the installer leaves out there must not resolve, or it leaves them out for nothing.
    """
    extras = all_extras()
    left_out = [extra for extra in extras if why_no_wheel(extra, target.system, target.python)]
    problem = why_unresolvable(target, [extra for extra in extras if extra not in left_out])
    if not problem:
        needless = [extra for extra in left_out if not why_unresolvable(target, [extra])]
        if needless:
            problem = f"{', '.join(needless)} can be installed: correct NO_WHEEL"
    if problem:
        print(f"{target}: FAILED\n{problem}\n", flush=True)
    else:
        without = f", without {', '.join(left_out)}" if left_out else ""
        print(f"{target}: resolves{without}", flush=True)
    return not problem


def check_all(oldest: tuple[int, int], newest: tuple[int, int]) -> int:
    """Check each system with each Python from `oldest` to `newest`, and return an exit status."""
    install_resolver()
    pythons = [(3, minor) for minor in range(oldest[1], newest[1] + 1)]
    passed = [check(Target(system, python)) for system in PLATFORMS for python in pythons]
    return 0 if all(passed) else 1
