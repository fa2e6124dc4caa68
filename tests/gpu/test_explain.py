"""--explain and the sampler on the stand-in."""

import pytest

# The card is slow on subnormal numbers, as no real one is, so that there is a remedy to race. It
# also notes if it is ever forked.
PICKY = """def setup(self, settings):
        super().setup(settings)
        if self.pool:
            os.register_at_fork(before=lambda: ledger.note("forked"))
    def product(self, a, b):
        self.done_at += 0.01 * bool(np.any((a != 0) & (abs(a) < 1e-38)))
        return super().product(a, b)"""
WORKLOAD = """
import numpy as np
SHAPES = [(200,)]
def inputs(shape, rng):
    a = rng.random((200, 200), "f4") + 1
    a[::2, ::2] = 1e-40
    return a, rng.random((200, 200), "f4")
def product(a, b):
    import gc, card
    adapter = vars(card).get("ADAPTER")
    if not adapter:
        (card.ADAPTER,) = (adapter,) = [x for x in gc.get_objects() if isinstance(x, card.StandIn)]
    return adapter.matmul(a, b)
FUNCTIONS = {"picky": product}
"""


@pytest.fixture
def explain(machine, compare_on, tmp_path):
    def run(**traits):
        card = machine({"memory": 10**8} | traits)
        (tmp_path / "work.py").write_text(WORKLOAD)
        done = compare_on(
            card, tmp_path / "work.py", "--explain", frameworks=[card.variant("picky", PICKY)]
        )
        assert [cell["status"] for cell in done.cells] == ["ok"], done.stdout
        assert "forked" not in card.events()
        (explanation,) = done.results["explanations"]
        return explanation

    return run


def test_a_remedy_is_raced_against_a_cell_on_a_gpu(explain):
    explanation = explain()
    (trial,) = explanation["trials"]
    assert trial["status"] == "ok" and trial["confirmed"]["ratio"] < 0.1, trial
    assert [cause["kind"] for cause in explanation["causes"]] == ["subnormal numbers"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    "traits, words",
    [
        ({"memory": 850_000}, "no room on the card"),
        ({"exclusive": True}, "one process at a time"),
    ],
)
def test_no_remedy_is_raced_where_the_card_cannot_take_it(explain, traits, words):
    (trial,) = explain(**traits)["trials"]
    assert trial["status"] == "skipped" and words in trial["reason"]


@pytest.mark.thorough
def test_a_gpu_that_loses_a_small_product_is_put_down_to_its_fixed_cost(machine, compare_on):
    done = compare_on(machine(), "matmul:16", "--explain", devices=None, budget=0.1)
    (explanation,) = done.results["explanations"]
    assert "gpu:0" in explanation["cell"]
    assert [cause["kind"] for cause in explanation["causes"]] == ["fixed cost"]
