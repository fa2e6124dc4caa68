"""A case whose own need is under 90% of the card runs, whoever else has used it."""

import pytest

from frameworks._recipe import query_blocks
from frameworks.cupy import PARTITIONED_SCORES
from harness.model.key import CellKey
from harness.planning.cases import parse_case
from harness.run.limits import space_needed


def three(machine):
    return [f"{label}={machine.adapter}" for label in "abc"]


def statuses(run):
    return [cell["status"] for cell in run.cells]


def shared_rounds(first, second):
    return bool(set(first["rounds"]) & set(second["rounds"]))


def test_what_earlier_frameworks_keep_costs_later_ones_nothing(machine, compare_on):
    """The needs are 11%, 24%, 43% and 89% of the card."""
    card = machine()
    run = compare_on(card, "matmul:184,272,364,524", frameworks=three(card))
    assert statuses(run) == ["ok"] * 12
    assert card.events() == []  # by planning, and not by trying again
    assert shared_rounds(*run.cells[3:5]) and not shared_rounds(*run.cells[9:11])
    assert "they did not fit in memory together" in run.stdout


def test_cells_that_take_turns_on_the_card_meet_through_a_baseline(machine, compare_on):
    card = machine()
    run = compare_on(card, "matmul:500", frameworks=three(card)[:2], devices=None, budget=1)
    assert [(c["versus"] or {}).get("verdict") for c in run.cells[1::2]] == ["faster"] * 2
    assert run.cells[1]["rank"] == run.cells[3]["rank"] == 1


def test_a_need_that_no_plan_knows_is_met_by_trying_again_alone(machine, compare_on):
    card = machine()
    greedy = card.variant("greedy", "scratch = 8")
    run = compare_on(card, "matmul:256", frameworks=[*three(card)[:2], greedy])
    assert statuses(run) == ["ok"] * 3 and card.events() == ["ran out"]


def test_without_the_drivers_figures_every_cell_still_runs(machine, compare_on):
    card = machine({"errors": ["MemoryInfo"]})
    run = compare_on(card, "matmul:500,1024,480", frameworks=three(card)[:2])
    assert statuses(run) == ["ok", "ok", "out_of_memory", "out_of_memory", "ok", "ok"]


def test_what_another_program_holds_is_planned_around(machine, compare_on):
    card = machine({"used": 2_000_000})
    run = compare_on(card, "matmul:300,400", frameworks=three(card)[:2])
    assert statuses(run) == ["ok"] * 2 + ["out_of_memory"] * 2
    assert "another process is using gpu:0" in run.stdout


@pytest.mark.parametrize("case", ["matmul:274", "gram:335", "cosine:274x274"])
def test_a_limit_is_met_by_the_workloads_need_and_not_the_harnesss(machine, compare_on, case):
    options = "--gpu-memory", "1MB", "--dtypes", "float32,float64,float16"
    run = compare_on(machine(), case, *options)
    assert (run.status, statuses(run)) == (0, ["ok", "out_of_memory", "ok"])


def test_a_card_that_takes_one_process_runs_each_in_turn(machine, compare_on, run_harness):
    card = machine({"exclusive": True})
    assert statuses(compare_on(card, "matmul:16,32", frameworks=three(card))) == ["ok"] * 6
    said = run_harness("doctor", "--frameworks", card.adapter, env=card.env).stdout
    assert "it takes one process at a time" in said


def test_a_pool_that_grows_in_regions_gets_the_card_whole_when_it_must(machine, compare_on):
    card = machine({"memory": 4_200_000})
    pool = "self.pool = self.pool and Regions(visible_cards()[0], None, settings.alone)"
    doubling = card.variant(
        "doubling", f"def setup(self, settings): super().setup(settings); {pool}"
    )
    run = compare_on(card, "matmul:513,64", frameworks=[doubling, card.adapter])
    assert statuses(run) == ["ok"] * 4


def test_running_out_at_one_shape_says_nothing_of_another(machine, compare_on):
    card = machine()
    greedy = card.variant("greedy", "scratch = 8")
    run = compare_on(card, "matmul:400x4x400,16x20000x16", frameworks=[greedy])
    assert statuses(run) == ["out_of_memory", "ok"]


@pytest.mark.thorough
def test_what_spills_into_host_memory_gets_no_time(machine, compare_on):
    """The first product's cells overfill the card together, and the second's each do alone."""
    card = machine({"spills": True})
    greedy = card.variant("greedy", "scratch = 8")
    run = compare_on(card, "matmul:256,320", frameworks=[f"a={greedy}", f"b={greedy}"])
    assert statuses(run) == ["ok", "ok", "out_of_memory", "out_of_memory"]
    assert not shared_rounds(*run.cells[:2]) and "host memory" in run.cells[2]["reason"]


def test_a_search_is_planned_for_the_blocks_that_a_gpu_takes():
    (case,) = parse_case("cosine_topk:20000x384")
    largest = max(block.stop - block.start for block in query_blocks(20000, 20000, on_gpu=True))
    needed = 4 * largest * 20000 + 48 * PARTITIONED_SCORES
    planned = space_needed(case, CellKey(case.text, "cupy", "gpu:0", "float32", "eager", 1, None))
    assert needed < planned.device < 3 * needed
