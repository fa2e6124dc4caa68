"""A run in pytest-benchmark's format, for `pytest-benchmark compare` and the tools around it.

Each *cell*, which is one implementation run on one input, becomes one benchmark.
"""

import json
import statistics

from harness.analysis.grouping import timed
from harness.model.key import CellKey
from harness.model.results import Cell, Results

# Tukey's rule: an outlier lies more than this many interquartile ranges outside the quartiles.
_OUTLIER_IQRS = 1.5


def render(results: Results) -> str:
    """Return the run as a JSON document, with one benchmark for each timed cell."""
    machine = results.machine
    document = {
        "machine_info": {
            "system": machine.system,
            "python_version": machine.python,
            "cpu": {"brand_raw": machine.cpu, "count": machine.cores},
        },
        "commit_info": {},
        "datetime": results.started.isoformat(),
        "version": results.harness,
        "benchmarks": [_benchmark(cell) for cell in timed(results.cells)],
    }
    return json.dumps(document, indent=1) + "\n"


def params(cell: Cell) -> dict[str, object]:
    """Return a benchmark's `params`: the fields that identify the cell, except any that is None."""
    return cell.model_dump(include=set(CellKey._fields), exclude_none=True)


def extra_info(cell: Cell) -> dict[str, object]:
    """Return a benchmark's `extra_info`: results that pytest-benchmark has no field for."""
    info = cell.model_dump(include={"gflops", "rank", "versus"})
    # If the user's --accept rule judged the output, give the rule and the figures that it saw.
    if cell.agreement and cell.agreement.accept:
        info |= cell.agreement.model_dump(include={"accept", "measured"})
    if cell.in_caller:  # it was timed in the user's own process
        info["in_caller"] = True
    return info


def _benchmark(cell: Cell) -> dict[str, object]:
    cell_params = params(cell)
    return {
        "name": cell.id,
        "fullname": cell.id,
        "group": cell.case,
        "params": cell_params,
        "param": "-".join(str(value) for name, value in cell_params.items() if name != "case"),
        "options": {},
        "extra_info": extra_info(cell),
        "stats": _stats(cell.samples_s, cell.calls_per_sample or 1),
    }


def _stats(samples: list[float], calls_per_sample: int) -> dict[str, object]:
    """Return a benchmark's `stats`. Each sample is the time of one call, in seconds."""
    mean = statistics.fmean(samples)
    median = statistics.median(samples)
    if len(samples) > 1:
        stddev = statistics.stdev(samples)
        q1, _, q3 = statistics.quantiles(samples, method="inclusive")
    else:
        stddev = 0.0
        q1 = q3 = median
    iqr = q3 - q1
    low_fence = q1 - _OUTLIER_IQRS * iqr
    high_fence = q3 + _OUTLIER_IQRS * iqr
    stddev_outliers = sum(abs(sample - mean) > stddev for sample in samples)
    iqr_outliers = sum(not low_fence <= sample <= high_fence for sample in samples)
    return {
        "min": min(samples),
        "max": max(samples),
        "mean": mean,
        "stddev": stddev,
        "median": median,
        "q1": q1,
        "q3": q3,
        "iqr": iqr,
        "stddev_outliers": stddev_outliers,
        "iqr_outliers": iqr_outliers,
        "outliers": f"{stddev_outliers};{iqr_outliers}",
        "ops": 1 / mean,
        "total": sum(samples),
        "rounds": len(samples),
        "iterations": calls_per_sample,
        "data": samples,
    }
