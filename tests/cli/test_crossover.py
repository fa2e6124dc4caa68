"""From a real run to the crossover's words and chart, with a stand-in that claims a GPU."""

import re

import pytest

from harness.analysis.crossover import COUNTINGS, crossovers
from harness.model import storage
from harness.views.charts import breakeven

# The slower device sleeps: a gap of thousands of times, which no busy machine closes.
CARD = """
limits_gpu_memory = True

def devices(self):
    return ["cpu"] if os.environ["CUDA_VISIBLE_DEVICES"] == "-1" else ["cpu", "gpu:0"]

def device_of(self, result):
    return self.settings.device

def matmul(self, a, b):
    if self.settings.on_gpu and 3 * a.nbytes > self.settings.gpu_memory:
        raise MemoryError
    if len(a) == (8 if self.settings.on_gpu else 16):
        time.sleep(0.05)
    return a @ b
"""


@pytest.fixture(scope="module")
def measured(run_compare, plugin):
    arguments = "matmul:8,16,32", "--gpu-memory", "10kB", "--threads", 1
    options = {"devices": None, "budget": 2, "env": {"CUDA_VISIBLE_DEVICES": "0"}}
    return run_compare(*arguments, frameworks=[plugin("card", CARD)], **options)


@pytest.fixture(scope="module")
def calm(measured, tmp_path_factory):
    """The same results without the core-wait meter, which makes a busy machine's all unsure."""
    text = (measured.out / "results.json").read_text(encoding="utf-8")
    path = tmp_path_factory.mktemp("calm") / "results.json"
    path.write_text(re.sub(r'("core_wait": ?)[^,\s}]+', r"\g<1>0", text), encoding="utf-8")
    return path


def test_the_run_names_the_crossover_and_the_largest_size_that_fitted(measured):
    assert measured.status == 0
    assert "Where the GPU pays, matmul: For card gpu:0: " in measured.stdout
    assert "card gpu:0 ran out at 32; the largest size that fitted was 16." in measured.stdout


def test_the_bracket_lies_between_the_sizes_where_the_lead_changes(calm, run_harness):
    report = run_harness("report", calm, "--format", "markdown")
    assert "from a size between 8 and 16" in report.stdout
    (found,) = crossovers(storage.load(calm))
    assert found.where("data already there") == "from a size between 8 and 16"
    assert [pair.calls_to_repay_upload() for pair in found.pairs] == [None, 1]


def test_the_chart_plots_the_measured_speed_ups(measured):
    results = storage.load(measured.out / "results.json")
    ((chart,),) = breakeven.crossover(results, {"card": "black"}).sets.values()
    lines = {line["name"]: list(line["y"]) for line in chart["data"]}
    assert list(lines) == list(COUNTINGS)
    for counting, time in [("with copies", "end_to_end_s"), ("one-off script", "one_off_s")]:
        assert lines[counting] == pytest.approx(
            [
                measured.cell(case=case, device="cpu")["phases"][time]
                / measured.cell(case=case, device="gpu:0")["phases"][time]
                for case in ("matmul:8", "matmul:16")
            ]
        )
    small, large = lines["data already there"]
    assert small < 1 < large
    page = (measured.out / "report.html").read_text(encoding="utf-8")
    assert "Where the GPU pays" in page and "speed-up over the CPU" in page
