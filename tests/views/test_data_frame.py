"""The columns of `Results.to_dataframe()`, on stored runs."""

from pathlib import Path

import pytest

import harness

FIXTURES = Path(__file__).parents[1] / "fixtures"
CELL_COLUMNS = """id case contender workload shape params dtype device mode threads status reason
    calls_per_sample median_s projected_s gflops rank cores_busy core_wait host_peak_bytes
    device_peak_bytes warnings output samples baseline ratio low high verdict doubt method error
    error_eps bound_used bits recall import_s startup_s first_call_s upload_s download_s
    end_to_end_s one_off_s compile_s index_s calls p50_s p99_s"""
WAY_COLUMNS = "way pairs pairs_measured measured_s early_pair_s late_pair_s at_least note"
FINDING_COLUMNS = "id topic question contender device dtype expected got outcome adapter_got"


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("compare", CELL_COLUMNS),
        ("pitfalls", f"{CELL_COLUMNS} {WAY_COLUMNS}"),
        ("audit", FINDING_COLUMNS),
    ],
    ids=["compare", "pitfalls", "audit"],
)
def test_each_figure_has_a_column(name, columns):
    frame = harness.load(FIXTURES / f"{name}-format-1.json").to_dataframe()
    assert set(columns.split()) - set(frame.columns) == set()


def test_shapes_and_parameters_are_written_as_they_are_typed():
    row = harness.load(FIXTURES / "interrupted-format-1.json").to_dataframe().iloc[0]
    assert list(row[["shape", "params", "threads", "calls"]]) == ["16x4", "k=2,queries=1", 1, 100]
    assert row["p50_s"] == 4.993350000859209e-05
