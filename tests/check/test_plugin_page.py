"""docs/plugins.md, followed to the letter."""

import inspect
import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from frameworks import Adapter, Settings

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")


def listing(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.S)[1]


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "scipy_blas.py").write_text(listing("python"), encoding="utf-8")
    (folder / "pyproject.toml").write_text(listing("toml"), encoding="utf-8")
    return folder


def test_the_example_passes_check(project, run_harness):
    done = run_harness(*listing("sh").splitlines()[0].split()[3:], cwd=project)
    assert done.status == 0, done.stdout
    assert re.search(r"matmul +cpu +eager +15 passed +15 passed", done.stdout)


def test_the_installed_package_is_found_by_its_entry_point(project, tmp_path, run_compare, require):
    require("pip", "setuptools", "wheel")
    site = tmp_path / "site"
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", site, project]
    installed = subprocess.run(install, capture_output=True, text=True)
    assert installed.returncode == 0, installed.stderr

    assert run_compare("matmul:8", frameworks=["scipy_blas"]).status == 2
    path = os.pathsep.join(map(str, [ROOT, site]))
    done = run_compare("matmul:8", frameworks=["numpy", "scipy_blas"], env={"PYTHONPATH": path})
    assert done.cell(contender="scipy_blas")["status"] == "ok"


def test_every_hook_and_setting_is_described():
    hooks = [name for name, _ in inspect.getmembers(Adapter, inspect.isfunction) if name[0] != "_"]
    names = hooks + [field.name for field in fields(Settings)]
    assert [name for name in names if not re.search(rf"`(self\.)?{name}[(`]", PAGE)] == []
