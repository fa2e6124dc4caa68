import numpy as np
import pytest

from harness.data.options import ReadOptions
from harness.data.read import from_array
from harness.model.results import Settings
from harness.planning.cases import named_cases, parse_case, workload_files
from harness.run.process import ask_once
from harness.wire.errors import InputError
from harness.workloads.from_file import FileWorkload

EYE = from_array(np.eye(4), "eye", ReadOptions())


def planned(*cases, data=(), **settings):
    names = [matrix.name for matrix in data]
    settings = Settings(cases=cases, data=names, **settings)
    files = {path: FileWorkload(path, ask_once) for path in workload_files(settings)}
    return [case.text for case in named_cases(settings, data, files)]


@pytest.mark.parametrize(
    ("text", "cases"),
    [
        ("matmul:256,64x4096x1024", ["matmul:256", "matmul:64x4096x1024"]),
        ("matmul:8X8×8,8:values=normal", ["matmul:8"]),
        ("matmul:8:values=uniform,batch=3", ["matmul:8:batch=3,values=uniform"]),
        ("cosine:values=uniform", [f"cosine:{s}:values=uniform" for s in ("128x128", "943x1682")]),
        ("cosine_topk:5x3", ["cosine_topk:5x3:k=5"]),
    ],
)
def test_a_case_has_one_spelling(text, cases):
    assert planned(text) == planned(*cases) == cases


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("matmull", "no workload 'matmull': choose from cosine"),
        ("absent.py:8", "there is no workload file absent.py"),
        ("matmul:0", "is not a shape"),
        ("matmul:8,", "is not a shape"),
        ("matmul:8x8", "N or MxKxN"),
        ("matmul:8:k=1", "has no parameter 'k'"),
        ("matmul:8:batch=-1", "whole number"),
        ("cosine_topk:5x3:k=6", "more than the 5 rows"),
    ],
)
def test_a_bad_case_names_its_fault(text, words):
    with pytest.raises(InputError, match=words):
        planned(text)


@pytest.mark.parametrize(
    "text", ["matmul:4", "matmul:batch=2", "matmul:values=uniform", "sparse_matmul:density=0.5"]
)
def test_data_leaves_no_room_for_a_shape_or_values(text):
    with pytest.raises(InputError, match="--data gives the shape and the values"):
        parse_case(text, [EYE, EYE])


@pytest.mark.parametrize(
    ("cases", "files", "words"),
    [
        (["matmul"], 1, "matmul takes --data twice"),
        (["cosine"], 2, "cosine takes --data once"),
        ([], 1, "--data goes with one CASE"),
    ],
)
def test_data_must_fill_one_case(cases, files, words):
    with pytest.raises(InputError, match=words):
        planned(*cases, data=[EYE] * files)


def test_presets():
    assert planned(preset="pitfalls") == planned("cosine", preset="pitfalls") == ["cosine:943x1682"]
    assert planned(preset="pitfalls", data=[EYE]) == ["cosine:4x4"]
    assert planned("gram", preset="scale")[:2] == ["gram:16", "gram:32"]
    assert "matmul:512x64x512:batch=12" in planned(preset="layers")
    with pytest.raises(InputError, match="takes no other workload"):
        planned("matmul", preset="pitfalls")
    with pytest.raises(InputError, match="chooses the shapes"):
        planned("matmul:8", preset="scale")


def test_a_file_cannot_share_a_name_with_another_workload(tmp_path):
    file = tmp_path / "matmul.py"
    file.write_text("inputs = lambda shape, rng: 1.0\nFUNCTIONS = {'numpy': abs}")
    with pytest.raises(InputError, match="two workloads are called matmul"):
        planned("matmul:8", f"{file}:16")
