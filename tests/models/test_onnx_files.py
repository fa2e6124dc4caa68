"""`compare model.onnx`, on small graphs that are written here."""

import numpy as np
import pytest

import harness
from frameworks import Settings
from harness.stats.gate import gate_pairs
from harness.wire.paths import without_home

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
classifier (int64[batch, length] ids, float[batch, length] mask) => (float[batch, 10] logits) {{
    [embed] vectors = Gather (table, ids)
    column = Unsqueeze (mask, last)
    masked = Mul (vectors, column)
    [pool] pooled = ReduceMean <axes = [1], keepdims = 0> (masked)
    [hidden] wide = MatMul (pooled, first)
    [activation] active = {activation} (wide)
    [head] logits = MatMul (active, second)
}}
"""
RNG = np.random.default_rng(0)
WEIGHTS = {
    "table": RNG.standard_normal((40, 32), np.float32),
    "first": RNG.standard_normal((32, 64), np.float32),
    "second": RNG.standard_normal((64, 10), np.float32),
    "last": np.array([-1]),
}
IDS, MASK = RNG.integers(0, 40, (150, 6)), RNG.integers(1, 3, (150, 6)) / 2


def write_model(path, activation="Relu", external=False):
    import onnx

    model = onnx.parser.parse_model(GRAPH.format(activation=activation))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in WEIGHTS.items())
    onnx.save(model, path, save_as_external_data=external, location=f"{path.name}.data")
    return path


def logits(path, batch):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    starts = range(0, len(IDS), batch)
    rows = [(start + np.arange(batch)) % len(IDS) for start in starts]
    feeds = [{"ids": IDS[each], "mask": MASK[each].astype(np.float32)} for each in rows]
    return np.concatenate([session.run(None, each)[0] for each in feeds])[: len(IDS)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, require):
    require("onnx", "onnxruntime")
    folder = tmp_path_factory.mktemp("my models")
    write_model(folder / "model.onnx", external=True)
    write_model(folder / "copy.onnx")
    write_model(folder / "wrong.onnx", activation="Tanh")
    np.save(folder / "ids.npy", IDS)
    np.savetxt(folder / "mask.csv", MASK, delimiter=",")
    return folder


@pytest.fixture(scope="module")
def on_data(folder, run_compare):
    return run_compare(
        *(f"{folder}/model.onnx:1,16", folder / "wrong.onnx", "--accept", "top1=1"),
        *("--data", folder / "ids.npy", "--data", folder / "mask.csv", "--save-outputs"),
        frameworks=(),
    )


@pytest.mark.parametrize("batch", [1, 16])
def test_int8_is_judged_on_every_example_and_timed_but_not_ranked(on_data, folder, batch):
    cell = on_data.cell(case=f"model:{batch}", implementation="model int8")
    quantised = logits(on_data.out / cell["serving"]["file"], batch)
    top1 = np.mean(quantised.argmax(1) == logits(folder / "model.onnx", batch).argmax(1))
    assert 0.5 < top1 < 1
    assert cell["agreement"]["measured"]["top1"] == pytest.approx(top1)
    assert (cell["status"], cell["rank"], cell["median_s"]) == ("unsupported", None, None)
    serving = cell["serving"]
    assert (serving["examples"], serving["dtypes"], serving["generated"]) == (150, ["int8"], False)
    assert serving["unranked_s"] > 0
    assert serving["weight_bytes"] == (on_data.out / serving["file"]).stat().st_size


def test_a_wrong_file_fails_at_its_first_wrong_layer(on_data):
    cell = on_data.cell(case="model:16", implementation="wrong")
    assert (on_data.status, cell["status"], cell["median_s"]) == (1, "mismatch", None)
    assert "at the layer activation (Relu), after agreeing as far as hidden" in cell["reason"]


def test_the_original_has_its_latency_memory_and_size(on_data, folder):
    cell = on_data.cell(case="model:1", implementation="model")
    assert cell["status"] == "ok"
    assert cell["latency"]["calls"] >= 100
    assert cell["latency"]["p50_s"] <= cell["latency"]["p99_s"]
    assert cell["process_bytes"] > 2e7
    sizes = [(folder / name).stat().st_size for name in ("model.onnx", "model.onnx.data")]
    assert cell["serving"]["weight_bytes"] == sum(sizes)


def test_nothing_is_written_beside_the_users_files(on_data, folder):
    assert len(list(folder.iterdir())) == 6


def test_with_no_data_the_inputs_are_generated_and_no_lossy_variant_joins(folder, run_compare):
    done = run_compare(f"{folder}/model.onnx:4x9", folder / "copy.onnx", frameworks=())
    assert done.status == 0
    assert [cell["id"].split("/t")[0] for cell in done.cells] == [
        "model:4x9/onnxruntime/cpu/float32/eager"
    ] * 2
    assert [cell["implementation"] for cell in done.cells] == ["model", "copy"]
    assert all(cell["serving"]["generated"] for cell in done.cells)
    assert "may not hold on real" in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.onnx", "there is no model file"),
        (
            "{0}/model.onnx --data {0}/ids.npy",
            "once for each of its inputs, in this order: ids, mask",
        ),
        ("{0}/model.onnx --data {0}/mask.csv --data {0}/ids.npy", "ids takes int64, which cannot"),
        ("{0}/model.onnx matmul", "takes no other workload"),
        ("--preset inference", "needs a model"),
    ],
)
def test_bad_input_names_its_cause(folder, run_compare, words, message):
    done = run_compare(*(word.format(folder) for word in words.split()), frameworks=())
    assert done.status == 2
    assert message in " ".join(done.stderr.split())


def test_a_file_without_its_weights_or_its_graph_is_refused(folder, run_compare, tmp_path):
    (tmp_path / "alone.onnx").write_bytes((folder / "model.onnx").read_bytes())
    (tmp_path / "text.onnx").write_text("version 1 of a pointer to a large file")
    for name, message in [("alone", "model.onnx.data, which is not"), ("text", "cannot be read")]:
        done = run_compare(tmp_path / f"{name}.onnx", frameworks=())
        assert (done.status, message in " ".join(done.stderr.split())) == (2, True), done.stderr


def write_small(path, signature, body):
    import onnx

    text = f'<ir_version: 8, opset_import: ["" : 17]> small {signature} {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def test_an_original_that_is_all_nan_on_generated_inputs_passes_nothing(run_compare, tmp_path):
    body = "logs = Log (x) y = ReduceSum (logs)"
    file = write_small(tmp_path / "log.onnx", "(float[32] x) => (float[1] y)", body)
    (cell,) = run_compare(file, frameworks=()).cells
    assert (cell["status"], cell["serving"]["batch"]) == ("unsupported", 1)
    assert "is all NaN" in cell["reason"] and "--data" in cell["reason"]


def test_no_input_is_truncated_no_file_is_overwritten_and_the_gate_crosses_dtypes(folder, tmp_path):
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    half = convert_float_to_float16(onnx.load(folder / "copy.onnx"), keep_io_types=True)
    onnx.save(half, tmp_path / "copy_int8.onnx")
    signature = "(int64[n, m] ids, uint8[n, m] mask) => (float[n, m] y)"
    bytes_only = write_small(tmp_path / "bytes.onnx", signature, "y = Cast <to = 1> (mask)")
    results = harness.compare(
        *(folder / "copy.onnx", tmp_path / "copy_int8.onnx", bytes_only),
        args=(IDS, MASK),
        accept=lambda got, expected: abs(got - expected).max() < 10,
        budget=0.02,
    )
    original, proposed, halved, truncating = results.cells
    assert "takes uint8, which cannot hold" in truncating.reason
    assert (halved.status, halved.dtype) == ("ok", "float16")
    assert "quantize_dynamic(graph, 'copy_int8_new.onnx'," in proposed.serving.making[-1]
    assert repr(without_home(str(folder / "copy.onnx"))) in "".join(original.serving.lines)
    assert gate_pairs(results.cells) == [(halved, original), (truncating, original)]


def adapter_with(settings):
    from frameworks.onnxruntime import OnnxRuntimeAdapter

    adapter = OnnxRuntimeAdapter()
    adapter.settings = settings
    adapter.setup(settings)
    return adapter


def test_the_adapter_keeps_to_its_threads_and_sends_no_telemetry(folder):
    adapter = adapter_with(Settings(threads=1))
    session = adapter.load_model(str(folder / "copy.onnx"), None, "eager").model
    assert session.get_session_options().intra_op_num_threads == 1
    assert adapter.environment(adapter.settings) == {"ORT_DISABLE_TELEMETRY": "1"}


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_session_for_a_gpu_never_lands_on_the_cpu(folder):
    adapter = adapter_with(Settings(device="gpu:0"))
    if adapter.has_cuda:
        pytest.skip("this needs a build whose CUDA provider cannot start")
    with pytest.raises(RuntimeError, match="would have run on the CPU"):
        adapter.load_model(str(folder / "copy.onnx"), None, "eager")
    adapter.has_cuda = True  # as a CUDA build claims, on a machine with no card
    assert adapter.devices() == ["cpu"]
