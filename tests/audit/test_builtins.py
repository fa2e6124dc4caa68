"""What the pinned releases' own functions really return. A new release may mend a row."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.model import storage
from harness.views import html

FRAMEWORKS = ("torch", "tensorflow", "paddle")
RIGHT, UNSUPPORTED = "right", "unsupported"


@pytest.fixture(scope="module")
def audit(require, run_harness, tmp_path_factory):
    require(*FRAMEWORKS)
    options = ["--frameworks", ",".join(FRAMEWORKS), "--dtypes", "float64,float32,float16"]
    done = run_harness("audit", *options, "--devices", "cpu", out=tmp_path_factory.mktemp("audit"))
    assert done.status == 0, done.stdout
    return done.results


@pytest.fixture(scope="module")
def findings(audit):
    return audit["findings"]


def asked(findings, question, dtype):
    return [f for f in findings if f["question"].startswith(question) and f["dtype"] == dtype]


@pytest.mark.parametrize(
    ("kind", "dtype", "true", "answers"),
    [
        ("ordinary", "float32", 8 / 9, [RIGHT, RIGHT, RIGHT]),
        ("small norms", "float32", 0.96, [RIGHT, RIGHT, "0.24"]),
        ("tiny norms", "float32", 0.96, ["0.0024", "2.4e-05", "2.4e-11"]),
        ("tiny norms", "float64", 0.96, ["0.0024", "2.4e-05", "2.4e-11"]),
        ("one large, one tiny", "float64", 20 / 21, ["0.2857", "0.02857", RIGHT]),
        ("large norms", "float32", 0.96, [RIGHT, RIGHT, "130.1"]),
        ("squares overflow", "float32", 0.96, ["0", "0", "inf"]),
        ("squares overflow", "float16", 0.96, [RIGHT, "0", UNSUPPORTED]),
        ("zero vector", "float32", 0, [RIGHT, RIGHT, RIGHT]),
        ("zero vector", "float16", 0, ["NaN", "NaN", UNSUPPORTED]),
    ],
)
def test_known_cosines(findings, kind, dtype, true, answers):
    row = asked(findings, kind, dtype)
    assert [f["got"] if f["outcome"] == "wrong" else f["outcome"] for f in row] == answers
    for finding in (f for f in row if f["outcome"] != UNSUPPORTED):
        assert float(finding["expected"]) == pytest.approx(true, abs=1e-4)
        assert float(finding["adapter_got"]) == pytest.approx(true, abs=1e-3)


def test_a_self_similarity_over_one(findings):
    torch = asked(findings, "never over 1", "float32")[0]
    assert (torch["got"], torch["outcome"]) == ("1.0000001", "wrong")


def test_each_safe_range_starts_at_that_frameworks_floor(findings):
    row = asked(findings, "norms at", "float32")
    floors = [float(finding["got"].split()[0]) for finding in row]
    assert floors == [1e-8, 1e-7, 1e-4]  # Keras floors a norm at 1e-7; Paddle a product at 1e-8
    assert {finding["adapter_got"] for finding in row} == {"2e-38 to 2e+38"}


def test_a_layout_that_a_framework_refuses_is_a_finding(findings):
    torch, tensorflow, _ = asked(findings, "reversed", "float32")
    assert (torch["outcome"], tensorflow["outcome"]) == ("wrong", RIGHT)
    assert "stride" in torch["got"]


def test_each_finding_names_the_frameworks_function(findings):
    assert [finding["function"] for finding in asked(findings, "ordinary", "float32")] == [
        "torch.nn.functional.cosine_similarity",
        "tf.keras.losses.cosine_similarity",
        "paddle.nn.functional.cosine_similarity",
    ]


@pytest.mark.parametrize(
    ("label", "tensor"),
    [("torch", "tensor"), ("tensorflow", "constant"), ("paddle", "to_tensor")],
)
@pytest.mark.thorough_variants("tensorflow-*", "paddle-*")
def test_a_safe_recipe_runs_when_pasted(audit, label, tensor, tmp_path, python_path):
    (recipe,) = (each["code"]["cosine"] for each in audit["contenders"] if each["label"] == label)
    use = f"""
from {label} import {tensor}
for scale in (1.0, 1e-30, 1e30):
    print(float(cosine({tensor}([[3 * scale, 4 * scale], [4 * scale, 3 * scale]]))[0, 1]))
"""
    command = [sys.executable, "-c", recipe + use]
    env = os.environ | {"PYTHONPATH": python_path}
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=env)
    assert list(map(float, done.stdout.split())) == pytest.approx([0.96] * 3), done.stderr


def test_an_audit_in_format_1_still_loads_and_draws():
    results = storage.load(Path(__file__).parents[1] / "fixtures" / "audit-format-1.json")
    assert results.exit_status == 0
    assert "130.1 (wrong)" in html.render([results])
    assert len(results.to_dataframe()) == len(results.findings)
