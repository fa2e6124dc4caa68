"""Setting up .venv/gpu, which holds an environment for each framework's GPU build.

The builds cannot share one environment, since they pin conflicting CUDA libraries.

.venv/gpu/builds.json has an entry for each framework, which harness/run/builds.py reads. A build
that is installed has `python` and `capabilities`, and one that is not has a `problem`.
`requirements` records what pip was asked for, so that a new card, or a new version in
constraints.txt, leads to a new install.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from installer import environment
from installer.builds import BUILDS, PINNED_AS, Build, choose
from installer.environment import CONSTRAINTS, log, pip_install, python_of, why_no_wheel

# This runs in .venv, which has the library that talks to NVIDIA's driver.
LIST_CARDS_SCRIPT = """
import json
from harness.run.gpus import nvidia
print(json.dumps([card.record.model_dump() for card in nvidia().cards]))
"""
# A path in one of pip's messages, up to its closing quote or the end of the message.
PATH_IN_MESSAGE = re.compile(r"\S*[/\\][^'\"]*(['\"]|$)")


def wanted(command: str, options: Sequence[str]) -> list[str]:
    """Return the frameworks that this command of bootstrap.py would run on a GPU.

    `options` are the words that follow the command on the command line.
    """
    parsed = _parse_relevant_options(options)
    if parsed.resume or parsed.help:
        return []
    if parsed.devices:
        uses_gpu = "gpu" in parsed.devices
    elif command == "install":
        uses_gpu = "gpu" in options
    else:
        uses_gpu = command in ("compare", "audit", "evidence")
    if not uses_gpu:
        return []

    if not parsed.frameworks:
        # JAX joins a run that names no frameworks only if the user has installed it.
        return [name for name in BUILDS if name != "jax" or environment.is_installed(name)]
    # An item is [LABEL=]NAME[@PYTHON]. One with @PYTHON brings its own environment and needs no
    # build. The @PYTHON is left on, so that it matches no name.
    named = {item.strip().rpartition("=")[2] for item in parsed.frameworks.split(",")}
    return [name for name in BUILDS if name in named or "all" in named]


def _parse_relevant_options(options: Sequence[str]) -> argparse.Namespace:
    """Pick out the options that decide which builds are needed. An absent one is None."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    # Every value is optional, so that complaints about bad options are left to the command itself.
    for flags in (["--devices"], ["--frameworks"], ["--resume"], ["--help", "-h"]):
        parser.add_argument(*flags, nargs="?", const="given")
    parsed, _ = parser.parse_known_args(options)
    return parsed


def cards() -> list[dict[str, Any]]:
    """Return the name, driver and capability of each NVIDIA card whose capability is known."""
    command = [environment.PYTHON, "-P", "-c", LIST_CARDS_SCRIPT]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return [card for card in json.loads(output) if card["capability"]]


def requirements(framework: str, build: Build) -> list[str]:
    """Return the arguments with which pip installs this build. The first is the build itself."""
    pins = dict(re.findall(r"^(\S+)==(\S+)", CONSTRAINTS.read_text(), re.MULTILINE))
    version = pins[PINNED_AS.get(framework, framework)]
    arguments = [build.requirement.format(version), "numpy"]
    if build.index:
        arguments += ["--extra-index-url", build.index]
    return arguments


def _packages(folder: Path) -> Path:
    """Return the site-packages folder of the virtual environment in `folder`."""
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))


def create(folder: Path, pip_arguments: Sequence[str]) -> str | None:
    """Make a new environment and install into it. Return None on success, or else the reason."""
    try:
        venv.create(folder, clear=True, with_pip=True, symlinks=sys.platform != "win32")
    except (OSError, subprocess.CalledProcessError) as error:
        return f"its environment could not be made ({type(error).__name__})"
    problem = pip_install(python_of(folder), *pip_arguments)
    if problem:
        return problem
    # Plugins and workload files may need .venv's packages, so those are put on the path, behind the
    # environment's own. Done any earlier, pip would take .venv's CPU build for the one asked for.
    main_packages = str(_packages(environment.ENVIRONMENT))
    (_packages(folder) / "lent.pth").write_text(
        f"import site; site.addsitedir({main_packages!a})\n"
    )
    return None


class GpuFolder:
    """The folder .venv/gpu, and the entries of its builds.json by framework."""

    def __init__(self) -> None:
        self.path = environment.ENVIRONMENT / "gpu"
        self.path.mkdir(exist_ok=True)
        self.file = self.path / "builds.json"
        self.entries = json.loads(self.file.read_bytes()) if self.file.exists() else {}

    def save_entry(self, framework: str, **entry: object) -> None:
        """Replace the framework's entry in the file, and tell the user if it has a problem."""
        self.entries[framework] = entry
        draft = self.file.with_suffix(".partial")
        draft.write_text(json.dumps(self.entries, indent=1))
        draft.replace(self.file)
        if entry.get("problem"):
            log(f"{framework} will not use the GPU: {entry['problem']}")

    def record_no_build(self, framework: str, reason: str) -> None:
        """Record that no build suits this machine, unless one was installed for another card."""
        # An installed build keeps its entry, and a run that meets the wrong card says so.
        if not self.entries.get(framework, {}).get("python"):
            self.save_entry(framework, problem=reason)

    def needs_install(self, framework: str, build: Build, retry: bool) -> bool:
        """Return whether the build is missing or out of date.

        A build whose install failed counts only with `retry`, or if its requirements have changed.
        """
        entry = self.entries.get(framework, {})
        if entry.get("requirements") != requirements(framework, build):
            return True
        if Path(python_of(self.path / framework)).exists():
            return False
        return retry or not entry.get("problem")

    def install(self, framework: str, build: Build) -> None:
        """Install the build into an environment of its own, and record how that went."""
        folder = self.path / framework
        arguments = requirements(framework, build)
        log(f"Installing {arguments[0]} into .venv/gpu/{framework} (about {build.gigabytes:g} GB)")
        # After an interruption, this empty entry keeps half an environment from being used or kept.
        self.save_entry(framework)
        problem = create(folder, arguments)
        if problem:
            shutil.rmtree(folder, ignore_errors=True)
            # The reason goes into results, which name no paths.
            reason = PATH_IN_MESSAGE.sub("...", problem)
            remedy = "To try again: python3 bootstrap.py install gpu"
            problem = f"installing it failed: {reason}. {remedy}"
            self.save_entry(framework, requirements=arguments, problem=problem)
        else:
            python = str(Path(python_of(folder)).relative_to(environment.ENVIRONMENT))
            self.save_entry(
                framework, requirements=arguments, python=python, capabilities=build.capabilities
            )


def set_up(
    frameworks: Sequence[str], retry: bool, options_are_valid: Callable[[], bool] = lambda: True
) -> None:
    """Install the GPU builds of these frameworks that are missing, if there is an NVIDIA card.

    A build that failed before is tried again only with `retry`, since each try may fetch gigabytes.
    For the same reason, nothing is fetched for a command whose options are not valid.
    """
    if not frameworks:
        return
    gpus = cards()
    if not gpus:
        return
    folder = GpuFolder()
    driver = gpus[0]["driver"]
    capabilities = [card["capability"] for card in gpus]

    missing = {}
    for name in frameworks:
        build_or_reason = why_no_wheel(name) or choose(
            name, environment.SYSTEM, driver, capabilities
        )
        if isinstance(build_or_reason, str):
            folder.record_no_build(name, build_or_reason)
        elif folder.needs_install(name, build_or_reason, retry):
            missing[name] = build_or_reason
    if not missing or not options_are_valid():
        return

    gigabytes = sum(build.gigabytes for build in missing.values())
    log(
        f"Found {gpus[0]['name']}, driver {driver}. Downloading about {gigabytes:.0f} GB for the "
        f"GPU builds of {', '.join(missing)}. To decline, press Ctrl-C and give --devices cpu."
    )
    for name, build in missing.items():
        folder.install(name, build)
