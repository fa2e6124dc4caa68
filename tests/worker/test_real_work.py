"""What is timed is the work. A sleep stands for it, since it is never shorter than was asked."""

import numpy as np
import pytest

import harness

KEYS = {
    "identity": "id(a), id(b)",
    "content": "a.tobytes(), b.tobytes()",
    "corners": "a[0, :8].tobytes(), b[-1, -8:].tobytes(), a.sum()",
}
QUICK = {"frameworks": "numpy", "devices": "cpu", "budget": 0.05}


@pytest.mark.parametrize("work_s", [0.001, 0.03])
@pytest.mark.parametrize("key", KEYS)
@pytest.mark.thorough_variants("identity-0.03", "content-0.001", "corners-0.03")
def test_a_remembered_result_is_timed_at_its_true_cost(run_compare, plugin, key, work_s):
    body = f"""
        seen = {{}}

        def matmul(self, a, b):
            if (key := ({KEYS[key]})) not in self.seen:
                time.sleep({work_s})
                self.seen[key] = a @ b, a, b
            return self.seen[key][0]
        """
    run = run_compare("matmul:40", frameworks=["numpy", plugin("x", body)], budget=0.15)
    honest, cached = run.cells
    assert (honest["status"], cached["status"]) == ("ok", "ok")
    assert min(cached["samples_s"] + cached["phases"]["end_to_end_samples_s"]) >= work_s
    assert cached["remembering"] > 2 and "seen before" in " ".join(cached["warnings"])


@pytest.mark.parametrize("made", ["random(shape)", "integers(0, 99, shape)"])
def test_a_users_function_cannot_remember_either(tmp_path, made):
    file = tmp_path / "cached.py"
    file.write_text(
        "import functools, time, numpy as np\n"
        f"inputs = lambda shape, rng: rng.{made}\n"
        "@functools.cache\n"
        "def slow(data, dtype): return time.sleep(0.002) or 2 * np.frombuffer(data, dtype)\n"
        "FUNCTIONS = {'numpy': lambda x: slow(x.tobytes(), x.dtype)}\n"
    )
    (cell,) = harness.compare(f"{file}:30", **QUICK).cells
    assert cell.status == "ok" and min(cell.samples_s) >= 0.002


@pytest.mark.parametrize(
    "made, demand",
    [
        ("np.eye(9) + 0.3", "(x[0, 1:] == np.float32(0.3)).all()"),
        ("(a := rng.random((40, 40))) + a.T", "(x == x.T).all() or os._exit(1)"),
        ("np.arange(9.0) * [[1], [0.1]]", "(x[0] == np.arange(9)).all() or os._exit(1)"),
    ],
)
def test_a_function_that_is_particular_about_its_inputs_is_still_timed(tmp_path, made, demand):
    file = tmp_path / "strict.py"
    file.write_text(
        f"import os, numpy as np\ninputs = lambda shape, rng: {made}\n"
        f"def double(x):\n    assert {demand}\n    return 2 * x\nFUNCTIONS = {{'numpy': double}}\n"
    )
    (cell,) = harness.compare(f"{file}:9", **QUICK).cells
    assert cell.status == "ok", cell.reason


@pytest.mark.parametrize("refusal", ["AssertionError", "Unsupported"])
def test_a_kernel_for_one_shape_is_not_failed_at_another(run_compare, plugin, refusal):
    body = f"def matmul(self, a, b):\n    if len(a) != 512: raise {refusal}\n    return a @ b"
    run = run_compare("matmul:512", "--timeout", 20, frameworks=[plugin("x", body)])
    assert run.cells[0]["status"] == "ok"


@pytest.mark.parametrize("scale, warned", [(1e-40, True), (1e-21, True), (1.0, False)])
def test_subnormal_inputs_or_products_are_named(scale, warned):
    x = np.random.default_rng(0).random((20, 20)) * scale
    results = harness.compare("matmul", data=[x, x if scale > 1e-30 else np.eye(20)], **QUICK)
    assert results.cells[0].status == "ok"
    assert ("is subnormal" in " ".join(str(results).split())) == warned


def test_a_cache_of_part_of_the_work_is_seen_too(run_compare, plugin):
    """The plugin gives the worker a clock of its own, which a busy machine cannot disturb."""
    body = """
        seen, now = None, 0.0

        def setup(self, settings):
            super().setup(settings)
            for name, module in list(sys.modules.items()):
                if name.startswith("harness.worker.") and hasattr(module, "clock"):
                    module.clock = self.read_clock

        def read_clock(self):
            self.now += 1e-6
            return self.now

        def gram(self, a):
            self.now += 0.004 if a is self.seen else 0.0056
            self.seen = a
            return a @ a.T
        """
    (cell,) = run_compare("gram:8", frameworks=[plugin("x", body)], budget=0.1).cells
    assert cell["remembering"] == pytest.approx(1.4, rel=0.01)
    assert cell["samples_s"] == pytest.approx([0.0056] * len(cell["samples_s"]), rel=0.01)
