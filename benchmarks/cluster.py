"""What a cluster gains and costs.

sweep      --spread on two one-core workers, against one
calibrate  false winners and seen slowdowns on a Dask worker's core, and on that core alone
scale      the client's time and memory, with a real scheduler and workers that only pretend
"""

import argparse
import asyncio
import base64
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.cluster.loopback import CORES, Loopback, until

HARNESS = [sys.executable, "-m", "harness"]


def sweep(folder, options):
    sizes = ",".join(map(str, range(96, 1000, 24)))
    words = [f"matmul:{sizes}", f"cosine:{sizes}", "--frameworks", "numpy,torch", "--spread"]
    for attempt in range(options.repeats):
        seconds = []
        for count in (1, 2):
            (home := folder / f"{attempt}-{count}").mkdir()
            with Loopback(home) as cluster:
                cluster.add({f"core-{core}": [core] for core in CORES[:count]})
                start = time.monotonic()
                line = [*HARNESS, "compare", *words, "--cluster", cluster.address]
                subprocess.run([*line, "--out", home / "out"], check=True, capture_output=True)
                seconds.append(time.monotonic() - start)
        one, two = seconds
        print(f"one worker {one:.1f} s, two {two:.1f} s: {two / one:.2f}×", flush=True)


def calibrate(folder, options):
    line = [*HARNESS, "calibrate", "--trials", str(options.trials)]
    print("Without Dask:", flush=True)
    subprocess.run(["taskset", "-c", str(CORES[0]), *line], check=True, stderr=subprocess.DEVNULL)
    with Loopback(folder) as cluster:
        cluster.add({"worker": CORES[:1]}, nanny=True)
        subprocess.run([*line, "--cluster", cluster.address], check=True, stderr=subprocess.DEVNULL)


def pretend(file, machines, cases):
    """Serve a scheduler whose workers answer every job at once, with copies of one real case."""
    from distributed import Scheduler, Worker

    import harness
    from harness.cluster import jobs, relay
    from harness.commands.publish import CaseResults
    from harness.planning.plan import NOT_RUN

    real = harness.compare("matmul:77", frameworks="a=numpy,b=numpy", devices="cpu", budget=0.1)
    measured = CaseResults(real.cells, real.distances, [])
    case_reply = jobs.reply_adapter(jobs.Measure.do).dump_json(
        jobs.CaseReply(measured, {}, {}, {}, [], "")
    )
    plan = real.model_copy(update={"pending": [], "cells": [], "distances": []})
    for size in range(1, cases + 1):
        plan.pending.append(case := f"matmul:{size}")
        for cell in real.cells:
            own = {"case": case, "id": cell.id.replace("matmul:77", case)}
            own |= {"status": NOT_RUN.status, "samples_s": [], "rounds": [], "versus": None}
            plan.cells.append(cell.model_copy(update=own))
    replies = {
        jobs.Prepare: jobs.metadata_only(real).model_dump_json(),
        jobs.Plan: plan.model_dump_json(),
    }
    facts, hosts = relay.greet(), iter(range(10**9))

    async def exchange(token, request, wait_s):
        if not request:
            return b"", b""
        job = pickle.loads(base64.b64decode(request))
        if not isinstance(job, jobs.Measure):
            return b"done " + replies[type(job)].encode(), b""
        return b"done " + case_reply.replace(b"matmul:77", job.case.encode()), b""

    relay.greet = lambda: facts | {"host": str(next(hosts))}
    relay.start = relay.upload = relay.stop = lambda *arguments: None
    relay.exchange = exchange

    async def serve():
        local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
        scheduler = await Scheduler(port=0, **local)
        for number in range(machines):
            await Worker(scheduler.address, name=f"m{number}", nthreads=1, memory_limit=0, **local)
        Path(file).write_text(json.dumps({"address": scheduler.address}))
        await asyncio.Event().wait()

    asyncio.run(serve())


def scale(folder, options):
    for machines, cases, spread in (
        *((n, 100 * n, True) for n in (1, 25, 50, 100)),
        *((n, 100, False) for n in (25, 50, 100)),
    ):
        file, out = (folder / f"{machines}-{spread}{end}" for end in (".json", ""))
        code = (
            f"from benchmarks.cluster import pretend; pretend({str(file)!r}, {machines}, {cases})"
        )
        with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as cluster:
            try:
                until(file.exists, 300)
                case = "matmul:" + ",".join(map(str, range(1, cases + 1)))
                line = [*HARNESS, "compare", case, "--cluster", file, "--out", out]
                quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                client = subprocess.Popen(line + ["--spread"] * spread, **quiet)
                _, status, used = os.wait4(client.pid, 0)
            finally:
                cluster.kill()
        assert status == 0, status
        print(
            f"{machines} machines, {cases} cases {'in all' if spread else 'on each'}: "
            f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1e3:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (sweep, calibrate, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--trials", type=int, default=25)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        parts[options.part](Path(temporary), options)
