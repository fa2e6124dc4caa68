import json

import numpy as np
import pytest

import harness
from frameworks._pitfalls import slow_ways
from frameworks.numpy import NumpyAdapter

PRESET = ("--preset", "pitfalls")
FOUR = ["numpy", "torch", "tensorflow", "paddle"]
CALL, SYMMETRY = "one call a pair", "one call a pair, using symmetry"
GRAPH = "graph rebuilt for every pair"


def ways(finished):
    return {(way["contender"], way["name"]): way for way in finished.results["ways"]}


@pytest.fixture(scope="module")
def ladder(require, run_compare, tmp_path_factory):
    """On a user's file, with a zero row among the first pairs."""
    require(*FOUR)
    x = np.random.default_rng(0).standard_normal((300, 40))
    x[1] = 0
    file = tmp_path_factory.mktemp("data") / "x.npy"
    np.save(file, x)
    return run_compare(*PRESET, "--data", file, "--threads", 1, frameworks=FOUR, budget=0.05)


def test_every_way_runs_on_a_sample(ladder):
    assert ladder.status == 0, ladder.stdout
    assert ways(ladder).keys() == {("python", "pure Python"), ("tensorflow", GRAPH)} | {
        (framework, name) for framework in FOUR for name in (CALL, SYMMETRY)
    }
    for (_, name), way in ways(ladder).items():
        assert (way["case"], way["status"]) == ("cosine:300x40", "ok")
        assert way["pairs"] == (45_150 if name == SYMMETRY else 90_000)
        assert 16 <= way["pairs_measured"] < way["pairs"]
        assert way["projected_s"] > way["measured_s"] > 0
        assert "out[i, j] =" in way["code"]


def test_only_the_rebuilt_graph_is_a_lower_bound_and_only_if_it_grew(ladder):
    for (_, name), way in ways(ladder).items():
        grew = name == GRAPH and way["late_pair_s"] >= 1.1 * way["early_pair_s"]
        assert way["at_least"] == grew == ("cost grew from" in (way["note"] or ""))


def test_every_view_says_projected(ladder):
    rungs = [line for line in ladder.stdout.splitlines() if line.strip().startswith(CALL)]
    assert len(rungs) == 8 and all("projected" in line for line in rungs)
    report = (ladder.out / "report.html").read_text(encoding="utf-8")
    assert "Hollow dots are projected" in report and "session.run" in report
    results = harness.load(ladder.out)
    slow = results.to_dataframe().dropna(subset="way")
    assert len(slow) == 10 and slow.median_s.isna().all() and slow.projected_s.notna().all()
    assert results._repr_html_().count(" projected<") == 10
    assert len(json.loads((ladder.out / "benchmark.json").read_bytes())["benchmarks"]) == 4


@pytest.mark.parametrize("way", [*slow_ways(None), *slow_ways("numpy"), *slow_ways("another")])
def test_a_way_left_to_finish_fills_the_whole_matrix(way):
    out = np.full((3, 3), np.nan)
    way.run(NumpyAdapter(), np.array([[3.0, 4, 0], [0, 5, 0], [0, 0, 0]]), out)
    np.testing.assert_allclose(out, [[1, 0.8, 0], [0.8, 1, 0], [0, 0, 0]], rtol=1e-15)


def test_a_fault_costs_one_way(run_compare, plugin, tmp_path):
    """Both are right for the whole matrix, and go wrong only for two rows."""
    skewed = "def cosine(self, x):\n    return super().cosine(x) * (1.001 if len(x) == 2 else 1)"
    dies_once = f"""
        def cosine(self, x):
            if len(x) == 2 and not os.path.exists({str(tmp_path / "died")!r}):
                os.mkdir({str(tmp_path / "died")!r})
                os._exit(3)
            return super().cosine(x)
    """
    planted = [plugin("skewed", skewed), plugin("dying", dies_once)]
    finished = run_compare("cosine:12x9", *PRESET, frameworks=planted)
    assert finished.status == 1
    assert {cell["status"] for cell in finished.cells} == {"ok"}
    assert {key: way["status"] for key, way in ways(finished).items()} == {
        ("python", "pure Python"): "ok",
        ("skewed", CALL): "mismatch",
        ("skewed", SYMMETRY): "mismatch",
        ("dying", CALL): "error",
        ("dying", SYMMETRY): "ok",
    }
    wrong = ways(finished)["skewed", CALL]
    assert wrong["projected_s"] is None and "expected" in wrong["reason"]
    assert "exited with status 3" in finished.stdout


def test_one_row_and_each_dtype(run_compare):
    finished = run_compare("cosine:1x5", *PRESET, "--dtypes", "float64,float16")
    assert finished.status == 0
    found = [(w["dtype"], w["status"], w["pairs_measured"]) for w in finished.results["ways"]]
    assert sorted(found) == [("float16", "unsupported", 0)] * 3 + [("float64", "ok", 1)] * 3
    assert "3 slow ways not run: they run only in float32 and float64" in finished.stdout


def test_resume_keeps_finished_ways_and_adds_the_rest(run_compare, plugin, tmp_path):
    interrupts_once = f"""
        def cosine(self, x):
            if x.shape == (2, 7) and not os.path.exists({str(tmp_path / "stopped")!r}):
                os.mkdir({str(tmp_path / "stopped")!r})
                os.kill(os.getppid(), signal.SIGTERM)
                time.sleep(60)
            return super().cosine(x)
    """
    options = {"frameworks": [plugin("stopper", interrupts_once)], "out": tmp_path / "out"}
    stopped = run_compare("cosine:6x5,6x7", *PRESET, **options)
    before = stopped.results["ways"]
    assert (stopped.status, [way["case"] for way in before]) == (130, ["cosine:6x5"] * 3)
    after = run_compare("--resume", **options).results["ways"]
    assert after[:3] == before
    assert [(way["case"], way["status"]) for way in after[3:]] == [("cosine:6x7", "ok")] * 3
