"""The hardware tests: pytest -m gpu.

HARNESS_GPU_FRAMEWORKS names the contenders as --frameworks does, if not every one that has a GPU.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.model.results import Settings
from harness.planning.contenders import parse_contender
from harness.planning.experiment import Experiment
from harness.run import gpus
from harness.run.discovery import discover
from harness.wire.errors import InputError

pytestmark = pytest.mark.gpu

NAMED = os.environ.get("HARNESS_GPU_FRAMEWORKS")
CONTENDERS = (NAMED or "torch,tensorflow,paddle,jax,cupy,opencl").split(",")
INTERPRETERS = {}
SIDE = 8192

# Each defines a, b, Event and elapsed_ms, without any of the harness. TensorFlow and JAX have no
# public events.
EVENTS = {
    "torch": """
import torch
a, b = torch.randn(2, side, side, device="cuda")
Event, elapsed_ms = lambda: torch.cuda.Event(enable_timing=True), torch.cuda.Event.elapsed_time
""",
    "paddle": """
import paddle
paddle.set_device("gpu:0")
a, b = paddle.randn([side, side]), paddle.randn([side, side])
Event = lambda: paddle.device.Event(enable_timing=True)
elapsed_ms = paddle.device.Event.elapsed_time
""",
    "cupy": """
import cupy
a, b = cupy.random.randn(2, side, side, dtype="float32")
Event, elapsed_ms = cupy.cuda.Event, cupy.cuda.get_elapsed_time
""",
}
STOPWATCH = """
import statistics, time
times = []
for _ in range(21):
    time.sleep(0.05)  # a run's rounds leave pauses too, and a card at full load slows its clock
    start, end = Event(), Event()
    start.record()
    c = a @ b
    end.record()
    end.synchronize()
    times.append(elapsed_ms(start, end) / 1e3)
print(statistics.median(times))
"""
# It uses the last card. Its many operations make --explain race the compiled modes.
PLAIN_FUNCTIONS = """
import harness, torch
def chain(x, lengths):
    assert x.is_cuda and lengths.is_cpu
    return ((x.sin() * 2 + 1).cos() * 3 - x).tanh().abs()
last = torch.cuda.device_count() - 1
arguments = torch.randn(256, 256, device=f"cuda:{last}"), torch.tensor([3, 2])
results = harness.compare(chain, args=arguments, explain=True)
(cell,) = results.cells
assert (cell.device, cell.status) == (f"gpu:{last}", "ok"), cell.reason
trials = [trial for explanation in results.explanations for trial in explanation.trials]
assert all(trial.status == "ok" for trial in trials), trials
"""


@pytest.fixture(scope="module", params=CONTENDERS)
def contender(request):
    """One that has a GPU. One that was named must have."""
    stop = pytest.fail if NAMED else pytest.skip
    if sys.platform != "darwin" and (why := gpus.why_no_gpu()):  # Apple's GPU has no driver to ask
        stop(why)
    try:
        with discover(Experiment(Settings(frameworks=[request.param], threads=[1]))) as run:
            (contender,) = run.contenders
    except InputError as error:
        stop(str(error))
    assert not contender.failure, contender.failure.reason
    if not contender.gpus:
        stop(f"{request.param} has no GPU: {contender.why_no_gpu}")
    INTERPRETERS[request.param] = contender.spec.interpreter or sys.executable
    return request.param


@pytest.fixture
def cuda(contender):
    """The adapter's name, if it drives an NVIDIA card through CUDA."""
    adapter = parse_contender(contender).adapter
    if adapter == "opencl" or not gpus.nvidia().cards:
        pytest.skip("it needs CUDA")
    return adapter


@pytest.fixture
def on_gpu(contender, run_compare):
    def run(*arguments, frameworks=(contender,), **options):
        return run_compare(*arguments, frameworks=frameworks, devices="gpu:0", **options).cells

    return run


@pytest.fixture
def planted(contender, tmp_path):
    """planted(body): the contender, with these methods in place of its adapter's."""
    spec = parse_contender(contender)

    def write(body):
        path = tmp_path / "planted.py"
        path.write_text(
            "from harness.worker.adapters import find\n"
            f"class Planted(find({spec.location!r})):\n    name = 'planted'\n    {body}\n"
        )
        return [f"{path}@{spec.python}" if spec.python else path]

    return write


def test_it_conforms(contender, run_harness):
    done = run_harness("check", contender, "--devices", "gpu:0")
    assert done.status == 0, done.stdout


def test_compiled_modes_run(on_gpu):
    cells = on_gpu("matmul:512", "cosine:512x64", "--modes", "eager,compiled")
    for cell in cells:
        assert cell["status"] == "ok" or "no compiled mode" in cell["reason"], cell["reason"]


def test_plain_functions_run_on_the_callers_card_and_keep_a_cpu_tensor(cuda, contender, tmp_path):
    if cuda != "torch":
        pytest.skip("the script is PyTorch's")
    (tmp_path / "script.py").write_text(PLAIN_FUNCTIONS)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run(
        [INTERPRETERS[contender], "script.py"], cwd=tmp_path, env=environment, check=True
    )


def test_operands_and_result_take_memory_on_the_card(cuda, on_gpu):
    (cell,) = on_gpu("matmul:4096")
    assert (cell["status"], cell["device"]) == ("ok", "gpu:0"), cell["reason"]
    assert cell["device_peak_bytes"] >= 3 * 4 * 4096**2


def test_a_missing_wait_is_caught(on_gpu, planted):
    """So the adapter's own wait, which passes, is doing something."""
    (cell,) = on_gpu("matmul:512x131072x512", frameworks=planted("def wait(self, result): pass"))
    assert cell["status"] == "invalid"
    assert "wait()" in cell["reason"]


def test_float32_is_strict_whatever_the_environment_says(on_gpu):
    lax = {"NVIDIA_TF32_OVERRIDE": "1", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1", "CUPY_TF32": "1"}
    (cell,) = on_gpu("matmul:2048", env=lax)
    assert (cell["status"], cell["agreement"]["bits"]) == ("ok", 24), cell["reason"]


def test_tf32_is_used_on_a_card_that_has_it(cuda, on_gpu):
    if (gpus.nvidia().cards[0].record.capability or 0) < 8:
        pytest.skip("TF32 needs compute capability 8.0")
    (cell,) = on_gpu("matmul:2048", "--dtypes", "tf32")
    assert (cell["status"], cell["agreement"]["bits"]) == ("ok", 11), cell["reason"]


def test_a_small_card_runs_out_of_memory_and_the_run_goes_on(cuda, on_gpu):
    # The second result alone is 576 MB.
    cells = on_gpu("matmul:256,12000x16x12000,128", "--gpu-memory", "512MB")
    assert [cell["status"] for cell in cells] == ["ok", "out_of_memory", "ok"], cells


def test_half_types_are_right_on_sums_that_are_split(on_gpu):
    for cell in on_gpu("matmul:64x65536x64", "cosine:64x16384", "--dtypes", "float16,bfloat16"):
        assert cell["status"] in ("ok", "unsupported"), cell["reason"]


def test_clocks_and_the_queued_time_are_recorded(cuda, on_gpu):
    (cell,) = on_gpu("matmul:64")
    assert cell["clocks"]["sm_mhz"] > 100 and cell["queued_call_s"] > 0


@pytest.mark.timed
def test_a_large_product_takes_what_cuda_events_say(cuda, contender, on_gpu):
    if cuda not in EVENTS:
        pytest.skip(f"{cuda} has no public CUDA events")
    python = INTERPRETERS[contender]
    script = f"side = {SIDE}\n{EVENTS[cuda]}{STOPWATCH}"
    environment = os.environ | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} | gpus.mask("gpu:0")
    printed = subprocess.check_output([python, "-c", script], env=environment, text=True)
    (cell,) = on_gpu(f"matmul:{SIDE}", budget=2)
    assert cell["median_s"] == pytest.approx(float(printed.split()[-1]), rel=0.03)
