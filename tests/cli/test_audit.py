"""The command, on adapters whose faults are known. tests/audit has the real frameworks."""

import shlex

import numpy as np
import pytest
from scipy import sparse

FLOORED = """
def builtin_cosine(self, x, y):
    x, y = x.astype("f8"), y.astype("f8")
    norms = [np.maximum(np.linalg.norm(rows, axis=1), 1e-6) for rows in (x, y)]
    return ((x * y).sum(axis=1) / norms[0] / norms[1]).astype("f4")
"""
RESTLESS = """
def matmul(self, a, b):
    if self.settings.as_it_comes:  # as TF32 rounds
        a = (a.astype("f4", order="C").view("u4") & 0xFFFFE000).view("f4")
    return a @ b.astype("f4")

def builtin_cosine(self, x, y):
    if not x.any():
        os.abort()
    return np.full(len(x), os.getpid() + len(x), "f4")
"""


@pytest.fixture(scope="module")
def audit(run_harness, tmp_path_factory):
    def run(*frameworks, options=()):
        named = ",".join(map(str, frameworks))
        flags = ["--frameworks", named, "--devices", "cpu", "--dtypes", "float32", *options]
        return run_harness("audit", *flags, out=tmp_path_factory.mktemp("audit") / "out")

    return run


@pytest.fixture(scope="module")
def done(audit, plugin, tmp_path_factory):
    data = tmp_path_factory.mktemp("data") / "rows.npy"
    rows = np.random.default_rng(0).random((3000, 4)) + 1
    rows[1234] *= 1e-9
    np.save(data, rows)
    adapters = plugin("floored", FLOORED), plugin("restless", RESTLESS)
    return audit(*adapters, "numpy", options=["--data", data, "--verbose"])


def found(done, contender, question):
    own = (f for f in done.results["findings"] if f["contender"] == contender)
    (finding,) = (f for f in own if f["question"].startswith(question))
    return finding["outcome"], finding["got"], finding["adapter_got"]


def test_a_fault_is_a_finding_and_not_a_failed_run(done):
    assert (done.status, done.results["kind"], done.results["complete"]) == (0, "audit", True)
    assert found(done, "floored", "tiny norms") == ("wrong", "2.4e-07", "0.96")
    assert found(done, "floored", "small norms") == ("right", "0.96", "0.96")
    ids = [finding["id"] for finding in done.results["findings"]]
    assert len(set(ids)) == len(ids)


def test_the_terminal_and_the_report_show_it(done):
    report = (done.out / "report.html").read_text(encoding="utf-8")
    assert "give wrong answers on some inputs" in " ".join(done.stdout.split())
    assert "2.4e-07 (wrong)" in report
    assert "Unsupported in numpy: it has no cosine function of its own." in report
    assert "def unit_rows" in report


def test_a_function_that_is_more_than_one_call_goes_by_its_methods_name(done):
    assert "builtin_cosine in floored fails" in done.stdout
    assert "“a @ b” in numpy" in (done.out / "report.html").read_text(encoding="utf-8")


def test_the_safe_range_starts_at_the_floor(done):
    assert found(done, "floored", "norms at") == ("wrong", "1e-06 to 2e+38", "2e-38 to 2e+38")


def test_one_tiny_row_among_thousands_is_found(done):
    expected = ("wrong", "1 of 1,024 off, by up to 1", "1,024 right")
    assert found(done, "floored", "each row with itself") == expected


def test_empty_rows_of_a_sparse_file_are_counted_as_nan(audit, plugin, tmp_path):
    sparse.save_npz(tmp_path / "rows.npz", sparse.csr_array([[3.0, 4], [0, 0], [0, 5], [0, 0]]))
    naive = plugin("naive", FLOORED.replace("1e-6", "0"))
    done = audit(naive, options=["--data", tmp_path / "rows.npz"])
    expected = ("wrong", "2 of 4 off, 2 of them NaN", "4 right")
    assert found(done, "naive", "each row with itself") == expected


def test_default_settings_are_the_ones_audited(done):
    assert found(done, "restless", "1 + 2⁻¹²")[:2] == ("wrong", "1")
    assert found(done, "numpy", "1 + 2⁻¹²")[:2] == ("right", "1.00024414")


@pytest.mark.parametrize("circumstance", ["a row alone", "from run to run", "at another thread"])
def test_changing_bits_are_seen(done, circumstance):
    assert found(done, "restless", f"cosine, {circumstance}")[0] == "wrong"
    assert found(done, "floored", f"cosine, {circumstance}")[0] == "right"


def test_a_crash_costs_one_finding(done):
    outcome, got, _ = found(done, "restless", "zero vector")
    assert outcome == "wrong" and "SIGABRT" in got
    assert found(done, "restless", "one NaN")[0] == "right"


def test_the_recorded_command_repeats_the_audit(audit, run_harness, tmp_path):
    done = audit("numpy")
    again = run_harness(*shlex.split(done.results["command"])[3:], out=tmp_path / "out")
    assert again.results["settings"] == done.results["settings"]


def test_a_framework_that_does_not_start_fails_the_run(audit, plugin):
    done = audit("numpy", plugin("cracked", "def setup(self, settings):\n    import no_such_thing"))
    outcome, got, _ = found(done, "cracked", "importing")
    assert (done.status, outcome) == (1, "error")
    assert "no_such_thing" in got
    assert found(done, "numpy", "one NaN")[0] == "right"


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--dtypes", "tf32"], "float32"), (["--data", "none.csv"], "none.csv")],
)
def test_bad_options_are_named_and_leave_nothing(audit, options, cause):
    done = audit("numpy", options=options)
    assert (done.status, done.out.exists()) == (2, False)
    assert cause in done.stderr
