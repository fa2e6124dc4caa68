"""`harness.compare(model, ...)`, on small models of PyTorch, Keras and Paddle."""

import copy

import numpy as np
import pytest

import harness

QUICK = {"budget": 0.02, "devices": "cpu", "threads": 1}


def cell_of(results, **fields):
    (cell,) = [c for c in results.cells if all(getattr(c, k) == v for k, v in fields.items())]
    return cell


def least_cosine(got, truth):
    got, truth = np.asarray(got, np.float64), np.asarray(truth, np.float64)
    return (
        np.vecdot(got, truth) / np.linalg.norm(got, axis=-1) / np.linalg.norm(truth, axis=-1)
    ).min()


@pytest.fixture(scope="module")
def torch(require):
    require("torch", "onnx", "onnxruntime", "onnxscript")
    import torch

    torch.manual_seed(0)
    return torch


@pytest.fixture(scope="module")
def encoder(torch):
    class Encoder(torch.nn.Module):
        """It takes keywords, and returns a dict with an object that is no array."""

        def __init__(self):
            super().__init__()
            self.table = torch.nn.Embedding(50, 32)
            self.dropout = torch.nn.Dropout(0.5)
            self.head = torch.nn.Linear(32, 16)

        def forward(self, ids, mask, scale=1):
            assert not torch.is_grad_enabled()
            tokens = self.head(self.dropout(self.table(ids))) * scale
            return {"vector": (tokens * mask[..., None]).sum(1), "cache": range(3)}

    return Encoder()


@pytest.fixture(scope="module")
def tokens(torch):
    return {"mask": torch.randint(1, 3, (21, 7)), "ids": torch.randint(0, 50, (21, 7))}


@pytest.fixture(scope="module")
def served(encoder, tokens, tmp_path_factory):
    out = tmp_path_factory.mktemp("served")
    options = {"accept": "cosine=0.99999", "out": out, "save_outputs": True, **QUICK}
    return harness.compare(
        encoder, inputs=tokens, kwargs={"scale": 2}, shapes=[1, 8], **options
    ), out


def test_lossy_variants_join_and_only_the_accurate_are_ranked(served):
    results, _ = served
    statuses = {
        (cell.contender, cell.dtype, cell.implementation): cell.status
        for cell in results.by_case()["model:8"]
    }
    assert statuses == {
        ("torch", "float32", None): "ok",
        ("torch", "bfloat16", None): "unsupported",
        ("torch", "float16", None): "ok",
        ("onnxruntime", "float32", None): "ok",
        ("onnxruntime", "float32", "int8"): "unsupported",
    }
    assert results.exit_status == 0
    assert {cell.serving.examples for cell in results.cells} == {21}
    assert [cell.serving.dtypes for cell in results.by_case()["model:8"]] == [
        *(["float32"], ["bfloat16"], ["float16"], ["float32"], ["int8"])
    ]


def test_the_callers_model_is_not_changed(served, encoder, torch):
    assert encoder.training
    assert encoder.head.weight.dtype == torch.float32


def test_accuracy_is_that_of_a_direct_call_in_evaluation_mode(served, encoder, tokens, torch):
    model = copy.deepcopy(encoder).eval()
    with torch.no_grad():
        truth = model(**tokens, scale=2)["vector"]
        rows = [{name: array[[row]] for name, array in tokens.items()} for row in range(21)]
        half = torch.cat([model.bfloat16()(**row, scale=2)["vector"] for row in rows])
    cell = cell_of(served[0], case="model:1", dtype="bfloat16")
    assert cell.agreement.measured["cosine"] == pytest.approx(least_cosine(half.float(), truth))
    assert "its output cache is a range" in cell.notes[0]


def test_one_file_serves_every_batch_size_and_any_length_of_text(served, tokens):
    import onnxruntime

    results, out = served
    cells = [cell for cell in results.cells if cell.implementation == "int8"]
    assert len({(cell.serving.file, cell.serving.export_s) for cell in cells}) == 1
    session = onnxruntime.InferenceSession(out / cells[0].serving.file)
    (vectors,) = session.run(None, {name: array[:3, :5].numpy() for name, array in tokens.items()})
    assert vectors.shape == (3, 16)


@pytest.mark.parametrize("variant", [{"dtype": "float16"}, {"implementation": "int8"}])
def test_its_lines_give_the_output_that_was_checked(
    served, encoder, tokens, torch, run_lines, tmp_path, variant
):
    results, out = served
    cell = cell_of(results, case="model:8", **variant)
    batch = {name: array[:8] for name, array in tokens.items()}
    with torch.no_grad():
        output = run_lines(cell, tmp_path, model=copy.deepcopy(encoder), **batch)
    vector = output["vector"] if isinstance(output, dict) else output[0]
    np.testing.assert_allclose(vector, np.load(out / cell.output), rtol=1e-3, atol=1e-4)


def test_a_wrong_export_names_its_layer_and_a_failed_one_costs_only_its_cell(torch):
    class Slip(torch.nn.Module):
        def forward(self, x):
            kind = "tanh" if torch.compiler.is_exporting() else "none"
            return torch.nn.functional.gelu(x, approximate=kind)

    class Branching(torch.nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def forward(self, x):
            return self.inner(x) if x.sum() > -1e9 else x

    nn = torch.nn
    # The exporter folds the batch norm into the convolution, and the first layer works in place.
    layers = [nn.ReLU(inplace=True), nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Dropout(), Slip()]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(128, 5))
    model[2].running_mean += 0.5
    frozen = copy.deepcopy(model).eval()
    results = harness.compare(
        {"net": model, "branching": Branching(model), "plain": lambda x: frozen(x)},
        inputs=lambda shape, rng: torch.from_numpy(rng.standard_normal((*shape, 3, 6, 6), "f4")),
        shapes=[16],
        **QUICK,
    )
    assert [cell.status for cell in results.cells if cell.contender == "torch"] == ["ok"] * 3
    wrong = cell_of(results, contender="onnxruntime", implementation="net")
    assert wrong.status == "mismatch"
    assert "3 (Dropout) or 4 (Slip), after agreeing as far as 2 (BatchNorm2d)" in wrong.reason
    failed = cell_of(results, contender="onnxruntime", implementation="branching")
    assert failed.status == "unsupported"
    assert "could not be exported" in failed.reason
    assert "data-dependent" in failed.reason


@pytest.mark.thorough
def test_a_shipped_file_is_held_to_the_model_by_the_users_function(served, encoder, tokens):
    results, out = served
    shipped = out / cell_of(results, case="model:1", implementation="int8").serving.file
    results = harness.compare(
        {"eager": encoder, "shipped": shipped},
        kwargs={**tokens, "scale": 2},
        accept=lambda got, expected: np.allclose(got["vector"], expected["vector"], atol=1e-3),
        frameworks="torch",
        dtypes="float32",
        **QUICK,
    )
    assert cell_of(results, contender="torch").status == "ok"
    assert cell_of(results, implementation="shipped").status == "mismatch"


@pytest.mark.thorough
def test_the_preset_compiles_and_a_model_that_cannot_be_pickled_still_runs(torch):
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout())
    results = harness.compare(model, args=torch.randn(4, 8), preset="inference", **QUICK)
    assert [(cell.contender, cell.mode, cell.status) for cell in results.cells] == [
        ("torch", "eager", "ok"),
        ("torch", "compiled", "ok"),
        ("onnxruntime", "eager", "ok"),
    ]
    scripted = torch.jit.script(model)
    (cell,) = harness.compare(scripted, args=torch.randn(4, 8), frameworks="torch", **QUICK).cells
    assert (cell.status, cell.in_caller, scripted.training) == ("ok", True, True)


def keras_model():
    import keras

    class Doubling(keras.layers.Layer):  # never registered
        def call(self, x):
            return 2 * x

    tokens, extra = keras.Input((5,), dtype="int32"), keras.Input((3,))
    pooled = keras.layers.Flatten()(keras.layers.Embedding(20, 8)(tokens))
    joined = keras.layers.Dropout(0.5)(keras.layers.Concatenate()([pooled, Doubling()(extra)]))
    return keras.Model([tokens, extra], keras.layers.Dense(6)(joined))


def test_a_keras_model_is_cast_and_exported(require, run_lines, tmp_path):
    require("tensorflow", "tf2onnx", "onnxruntime")
    model, rng = keras_model(), np.random.default_rng(0)
    tokens, extra = rng.integers(0, 20, (6, 5), "i4"), rng.standard_normal((6, 3), "f4")
    options = {"out": tmp_path / "out", "save_outputs": True, **QUICK}
    results = harness.compare(model, args=([tokens, extra],), dtypes="float32,float16", **options)
    assert [(cell.contender, cell.status) for cell in results.cells] == [
        *[("tensorflow", "ok")] * 2,
        *[("onnxruntime", "ok")] * 2,
    ]
    assert not any(cell.in_caller for cell in results.cells)
    assert results.cells[1].serving.dtypes == ["float16"]
    truth = model([tokens, extra]).numpy()
    for cell in results.cells:
        np.testing.assert_allclose(np.load(options["out"] / cell.output), truth, atol=5e-3)
    (output,) = run_lines(results.cells[2], tmp_path, model=model, x0=tokens, x1=extra)
    np.testing.assert_allclose(output, truth, atol=1e-5)


def test_a_paddle_layer_is_served_and_exported(require, run_lines, tmp_path):
    require("paddle", "onnxruntime")
    pytest.importorskip("paddle2onnx", reason="it has wheels for few systems")
    import paddle

    layer = paddle.nn.Sequential(paddle.nn.Linear(4, 8), paddle.nn.Dropout(), paddle.nn.ReLU())
    x = paddle.randn([6, 4])
    options = {"out": tmp_path / "out", "save_outputs": True, **QUICK}
    results = harness.compare(layer, args=(x,), **options)
    assert [(cell.contender, cell.status) for cell in results.cells] == [
        ("paddle", "ok"),
        ("onnxruntime", "ok"),
    ]
    assert layer.training
    (output,) = run_lines(results.cells[1], tmp_path, model=layer, x0=x)
    for cell in results.cells:
        np.testing.assert_allclose(np.load(options["out"] / cell.output), output, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "a model needs examples"),
        ({"inputs": lambda n: np.ones(n)}, "needs shapes="),
        ({"args": np.ones((4, 2)), "shapes": [(2, 2)]}, "is a batch size"),
        ({"args": np.ones((0, 2)), "shapes": [1]}, "there are no examples"),
        ({"args": ("a text",)}, "must hold dense arrays"),
        ({"args": np.ones(2), "preset": "training"}, "is not for models"),
    ],
)
def test_bad_examples_name_their_cause(encoder, options, message):
    with pytest.raises(harness.InputError, match=message):
        harness.compare(encoder, **options)
