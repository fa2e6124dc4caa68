"""--preset scale on the stand-in: what the run finds is what was planted."""

import pytest

from harness.analysis.crossover import COUNTINGS, crossovers
from harness.model import storage
from harness.views.charts import breakeven


@pytest.fixture(scope="module")
def scale(machine, compare_on):
    # Past 1024 a call on the CPU is too slow, and 512 takes 85% of the card.
    return compare_on(machine(), "--preset", "scale", devices=None, budget=None)


def test_the_crossovers_and_the_capacity_are_the_planted_ones(scale):
    (found,) = crossovers(storage.load(scale.out))
    assert [found.where(counting) for counting in COUNTINGS] == [
        "from a size between 64 and 128",
        "from a size between 128 and 256",
        "at no size measured",
    ]
    assert scale.status == 0
    for text in (scale.stdout, (scale.out / "report.html").read_text("utf-8")):
        words = " ".join(text.split())
        assert "the GPU wins from a size between 64 and 128" in words
        assert "gpu:0 ran out of memory at 1024. The largest size that fitted was 512." in words


def test_each_cost_is_the_planted_one(scale):
    cell = scale.cell(case="matmul:512", device="gpu:0")
    kernel_s, copy_s = 2 * 512**3 / 1e11, 500e-6 + 4 * 512**2 / 1e9
    assert cell["median_s"] == pytest.approx(100e-6 + kernel_s + 300e-6, rel=0.01)
    assert cell["queued_call_s"] == pytest.approx(kernel_s, rel=0.02)
    assert cell["phases"]["download_s"] == pytest.approx(copy_s, rel=0.01)
    assert cell["phases"]["startup_s"] == pytest.approx(5, rel=0.01)
    assert cell["device_peak_bytes"] == 3 * 4 * 512**2


def test_a_small_call_in_a_queue_costs_only_its_launch(scale):
    on_cpu, on_gpu = (scale.cell(case="matmul:16", device=each) for each in ("cpu", "gpu:0"))
    assert (on_gpu["median_s"], on_gpu["queued_call_s"]) == pytest.approx((4e-4, 1e-4), rel=0.05)
    assert on_cpu["queued_call_s"] is None
    assert "Queued is a call" in (scale.out / "report.html").read_text("utf-8")


def test_a_size_far_past_the_card_is_not_tried(scale):
    cell = scale.cell(case="matmul:2048", device="gpu:0")
    assert cell["status"] == "out_of_memory" and "the card has 3.70 MB" in cell["reason"]


def test_the_chart_plots_the_measured_speed_ups(scale):
    results = storage.load(scale.out)
    ((chart,),) = breakeven.crossover(results, {"card": "black"}).sets.values()
    lines = {line["name"]: list(line["y"]) for line in chart["data"]}
    assert list(lines) == list(COUNTINGS)
    for counting, time in [("with copies", "end_to_end_s"), ("one-off script", "one_off_s")]:
        assert lines[counting] == pytest.approx(
            [
                scale.cell(case=f"matmul:{side}", device="cpu")["phases"][time]
                / scale.cell(case=f"matmul:{side}", device="gpu:0")["phases"][time]
                for side in (16, 32, 64, 128, 256, 512)
            ]
        )
    (found,) = crossovers(results)
    assert [pair.calls_to_repay_upload() for pair in found.pairs] == [None] * 3 + [5, 1, 1]


def test_the_test_for_tf32_does_not_absorb_the_start_up(machine, compare_on):
    (cell,) = compare_on(machine({"memory": 10**7}), "matmul:64", "--dtypes", "tf32").cells
    assert (cell["status"], cell["agreement"]["bits"]) == ("ok", 11)
    assert cell["phases"]["startup_s"] == pytest.approx(5, rel=0.01)


def test_clocks_are_recorded_and_throttling_is_warned_of(machine, compare_on):
    run = compare_on(machine({}, {"throttles": 0x24}, {"errors": ["ClockInfo"]}), "matmul:32")
    cool, hot, mute = (cell["clocks"] for cell in run.cells)
    assert (cool["sm_mhz"], cool["rated_sm_mhz"], cool["throttled"]) == (1400, 1410, 0)
    assert (hot["lowest_sm_mhz"], hot["throttled"], mute["sm_mhz"]) == (900, 1, None)
    warning = (
        "gpu:1 for the 32 × 32 product: the card was throttled in 100% of its turns, by its power"
    )
    said = " ".join(run.stdout.split())
    assert f"{warning} limit and heat" in said and said.count("was throttled") == 1
    assert "GPU clocks" in (run.out / "report.html").read_text("utf-8")
