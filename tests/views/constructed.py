"""Made-up results, for logic that needs figures chosen in advance or hardware that is not here."""

import random
from datetime import UTC, datetime
from statistics import median

from harness.model.results import (
    Agreement,
    Cell,
    Contender,
    Distance,
    Finding,
    Latency,
    Machine,
    Phases,
    Pitfall,
    Results,
    Settings,
)
from harness.stats.verdicts import assign_verdicts_and_ranks
from harness.views.first_screen import first_screen


def cell(contender, time_s, size=256, *, noise=0.002, count=12, seed=0, **fields):
    """An ok cell whose samples lie within `noise` of `time_s`, or with no time, one that is not."""
    fields = {
        "workload": "matmul",
        "shape": [size] * 3,
        "params": {},
        "dtype": "float32",
        "device": "cpu",
        "mode": "eager",
        "threads": 2,
        "status": "ok",
        **fields,
    }
    params = ",".join(f"{key}={value}" for key, value in fields["params"].items())
    fields.setdefault("case", f"{fields['workload']}:{size}:{params}".rstrip(":"))
    keys = ("case", "device", "dtype", "mode", "threads")
    fields["id"] = "/".join([contender, *(str(fields[key]) for key in keys)])
    if time_s:
        rng = random.Random(f"{fields['id']}{seed}")
        samples = [time_s * (1 + rng.uniform(-noise, noise)) for _ in range(count)]
        fields |= {"samples_s": samples, "rounds": list(range(count)), "median_s": median(samples)}
        fields.setdefault("agreement", agreement())
        fields.setdefault("gflops", 2e-9 * size**3 / median(samples))
    return Cell(contender=contender, **fields)


def agreement(**fields):
    checks = {"bound": True, "exact": True, "precision": True}
    usual = {"error": 1e-5, "error_eps": 1.5, "bound_used": 0.01, "bits": 24, "checks": checks}
    return Agreement(**{"method": "every element, against float64", **usual, **fields})


def phases(end_to_end, one_off_s=1.0, **fields):
    usual = {"import_s": 0.5, "startup_s": 0.01, "first_call_s": 0.002, "upload_s": 1e-4}
    return Phases(
        **{**usual, "download_s": 1e-4, **fields},
        end_to_end_s=median(end_to_end),
        end_to_end_samples_s=end_to_end,
        one_off_s=one_off_s,
    )


def way(name, projected_s, contender="numpy", **fields):
    usual = {"case": "cosine:943", "device": "cpu", "dtype": "float32", "status": "ok"}
    measured = {"pairs": 889_249, "pairs_measured": 500, "measured_s": 0.25}
    fields = {**usual, **measured, "code": f"# {name}", **fields}
    return Pitfall(name=name, contender=contender, projected_s=projected_s, **fields)


def finding(contender, got, outcome="right", question="small norms", **fields):
    usual = {"topic": "Cosine", "device": "cpu", "dtype": "float32", "expected": "0.96"}
    return Finding(
        id=f"{contender}/{question}",
        contender=contender,
        question=question,
        got=got,
        outcome=outcome,
        **{**usual, **fields},
    )


def run(cells=(), *, no_gpu=None, cpu="A CPU", **fields):
    items = [*cells, *fields.get("findings", []), *fields.get("ways", [])]
    code = {"matmul": "return a @ b", "cosine": "return unit @ unit.T"}
    contenders = [
        Contender(label=label, adapter=label, version="1.0", code=code)
        for label in dict.fromkeys(item.contender for item in items)
    ]
    results = Results(
        **{
            "kind": "audit" if "findings" in fields else "compare",
            "harness": "0.1",
            "started": datetime(2026, 1, 2, 3, 4, tzinfo=UTC),
            "wall_s": 60,
            "complete": True,
            "command": "python -m harness compare",
            "machine": Machine(
                system="Linux",
                cpu=cpu,
                cores=2,
                memory_bytes=8 * 10**9,
                python="3.11",
                no_gpu=no_gpu,
            ),
            "settings": Settings(),
            "contenders": contenders,
            "cells": list(cells),
            **fields,
        }
    )
    for case in results.by_case().values():
        assign_verdicts_and_ranks(case)
    return results


def said(results):
    """The text of a run's first screen by topic, with the headline under "Answer"."""
    screen = first_screen(results)
    return {"Answer": screen.headline} | {each.topic: each.text for each in screen.statements}


def texts(table):
    return [dict(zip(table.columns, (e.text for e in row), strict=True)) for row in table.rows]


def everything(label="torch", text="a remark"):
    """A run with something for every section. `label` and `text` stand for what users write."""
    cells = []
    for size in (16, 256, 1024, 4096):
        cpu_s, gpu_s = 1e-6 + 2e-11 * size**3, 2e-5 + 1e-13 * size**3
        copied_s = gpu_s + 1e-9 * size**2 + 2e-4
        memory = {"host_peak_bytes": 12 * size**2, "cores_busy": 1.9}
        cells += [
            cell("numpy", cpu_s * 1.3, size, phases=phases([cpu_s * 1.3] * 3), **memory),
            cell(label, cpu_s, size, phases=phases([cpu_s] * 3, 1 + cpu_s), **memory),
            cell(label, cpu_s * 1.9, size, threads=1, warnings=[text]),
            cell(label, cpu_s * 0.8, size, mode="compiled", phases=phases([cpu_s], compile_s=2)),
            cell(label, gpu_s, size, device="gpu:0", phases=phases([copied_s] * 3, 4), **memory),
            cell(label, cpu_s * 3, size, dtype="bfloat16", agreement=agreement(error=0.1, bits=8)),
        ]
    cells.append(cell(label, None, 9000, device="gpu:0", status="out_of_memory", reason=text))
    cells.append(cell("numpy", None, 9000, status="skipped", reason="too slow", projected_s=90))
    for density in (0.001, 0.01, 0.1):
        sparse = {"workload": "sparse_matmul", "params": {"density": density}}
        cells += [cell(label, density, **sparse), cell(label, 0.03, mode="dense", **sparse)]
    service = {"latency": Latency(calls=200, p50_s=1e-3, p99_s=4e-3), "params": {"k": 10}}
    cells += [
        cell(label, 1e-3, workload="cosine_topk", agreement=agreement(recall=0.998), **service),
        cell("numpy", 9e-3, 943, workload="cosine"),
        cell(label, 0.02, 8, workload=text, gflops=None),
    ]
    ways = [way("one call a pair", 130), way(text, 9000, label)]
    distances = [Distance(cells=(cells[0].id, cells[1].id), largest=3e-6)]
    return run(cells, ways=ways, distances=distances, warnings=[text], command=text)


def large():
    """2,000 cells."""
    return run(
        [
            cell(
                f"contender{index}",
                time_s := 1e-11 * size**3 * (1 + (index * size) % 7),
                size,
                noise=0.03,
                count=20,
                dtype=dtype,
                phases=phases([time_s] * 3),
                host_peak_bytes=12 * size**2,
            )
            for size in range(16, 2016, 20)
            for dtype in ("float32", "float64", "float16", "bfloat16")
            for index in range(5)
        ]
    )
