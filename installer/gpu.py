""".venv/gpu: an environment for each framework's GPU build, since they pin conflicting libraries.

builds.json there tells the harness about each: see harness/run/builds.py.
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
from installer.environment import CONSTRAINTS, no_wheel, pip, python_of, say

ASK_THE_DRIVER = """
import json
from harness.run.gpus import nvidia
print(json.dumps([card.record.model_dump() for card in nvidia().cards]))
"""


def wanted(command: str, options: Sequence[str]) -> list[str]:
    """The frameworks that this command would run on a GPU."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in ("--devices", "--frameworks", "--resume", "--help"):
        parser.add_argument(name, *["-h"] * (name == "--help"), nargs="?", const="given")
    given = parser.parse_known_args(options)[0]
    by_default = command in ("compare", "audit", "evidence") or (
        command == "install" and "gpu" in options
    )
    if given.resume or given.help or not ("gpu" in given.devices if given.devices else by_default):
        return []
    if not given.frameworks:
        return [name for name in BUILDS if name != "jax" or environment.is_installed(name)]
    named = {item.strip().rpartition("=")[2] for item in given.frameworks.split(",")}
    return [name for name in BUILDS if named & {name, "all"}]


def cards() -> list[dict[str, Any]]:
    asked = [environment.PYTHON, "-P", "-c", ASK_THE_DRIVER]
    found = json.loads(subprocess.run(asked, stdout=subprocess.PIPE, check=True).stdout)
    return [card for card in found if card["capability"]]


def requirements(framework: str, build: Build) -> list[str]:
    pins = dict(re.findall(r"^(\S+)==(\S+)", CONSTRAINTS.read_text(), re.M))
    words = [build.requirement.format(pins[PINNED_AS.get(framework, framework)]), "numpy"]
    return words + (["--extra-index-url", build.index] if build.index else [])


def _packages(folder: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))


def create(folder: Path, words: Sequence[str]) -> str | None:
    """Returns why it failed, if it did."""
    try:
        venv.create(folder, clear=True, with_pip=True, symlinks=sys.platform != "win32")
    except (OSError, subprocess.CalledProcessError) as error:
        return f"its environment could not be made ({type(error).__name__})"
    if problem := pip(python_of(folder), *words):
        return problem
    # Behind its own packages come .venv's, for plugins and workload files. Not before now, or pip
    # would have taken the CPU build there for the one asked for.
    lent = f"import site; site.addsitedir({str(_packages(environment.ENVIRONMENT))!a})\n"
    (_packages(folder) / "lent.pth").write_text(lent)
    return None


def set_up(
    frameworks: Sequence[str], retry: bool, parses: Callable[[], bool] = lambda: True
) -> None:
    """A build that failed is tried again only on `retry`: each try may fetch gigabytes."""
    if not (frameworks and (found := cards())):
        return
    home = environment.ENVIRONMENT / "gpu"
    home.mkdir(exist_ok=True)
    file = home / "builds.json"
    entries = json.loads(file.read_bytes()) if file.exists() else {}

    def note(name: str, **entry: object) -> None:
        entries[name] = entry
        (draft := file.with_suffix(".partial")).write_text(json.dumps(entries, indent=1))
        draft.replace(file)
        if problem := entry.get("problem"):
            say(f"{name} will not use the GPU: {problem}")

    driver, capabilities = found[0]["driver"], [card["capability"] for card in found]
    missing = {}
    for name in frameworks:
        build = no_wheel(name) or choose(name, environment.SYSTEM, driver, capabilities)
        had = entries.get(name, {})
        if isinstance(build, str):
            if not had.get("python"):  # one for another card stays, and says so when it is run
                note(name, problem=build)
            continue
        gone = not Path(python_of(home / name)).exists() and (retry or not had.get("problem"))
        if gone or had.get("requirements") != requirements(name, build):
            missing[name] = build
    if missing and not parses():  # the command will say what is wrong with its options
        return
    if missing:
        total = sum(build.gigabytes for build in missing.values())
        say(
            f"Found {found[0]['name']}, driver {driver}. Downloading about {total:.0f} GB for the "
            f"GPU builds of {', '.join(missing)}. To decline, press Ctrl-C and give --devices cpu."
        )
    for name, build in missing.items():
        words = requirements(name, build)
        say(f"Installing {words[0]} into .venv/gpu/{name} (about {build.gigabytes:g} GB)")
        note(name)  # so that half an environment is neither used nor kept
        if problem := create(home / name, words):
            shutil.rmtree(home / name, ignore_errors=True)
            problem = re.sub(r"\S*[/\\][^'\"]*(['\"]|$)", "...", problem)  # results name no paths
            remedy = "To try again: python3 bootstrap.py install gpu"
            note(name, requirements=words, problem=f"installing it failed: {problem}. {remedy}")
        else:
            python = str(Path(python_of(home / name)).relative_to(environment.ENVIRONMENT))
            note(name, requirements=words, python=python, capabilities=build.capabilities)
