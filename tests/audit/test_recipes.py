"""Recipes are run as a reader would run them: in a new Python, with nothing defined.

Those of PyTorch, TensorFlow and Paddle are run in test_builtins.py, which has their audit.
"""

import os
import subprocess
import sys

import pytest

from harness.commands.audit.sources import delegated_function

TRY_EACH_SCALE = """
import numpy as np
for scale in (1, 1e-30, 1e30):
    rows = np.array([[3, 4], [4, 3]], "f4") * np.float32(scale)
    x, first, second = map(adapter.to_device, (rows, rows[:1], rows[1:]))
    print(adapter.to_host({call})[0, -1])

"""
ALL_PAIRS = TRY_EACH_SCALE.format(call="cosine(x)")
SEARCH = TRY_EACH_SCALE.format(call="cosine_topk(first, cosine_index(second), 1)[1]")
PLUGIN = """
import os
from frameworks.numpy import NumpyAdapter
from beside import ONE

class Mine(NumpyAdapter):
    name = "mine"

    def environment(self, settings):
        return {"MINE_FACTOR": 1}

    def setup(self, settings):
        self.factor = int(os.environ["MINE_FACTOR"])

    def cosine(self, x):
        cosines = super().cosine(x)

        return cosines * self.factor * ONE
"""


@pytest.fixture
def recipe_for(run_harness, tmp_path):
    def audit(adapter, **options):
        flags = "--frameworks", adapter, "--devices", "cpu", "--dtypes", "float32"
        done = run_harness("audit", *flags, out=tmp_path / "out", **options)
        return done.results["contenders"][0]["code"].get("cosine")

    return audit


@pytest.fixture
def assert_runs(python_path, tmp_path):
    """Run a script from a file and at a prompt, where a blank line ends a block."""

    def run(script, path=python_path):
        (tmp_path / "pasted.py").write_text(script, "utf-8")
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}, "encoding": "utf-8"}
        for argument in ("pasted.py", "-i"):
            command = [sys.executable, argument]
            done = subprocess.run(command, input=script, capture_output=True, **options)
            assert "Error" not in done.stderr
            assert list(map(float, done.stdout.split())) == pytest.approx([0.96] * 3)

    return run


@pytest.mark.parametrize(
    ("adapter", "modules", "use"),
    [
        ("numpy", [], ALL_PAIRS),
        ("python", [], ALL_PAIRS),
        ("jax", ["jax"], ALL_PAIRS),
        ("faiss", ["faiss"], SEARCH),
        ("opencl", ["pyopencl", "pyclblast"], ALL_PAIRS),
    ],
    ids=["numpy", "python", "jax", "faiss", "opencl"],
)
@pytest.mark.thorough_variants("python", "jax", "opencl")
def test_a_built_in_recipe_runs(require, recipe_for, assert_runs, adapter, modules, use):
    require(*modules)
    recipe = recipe_for(adapter)
    if adapter == "opencl" and recipe is None and not os.environ.get("CI"):
        pytest.skip("no driver offers the CPU")
    assert "# def unit_rows(self" in recipe
    assert_runs(recipe + use)


@pytest.fixture
def folder(tmp_path):
    """A folder with the module that PLUGIN imports."""
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "beside.py").write_text("ONE = 1")
    return tmp_path / "plugins"


def test_the_recipe_of_a_file_runs_and_names_no_other_folder(recipe_for, assert_runs, folder):
    (folder / "my-plugin.py").write_text(PLUGIN)
    recipe = recipe_for("plugins/my-plugin.py", cwd=folder.parent)
    assert "cosines * self.factor" in recipe and str(folder.parent) not in recipe
    assert_runs(recipe + ALL_PAIRS)


def test_the_recipe_of_an_installed_plugin_runs(recipe_for, assert_runs, folder, python_path):
    (folder / "pack.py").write_text(PLUGIN)
    info = folder / "pack-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: pack\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[harness.frameworks]\nmine = pack:Mine\n")
    path = os.pathsep.join([python_path, str(folder)])
    assert_runs(recipe_for("mine", env={"PYTHONPATH": path}) + ALL_PAIRS, path)


def test_a_cosine_that_is_not_safe_is_not_given_as_a_recipe(recipe_for, plugin):
    assert recipe_for(plugin("unsafe", "any_scale = False")) is None


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("return -self.tf.losses.cosine(x, y)", "tf.losses.cosine"),
        ("'Its own.'; return lib.cosine(x, y)", "lib.cosine"),
        ("return x @ y", "x @ y"),
        ("return self.helper(x, y)", None),
        ("return (x * y).sum(axis=1)", None),
        ("z = x * y; return z.sum(axis=1)", None),
    ],
)
def test_a_function_is_named_only_if_the_method_just_calls_it(body, name):
    assert delegated_function(f"def method(self, x, y): {body}") == name
