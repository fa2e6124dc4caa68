import pytest

from harness.analysis.crossover import DevicePair, capacities, crossovers
from tests.views.constructed import cell, phases, run

RESIDENT = "data already there"


def gpu(time_s, size=256, device="gpu:0", **fields):
    return cell("a", time_s, size, device=device, **fields)


def series(speeds):
    """A GPU that is faster (+), slower (-), level (=) or lost in noise (?) at 16, 32, 64..."""
    kinds = {"+": (0.5, 0), "-": (2, 0), "=": (1, 0), "?": (0.95, 0.8)}
    cells = []
    for step, speed in enumerate(speeds):
        time_s, noise = kinds[speed]
        cells += [cell("a", 1, 16 << step), gpu(time_s, 16 << step, noise=noise)]
    (found,) = crossovers(run(cells[::-1]))
    return found


@pytest.mark.parametrize(
    ("speeds", "where"),
    [
        ("--++", "from a size between 32 and 64"),
        ("-=+", "from a size between 32 and 64"),
        ("-?+?", "from a size between 16 and 64"),
        ("+-+", "from a size between 32 and 64"),
        ("++", "from 16 (the smallest measured)"),
        ("?+", "from 32 (unsure below)"),
        ("--", "at no size measured"),
        ("-?", "at no size measured (unsure at 32)"),
        ("??", "at no size for certain (every one was unsure)"),
        ("-+-", "only at 32"),
    ],
)
def test_the_bracket_ends_only_at_sure_verdicts(speeds, where):
    assert series(speeds).where(RESIDENT) == where


@pytest.mark.parametrize(
    ("on_gpu", "on_cpu", "verdict"),
    [
        ([1, 1.1, 1.2], [1.6, 1.7, 1.8], "faster"),
        ([1.6, 1.7, 1.8], [1, 1.1, 1.2], "slower"),
        ([1, 1, 1], [1.2, 1.2, 1.2], "unsure"),
        ([1, 1, 5], [3, 3, 3], "unsure"),
        ([1], [1.6], "unsure"),
        ([1], [2.5], "faster"),
    ],
)
def test_with_copies_the_samples_must_lie_well_apart(on_gpu, on_cpu, verdict):
    pair = DevicePair(gpu(0.1, phases=phases(on_gpu)), cell("a", 1, phases=phases(on_cpu)))
    assert pair.verdict("with copies") == verdict


@pytest.mark.parametrize(("cpu_s", "verdict"), [(1, "slower"), (5.5, "unsure"), (7, "faster")])
def test_one_measurement_must_differ_twofold(cpu_s, verdict):
    pair = DevicePair(gpu(0.1, phases=phases([1], 3)), cell("a", 1, phases=phases([1], cpu_s)))
    assert pair.verdict("one-off script") == verdict


def test_a_starved_cpu_hands_the_gpu_no_win():
    starved = cell("a", 9, phases=phases([9] * 3, 90), core_wait=1)
    pair = DevicePair(gpu(1, phases=phases([1] * 3)), starved)
    assert {pair.verdict(how) for how in (RESIDENT, "with copies", "one-off script")} == {"unsure"}


def test_calls_that_repay_an_upload():
    fast = gpu(1, noise=0, phases=phases([1], upload_s=7))
    assert DevicePair(fast, cell("a", 3, noise=0)).calls_to_repay_upload() == 4
    assert DevicePair(fast, cell("a", 1.01, noise=0)).calls_to_repay_upload() is None


def test_each_gpu_and_dtype_meets_the_best_cpu_cell_of_its_own_framework():
    cells = [cell("a", 8, threads=1), cell("a", 3), cell("b", 0.1), gpu(5), gpu(1, device="gpu:1")]
    found = crossovers(run([*cells, gpu(0.1, dtype="float16")]))
    assert [(c.pairs[0].gpu.device, c.pairs[0].verdict(RESIDENT)) for c in found] == [
        ("gpu:0", "slower"),
        ("gpu:1", "faster"),
    ]


def test_the_largest_size_that_fitted():
    full = [gpu(None, size, status="out_of_memory") for size in (9000, 8000)]
    (found,) = capacities(run([*full, gpu(1, 4000), gpu(1, 2000), cell("a", 1, 8000)]))
    assert (found.largest_fitted.case, found.too_big.case) == ("matmul:4000", "matmul:8000")
