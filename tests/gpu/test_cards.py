"""What the driver reports, and `check` on the stand-in."""

import pytest

MIG = {"mig": [{"uuid": f"MIG-{n}", "name": f"Slice {n}", "memory": n * 10**9} for n in (1, 2)]}
BIG = {"name": "Big Card", "memory": 8 * 10**9}


@pytest.mark.parametrize(
    "cards, visible, lines",
    [
        ([{}, BIG], None, ["gpu:0: Paper Card, 3.70 MB, driver 580", "gpu:1: Big Card, 8.00 GB"]),
        ([{}, BIG], "GPU-1", ["gpu:0: Big Card"]),
        ([MIG], "MIG-2", ["gpu:0: Slice 2, 2.00 GB"]),
        ([MIG], None, ["gpu:0: Slice 1, 1.00 GB"]),
        ([{"lost": True}, BIG], None, ["gpu:1: Big Card"]),
        ([{"errors": ["MemoryInfo"]}], None, ["gpu:0: Paper Card, memory unknown"]),
        ([{"errors": ["Name", "UUID", "ComputeMode", "MigMode"]}], None, ["gpu:0: NVIDIA GPU"]),
        ([{"used": 1}], None, ["gpu:0: Paper Card, 3.70 MB, driver 580.65.06; another process"]),
    ],
)
def test_doctor_lists_each_card_that_may_be_used(machine, run_harness, cards, visible, lines):
    env = machine(*cards, visible=visible).env
    said = run_harness("doctor", "--frameworks", "numpy", env=env).stdout
    found = [line for line in said.splitlines() if line.startswith("gpu:")]
    assert len(found) == len(lines) and all(map(str.startswith, found, lines)), said
    assert "No GPU" not in said


@pytest.mark.parametrize(
    "options, words",
    [
        ({"visible": "-1"}, "CUDA_VISIBLE_DEVICES=-1 hides every GPU: unset it"),
        ({"driver": None}, "the NVIDIA driver did not start (Driver/library version mismatch)"),
    ],
)
def test_doctor_says_why_there_is_none(machine, run_harness, options, words):
    assert (
        words in run_harness("doctor", "--frameworks", "numpy", env=machine(**options).env).stdout
    )


def test_a_cpu_build_beside_a_card_says_how_to_get_the_other(machine, run_harness, require):
    require("torch")
    env = machine(visible="GPU-0").env  # which hides any real card
    said = " ".join(run_harness("doctor", "--frameworks", "numpy,torch", env=env).stdout.split())
    assert "torch cannot use the GPU: " in said and "install" in said
    assert "numpy cannot" not in said


def test_a_mig_instance_is_run_on(machine, compare_on):
    run = compare_on(machine(MIG, visible="MIG-2"), "matmul:16")
    assert (run.cells[0]["status"], run.cells[0]["clocks"]["sm_mhz"]) == ("ok", 1400)
    assert run.results["contenders"][0]["devices"]["gpu:0"] == "Slice 2"


def test_the_stand_in_conforms(machine, run_harness):
    card = machine(BIG)
    options = "--devices", "gpu", "--dtypes", "float32,bfloat16"
    done = run_harness("check", card.adapter, *options, env=card.env)
    assert done.status == 0, done.stdout


def test_a_missing_wait_is_caught_though_the_download_outlasts_the_product(machine, compare_on):
    card = machine(BIG)
    hasty = card.variant("hasty", "def wait(self, result): pass")
    run = compare_on(card, "matmul:256,512", "gram:300", frameworks=[card.adapter, hasty])
    assert [cell["status"] for cell in run.cells] == ["ok", "invalid"] * 3


def test_check_catches_it_on_long_sums(machine, run_harness):
    card = machine(BIG)
    hasty = card.variant("hasty", "def wait(self, result): pass")
    done = run_harness("check", hasty, "--devices", "gpu", "--dtypes", "float32", env=card.env)
    assert done.status == 1 and "Invalid: matmul:128x32768x128" in done.stdout
