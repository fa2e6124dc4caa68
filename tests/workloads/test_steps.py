"""SETUPS: steps that keep state."""

import pytest

import harness

MODEL = """
import numpy as np
SHAPES = [(16, 8)]
def inputs(shape, rng):
    return rng.standard_normal(shape), rng.standard_normal((shape[1], 3)) / 3

def by_hand(x, w, rate=0.1, clears=True):
    gradient = np.zeros_like(w)
    def step():
        y = x @ w
        gradient[...] = (0 if clears else gradient) + 2 * x.T @ y / y.size
        w[...] -= rate * gradient
        return (y * y).mean()
    return step, lambda: {"w": w}

def in_torch(x, w):
    import torch
    w = torch.nn.Parameter(w)
    optimiser = torch.optim.SGD([w], lr=0.1)
    def step():
        optimiser.zero_grad()
        loss = (x @ w).square().mean()
        loss.backward()
        optimiser.step()
        return loss
    return step, lambda: {"w": w}

def in_jax(x, w, compile):
    import jax
    @compile
    def update(w):
        loss, gradient = jax.value_and_grad(lambda w: ((x @ w) ** 2).mean())(w)
        return loss, w - 0.1 * gradient
    def step():
        nonlocal w
        loss, w = update(w)
        return loss
    return step, lambda: {"w": w}

def in_tensorflow(x, w, compile):
    import tensorflow as tf
    w = tf.Variable(w)
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(x @ w))
        w.assign_sub(0.1 * tape.gradient(loss, w))
        return loss
    return compile(step), lambda: {"w": w}

def in_paddle(x, w, compile):
    import paddle
    layer = paddle.create_parameter(w.shape, w.dtype)
    layer.set_value(w)
    optimiser = paddle.optimizer.SGD(0.1, parameters=[layer])
    loss_of = compile(lambda x, w: (x @ w).square().mean())
    def step():
        optimiser.clear_grad()
        loss = loss_of(x, layer)
        loss.backward()
        optimiser.step()
        return loss
    return step, lambda: {"w": layer}

SETUPS = {
    "numpy": by_hand, "torch": in_torch, "jax": in_jax, "tensorflow": in_tensorflow
}
SETUPS["paddle"] = in_paddle
"""
FIVE = ["numpy", "torch", "jax", "tensorflow", "paddle"]
QUICK = {"frameworks": "numpy", "devices": "cpu", "budget": 0.02}


@pytest.mark.parametrize(
    "names", [["numpy", "jax", "paddle"], pytest.param(FIVE, marks=pytest.mark.thorough)], ids=len
)
def test_training_agrees_eager_and_compiled(require, run_compare, workload, names):
    require(*names)
    run = run_compare(
        workload(MODEL), "--modes", "eager,compiled", "--threads", 1, frameworks=names
    )
    lacking = {(c["contender"], c["mode"]): c["reason"] for c in run.cells if c["status"] != "ok"}
    assert lacking == {("numpy", "compiled"): "it has no compiled mode"}
    broken = [c["contender"] for c in run.cells if "graph breaks" in " ".join(c["warnings"])]
    assert broken == ["torch"] * ("torch" in names)
    assert all(c["phases"]["setup_s"] is not None for c in run.cells if c["status"] == "ok")


def test_a_step_that_jax_would_freeze_is_not_compiled(require, run_compare, workload):
    require("jax")
    file = workload(MODEL, "SETUPS = {'jax': lambda x, w: in_jax(x, w, lambda f: f)}")
    (cell,) = run_compare(file, "--modes", "compiled", frameworks=["jax"]).cells
    assert cell["status"] == "unsupported" and "take `compile`" in cell["reason"]


@pytest.mark.parametrize(
    "slip, output",
    [
        ("by_hand(x, w, rate=0.101)", "step 2"),
        ("by_hand(x, w, clears=False)", "step 3"),
        ("(by_hand(x, w.copy())[0], lambda: {'w': w})", "state.w"),
    ],
)
def test_a_wrong_update_is_caught(workload, slip, output):
    both = f"SETUPS = {{'numpy': {{'right': by_hand, 'wrong': lambda x, w: {slip}}}}}"
    right, wrong = harness.compare(workload(MODEL, "reference = by_hand\n", both), **QUICK).cells
    assert (right.status, wrong.status) == ("ok", "mismatch")
    assert f"the first output that diverges is {output!r}" in wrong.reason


def test_setting_up_is_not_timed(workload):
    slow = "import time\nSETUPS = {'numpy': lambda x, w: time.sleep(0.05) or by_hand(x, w)}"
    (cell,) = harness.compare(workload(MODEL, slow), **QUICK).cells
    assert min(cell.samples_s) < 0.05 <= cell.phases.setup_s


@pytest.mark.parametrize(
    "factor, shown",
    [(0.01, "step, lambda: x"), (50, "step, lambda: x"), (0.1, "step"), (0.5, "hidden")],
)
def test_no_step_is_timed_on_state_that_has_drifted(workload, factor, shown):
    """A step sleeps where a processor would be slow, and a sleep is never shorter than asked."""
    file = workload(f"""
        import time, numpy as np
        inputs = lambda shape, rng: 1 + rng.random(shape)
        def make(x):
            first = x.copy()
            def step():
                x[...] *= {factor}
                if not np.finfo("f4").tiny < x.min() <= x.max() < np.inf:
                    time.sleep(0.002)
                return x.sum()
            hidden = lambda: (step(), first)[1]
            return {shown}
        SETUPS = {{"numpy": make}}
    """)
    (cell,) = harness.compare(f"{file}:9", **QUICK | {"budget": 0.5, "threads": 1}).cells
    assert cell.status == "ok"
    assert sorted(cell.samples_s)[len(cell.samples_s) // 2] < 0.001
    assert ("its state drifts" in " ".join(cell.warnings)) == (shown != "hidden")


@pytest.mark.parametrize(
    "made, words", [("x", "must return its step"), ("lambda: None", "nothing is checked")]
)
def test_a_set_up_that_gives_nothing_to_check_is_an_error(workload, made, words):
    (cell,) = harness.compare(
        workload(MODEL, f"SETUPS = {{'numpy': lambda x, w: {made}}}"), **QUICK
    ).cells
    assert cell.status == "error" and words in cell.reason
