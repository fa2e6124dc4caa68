"""The five text classifiers."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.views import html
from harness.workloads.train import FOLDER, MODELS

FRAMEWORKS = ["torch", "tensorflow", "paddle", "jax"]
QUICK = {"devices": "cpu", "threads": 1, "budget": 0.01}
ROOT = Path(__file__).parents[2]


def first_steps(name, folder):
    """Of every model at its default size, as a worker takes them."""
    from frameworks import Settings
    from harness.wire.tasks import StepTask
    from harness.worker.adapters import find_adapter
    from harness.worker.steps import StepProgram

    adapter = find_adapter(name)()
    adapter.setup(Settings())
    for model in MODELS:
        file = importlib.import_module(f"harness.workloads.classifiers.{model}")
        arrays = file.inputs(file.SHAPES[0], np.random.default_rng(0), **file.KEYS)
        mode = "compiled" if name in ("jax", "tensorflow") else "eager"
        task = StepTask(name, file.__file__, mode=mode)
        hosts = [each.astype("f4") if each.dtype.kind == "f" else each for each in arrays]
        outputs = StepProgram(adapter, task).end_to_end(hosts, []).outputs
        np.savez(f"{folder}/{model}-{name}", **outputs)


@pytest.mark.parametrize(
    "names",
    [["torch", "paddle", "jax"], pytest.param(FRAMEWORKS, marks=pytest.mark.thorough)],
    ids=len,
)
def test_four_frameworks_agree_on_the_losses_and_the_weights(require, tmp_path, names):
    require(*names)
    for name in names:
        code = f"import sys; from {__name__} import first_steps; first_steps(*sys.argv[1:])"
        subprocess.check_call([sys.executable, "-c", code, name, tmp_path], cwd=ROOT)
    for model in MODELS:
        first, *others = (dict(np.load(tmp_path / f"{model}-{n}.npz")) for n in names)
        assert first["step 1"] > first["step 2"] > first["step 3"]
        for other in others:
            assert other.keys() == first.keys()
            for name, values in first.items():
                np.testing.assert_allclose(other[name], values, 1e-5, 1e-6, err_msg=model + name)


def slopes(model):
    """For each weight, along a random way: by the step's update, and by finite differences."""
    import torch

    from harness.worker.user_files import with_keys
    from harness.workloads.classifiers.steps import RATE

    file = importlib.import_module(f"harness.workloads.classifiers.{model}")
    rng = np.random.default_rng(0)
    arrays = with_keys(file.inputs, {"vocabulary": 40, "width": 8})((6, 9), rng)

    def first_step(place=0, by=0):
        moved = (each + by if n == place else each for n, each in enumerate(arrays))
        step, state = file.in_torch(*map(torch.tensor, moved), compile=lambda f: f)
        return float(step()), [each.detach().numpy() for each in state().values()]

    for place, updated in enumerate(first_step()[1], start=3):
        way = rng.standard_normal(updated.shape)
        up, down = (first_step(place, by * way)[0] for by in (1e-6, -1e-6))
        yield float(((arrays[place] - updated) * way).sum() / RATE), (up - down) / 2e-6


def test_the_gradients_are_those_of_finite_differences(require):
    """In PyTorch, with which the others agree."""
    require("torch")
    code = f"from {__name__} import *; print(json.dumps([[*slopes(m)] for m in MODELS]))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT)
    found = json.loads(printed)
    assert list(map(len, found)) == [2, 3, 5, 6, 9]
    for by_update, by_differences in (pair for pairs in found for pair in pairs):
        assert by_update == pytest.approx(by_differences, rel=1e-4)
        assert abs(by_update) > 1e-5


SLIPS = {
    "gates": ("lstm", "(*gates))\n    lstm.b", "(*(g.roll(64, -1) for g in gates)))\n    lstm.b"),
    "packing": ("lstm", "lengths.cpu()", "lengths.cpu() * 0 + words.shape[1]"),
    "mask": ("attention", "key_padding_mask=words == 0, ", ""),
    "windows": ("conv", ".relu() * mask", ".relu()"),
    "frozen": ("embedding", "[bag.weight, *linear.parameters()]", "[*linear.parameters()]"),
    "summed": ("embedding", "(*texts), labels)", "(*texts), labels, reduction='sum')"),
    "uncleared": ("embedding", "optimiser.zero_grad()", "pass"),
}


@pytest.mark.parametrize(
    "names", [["mask", "frozen"], pytest.param([*SLIPS], marks=pytest.mark.thorough)], ids=len
)
def test_planted_slips_are_caught(require, tmp_path, names):
    require("torch", "paddle")
    cases, slips = [], {name: SLIPS[name] for name in names}
    for slip, (model, right, wrong) in {**slips, "none": ("embedding", "RATE", "RATE")}.items():
        texts = [(FOLDER / f"{name}.py").read_text("utf-8") for name in (model, "steps")]
        assert right in "".join(texts)
        file, steps = (text.replace(right, wrong, 1) for text in texts)
        own = f"from harness.workloads.classifiers import texts\nimport {slip}_steps as steps\n"
        (tmp_path / f"{slip}_steps.py").write_text(steps, "utf-8")
        cases.append(tmp_path / f"{slip}.py")
        shared = "from harness.workloads.classifiers import steps, texts\n"
        # Without the training figures, the cells share their workers.
        cases[-1].write_text(file.replace(shared, own) + "del trains_on\n", "utf-8")
    cells = harness.compare(
        *(f"{case}:16x12:vocabulary=2000" for case in cases), frameworks="torch,paddle", **QUICK
    ).cells
    found = {cell.workload: cell.status for cell in cells if cell.contender == "torch"}
    assert found == dict.fromkeys(slips, "mismatch") | {"none": "ok"}


def test_train_reports_each_framework_at_its_best(require, tmp_path):
    require("paddle", "jax")
    cases = "train:6x9:vocabulary=40,model=bow", "train:6:model=embedding,width=64"
    options = {**QUICK, "budget": 0.2, "modes": "eager,compiled", "out": tmp_path}
    results = harness.compare(*cases, frameworks="paddle,jax", **options)
    assert [*results.by_case()] == [
        "train:6x9:model=bow,vocabulary=40",
        "train:6x64:model=embedding",
    ]
    assert {(cell.status, cell.workload, cell.texts) for cell in results.cells} == {
        ("ok", "train", 6)
    }
    assert all(1e8 < cell.process_bytes < 2e9 for cell in results.cells if sys.platform == "linux")
    assert all(cell.phases.import_alone for cell in results.cells)
    said = {(c.params["model"], c.contender) for c in results.cells if "sparse" in str(c.notes)}
    assert said == {("bow", "paddle"), ("bow", "jax"), ("embedding", "jax")}
    page = html.render([harness.load(tmp_path)])
    assert (
        "Which framework trains faster" in page and "texts/s" in page and "def jax_training" in page
    )
    assert str(ROOT) not in (tmp_path / "results.json").read_text("utf-8")


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("train:model=gru", "one of bow, embedding"),
        ("train:32", "needs a model"),
        ("train:model=bow,width=8", "has no width"),
        ("train:8x2:model=conv", "3 words or more"),
        ("train:model=attention,width=6", "multiple of its 4 heads"),
    ],
)
def test_a_bad_case_is_refused(case, said):
    with pytest.raises(harness.InputError, match=said):
        harness.compare(case, frameworks="numpy")


TRAINER = """
KEYS = {"views": 2}
inputs = lambda shape, rng: rng.random(shape)
SETUPS = {"numpy": lambda x: lambda: x.sum(0)}
"""


def test_any_file_of_setups_can_ask_for_the_training_figures(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(TRAINER + "trains_on = lambda shape, views: (views * shape[0], 'images')")
    results = harness.compare(f"{file}:5x3:views=3", frameworks="numpy", **QUICK)
    (cell,) = results.cells
    assert (cell.status, cell.texts, cell.trains_on) == ("ok", 15, "images")
    assert cell.process_bytes > 1e7 or sys.platform != "linux"
    assert "images/s" in str(results) and "texts" not in str(results)

    file.write_text(TRAINER)
    (cell,) = harness.compare(f"{file}:5x3", frameworks="numpy", **QUICK).cells
    assert (cell.status, cell.texts, cell.process_bytes) == ("ok", None, None)


@pytest.mark.parametrize("returned", ["5", "(0, 'images')", "(2.5, 'images')", "(5, '')"])
def test_a_bad_trains_on_is_refused(tmp_path, returned):
    (file := tmp_path / "mine.py").write_text(f"{TRAINER}trains_on = lambda shape: {returned}")
    with pytest.raises(harness.InputError, match="trains_on must return a count"):
        harness.compare(f"{file}:5x3", frameworks="numpy")


def test_a_trains_on_that_is_no_function_is_refused(tmp_path):
    (file := tmp_path / "mine.py").write_text(f"{TRAINER}trains_on = 32, 'images'")
    with pytest.raises(harness.InputError, match="its trains_on must be a function"):
        harness.compare(f"{file}:5x3", frameworks="numpy")


def test_a_copy_of_a_shipped_model_keeps_its_figures(require, tmp_path):
    require("torch")
    (copy := tmp_path / "mine.py").write_text((FOLDER / "bow.py").read_text("utf-8"), "utf-8")
    (cell,) = harness.compare(f"{copy}:6x9:vocabulary=40", frameworks="torch", **QUICK).cells
    assert (cell.status, cell.texts, cell.trains_on) == ("ok", 6, "texts")
