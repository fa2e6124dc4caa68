"""Plain functions' arguments are a part of the set-up, and unrelated runs are not joined."""

import os
import subprocess
import sys

import numpy as np
import pytest

import harness
from harness.analysis.diff import cell_changes
from harness.analysis.history import history
from harness.views.difference import statements

X = np.random.default_rng(0).standard_normal(50)


def once(x, times):
    return np.sin(x)


def repeated(x, times):
    return [np.sin(x) for _ in range(times)][-1]


def run(*functions, args):
    return harness.compare(*functions, args=args, budget=0.02)


def said(old, new):
    return " ".join(each.text for each in statements(old, new, cell_changes(old, new), 0.05))


def joined(*runs):
    return [len(line) for line in history(runs, ["old", "new"]).lines.values()]


@pytest.fixture(scope="module")
def first():
    return run(once, repeated, args=(X, 1))


def test_the_same_arguments_are_the_same_set_up(first):
    again = run(once, repeated, args=(X.copy(), 1))
    assert "The same in both runs" in said(first, again) and joined(first, again) == [2, 2]


def test_another_argument_is_named_and_is_no_change_of_speed(first):
    other = run(once, repeated, args=(X, 8))
    assert "Changed: arguments" in said(first, other)
    assert [change.speed(0.05) for change in cell_changes(first, other)] == ["unsure"] * 2
    assert joined(first, other) == [1] * 4


def test_other_numbers_in_an_array_are_named_and_still_compared(first):
    other = run(once, repeated, args=(X + 1, 1))
    assert "Changed: arguments" in said(first, other) and joined(first, other) == [2, 2]


def test_other_numbers_in_a_long_list_are_still_compared():
    old, new = (run(sum, args=((X + shift).tolist(),)) for shift in (0, 1))
    assert "Changed: arguments" in said(old, new) and joined(old, new) == [2]


def test_a_graph_whose_sets_lead_back_to_themselves_is_an_ordinary_argument():
    class Node:
        pass

    first, second = Node(), Node()
    first.neighbours, second.neighbours = {second}, {first}
    assert run(lambda node: len(node.neighbours), args=(first,)).cells[0].status == "ok"


def test_unrelated_lambdas_and_lone_functions_form_no_history():
    sums = run(lambda x: x.sum(), lambda x: np.add.reduce(x), args=(X,))
    sines = run(lambda x: np.sin(x), lambda x: -np.sin(-x), args=(X,))
    assert joined(sums, sines) == [1] * 4 and "a lambda's code" in said(sums, sines)
    assert joined(run(np.sin, args=(X,)), run(np.cos, args=(X,))) == [1, 1]


def test_a_function_with_a_name_is_followed_through_an_edit():
    old, new = (run({"mine": each}, args=(X,)) for each in (lambda x: x + x, lambda x: 2 * x))
    assert joined(old, new) == [2]


def test_a_script_gives_its_arguments_the_same_hashes_every_time(require, python_path):
    require("torch")
    script = """
import dataclasses, pandas, torch
from harness.workloads.arguments import separate_arrays
from harness.workloads.reach import Reach

@dataclasses.dataclass
class Options:
    words: set

torch.manual_seed(0)
table = pandas.DataFrame({"word": ["a", "b"], "count": [1, 2]})
given = Options(set("abcdef")), torch.nn.Linear(2, 2), table
found, _, _ = separate_arrays(given, {}, ["numpy", "torch"])
print(found.form_hash, found.value_hash, Reach([lambda: given]).fingerprint.hash.hexdigest())
"""
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": python_path},
        )
        for seed in "12"
    }
    assert len(printed) == 1
