"""What runs side by side, and what never does."""

import json

import pytest

import harness
from harness.model.results import Settings
from harness.run import limits


def test_workers_start_together_and_the_import_says_so(run_compare, plugin, tmp_path):
    """Neither finishes its import until the other has begun."""

    def meeting(own, other):
        body = f"""
            def setup(self, settings):
                open({str(tmp_path / own)!r}, "w").close()
                while not os.path.exists({str(tmp_path / other)!r}):
                    time.sleep(0.01)
            """
        return plugin(own, body)

    run = run_compare("matmul:8", "--timeout", 30, frameworks=[meeting(*"ab"), meeting(*"ba")])
    assert [(c["status"], c["phases"]["import_alone"]) for c in run.cells] == [("ok", False)] * 2
    assert "Imported beside other frameworks" in (run.out / "report.html").read_text("utf-8")


def test_an_import_that_a_gpus_verdict_rests_on_is_timed_alone(run_compare, plugin):
    body = "def devices(self): return ['cpu', 'gpu:0']\n"
    card = plugin("card", body + "def device_of(self, result): return self.settings.device")
    run = run_compare("matmul:8", frameworks=["numpy", card], devices=None)
    assert [cell["phases"]["import_alone"] for cell in run.cells] == [False, True, True]


def test_a_built_in_adapters_variables_cost_no_second_process(require, run_compare, tmp_path):
    require("jax")
    file, log = tmp_path / "counted.py", tmp_path / "starts"
    file.write_text(
        "import os\nfrom frameworks.jax import JaxAdapter\n"
        f"open({str(log)!r}, 'a').write('.')\n"
        "class Counted(JaxAdapter):\n"
        "    def version(self): return os.environ['PJRT_NPROC']\n"
    )
    run = run_compare("matmul:8", "--threads", 1, frameworks=[file])
    assert (log.read_text(), run.results["contenders"][0]["version"]) == (".", "1")


def test_no_call_runs_beside_a_timed_one(run_compare, plugin, tmp_path):
    """Probes have whole numbers or a lone 1 in a row. Every other call is timed."""
    log = tmp_path / "calls"
    body = f"""
        def matmul(self, a, b):
            start = time.monotonic()
            time.sleep(0.03)
            probe = any((x == np.rint(x)).all() for x in (a, b))
            with open({str(log)!r}, "a") as file:
                print([start, time.monotonic(), int(probe)], file=file)
            return a @ b
        """
    assert run_compare("matmul:8", frameworks=[plugin(name, body) for name in "abc"]).status == 0
    calls = sorted(map(json.loads, log.read_text().splitlines()))
    together = [(a, b) for n, a in enumerate(calls) for b in calls[n + 1 :] if b[0] < a[1]]
    assert together and all(a[2] and b[2] for a, b in together)


def test_a_preset_says_first_how_long_it_will_take(run_compare):
    run = run_compare("--preset", "pitfalls", "cosine:4x4")
    assert run.stdout.splitlines()[0] == "This should take about 10 s."


@pytest.mark.parametrize(
    "settings, seconds",
    [({}, 120), ({"timeout": 7}, 7), ({"preset": "scale", "timeout": 30}, 30)],
)
def test_the_longest_call_is_the_timeout(settings, seconds):
    assert limits.patience_s(Settings(**settings)) == seconds


def test_a_slow_kernel_is_not_skipped_short_of_the_timeout(plugin):
    """It is projected at over 3 s from each smaller size, and is quick at its own."""
    body = "def matmul(self, a, b):\n    time.sleep(0.06 * (len(a) < 900))\n    return a @ b"
    results = harness.compare("matmul:900", frameworks=[plugin("x", body)], budget=0.01)
    assert results.cells[0].status == "ok"
