"""Recipes are run as a reader would run them: alone, with nothing defined."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from frameworks import Settings
from frameworks.numpy import NumpyAdapter
from harness.commands.audit.sources import called_by
from harness.wire.errors import Failure
from harness.wire.messages import WriteRecipe
from harness.worker.adapters import find
from harness.worker.recipes import recipe

HALF = 0.5


def written(adapter, *methods):
    return recipe(SimpleNamespace(adapter=adapter), WriteRecipe(list(methods)))


def pasted(text):
    assert not re.search(r"\b(self|frameworks|harness)\b", text)
    exec(text, names := {"__name__": __name__})
    return SimpleNamespace(**names)


@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
@pytest.mark.parametrize("width", [2, 5])
def test_every_path_of_numpys_recipe_runs(scale, width):
    rows = np.zeros((2, width), "f4")
    rows[:, :2] = np.array([[3, 4], [4, 3]]) * scale
    assert pasted(written(NumpyAdapter(), "cosine")).cosine(rows)[0, 1] == pytest.approx(0.96)


def test_a_class_of_the_adapters_comes_along():
    script = pasted(written(find("python")(), "cosine"))
    assert script.cosine(script.Table([[3, 4], [4, 3]], 2, "d")).rows[0][1] == pytest.approx(0.96)


class Tangled(NumpyAdapter):
    def __init__(self):
        self.xp, self.settings, self.queue = np, Settings(threads=3), object()
        self.borrowed = NumpyAdapter().norms

    def cosine(self, x: "Unknown") -> "Unknown":  # noqa: F821
        xp = self.xp
        borrowed = self.borrowed(x)
        return xp.sum(borrowed) * self.settings.threads * HALF

    def gram(self, a):
        return self.queue, a

    def matmul(self, a, b):
        return super().matmul(a, b)


def test_aliases_settings_and_shadowed_names_keep_their_meaning():
    assert pasted(written(Tangled(), "cosine")).cosine(np.array([[3.0, 4]])) == 7.5


@pytest.mark.parametrize("method", ["gram", "matmul"])
def test_code_that_needs_its_adapter_is_not_passed_off_as_a_script(method):
    with pytest.raises(Failure, match="cannot stand alone"):
        written(Tangled(), method)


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
    assert called_by(f"def method(self, x, y): {body}") == name
