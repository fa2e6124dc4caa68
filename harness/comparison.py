"""The pipeline behind `compare`: options → plan → workers → results."""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness import __version__, gpus, machine, storage
from harness.cases import plan_cases
from harness.errors import InputError, Interrupted
from harness.gate import apply_gate
from harness.inputs import describe_inputs, read_data, save_labels, source_names
from harness.options import command_line, parse_options
from harness.plan import plan_cells, require_possible
from harness.results import Results, Settings
from harness.run.case import Run, measure_case
from harness.run.folder import Folder, claim
from harness.run.pitfalls import measure_ways
from harness.run.resume import require_same_conditions, resumed_settings
from harness.run.roster import Progress, assemble, gpu_notes
from harness.run.workers import Pool
from harness.workloads.base import Case


def run_comparison(
    options: Mapping[str, Any],
    sources: Sequence[Any],
    out: Path | None,
    resume: bool,
    progress: Progress,
    announce: Progress,
) -> tuple[Results, Path]:
    """`sources` are the --data files or arrays. Returns the results and their folder."""
    started = time.monotonic()
    given = parse_options({**options, "data": source_names(sources) or None})
    if resume and not (out and out.is_dir()):
        raise InputError("--resume needs --out, with the folder of the run to finish")
    with claim(out, resume) as folder:
        # A run killed before its first save has nothing to go on from, and starts again.
        earlier = storage.load(folder.path) if (folder.path / storage.RESULTS).exists() else None
        if resume and not earlier:
            announce(f"{out} holds no results to resume: starting anew, with the options given now")
        settings = resumed_settings(earlier, given) if earlier else Settings(**given)
        settings.threads = settings.threads or [machine.usable_cores()]
        data = read_data(settings, sources or settings.data)
        for matrix in data:
            announce(f"{matrix.name}: {matrix.summary}")
        cases = plan_cases(settings, data)

        with Pool(folder.scratch, folder.log, settings.timeout, settings.gpu_memory) as pool:
            run, cases, results = _enter(pool, settings, cases, progress)
            results.inputs = describe_inputs(data, cases)
            if earlier:
                require_same_conditions(earlier, results)
                results = earlier
            if settings.save_outputs:
                save_labels(data, folder.outputs)
            _measure(run, cases, results, folder, started - results.wall_s)
    return results, folder.path


def _enter(
    pool: Pool, settings: Settings, cases: list[Case], progress: Progress
) -> tuple[Run, list[Case], Results]:
    """Start the contenders, and plan a cell for everything that they will be asked."""
    warnings = [f"another process is using {gpu}, and may slow it" for gpu in gpus.nvidia().busy]
    workloads = list({case.workload.name: case.workload for case in cases}.values())
    entrants = assemble(pool, settings.frameworks, settings.threads[0], workloads, progress)
    described = machine.describe()
    if settings.devices == ["cpu"]:
        warnings = []
    else:
        described.no_gpu, notes = gpu_notes(pool, entrants, settings.threads[0])
        warnings += notes
        if not (described.no_gpu or settings.cases or settings.preset):
            cases = plan_cases(settings, [], with_gpu=True)
    require_possible(settings, entrants, described.no_gpu)
    results = Results(
        kind="compare",
        harness=__version__,
        started=datetime.now(UTC).replace(microsecond=0),
        command=command_line(settings),
        machine=described,
        settings=settings,
        contenders=[entrant.record for entrant in entrants],
        pending=[case.text for case in cases],
        cells=[cell for case in cases for cell in plan_cells(case, entrants, settings)],
        warnings=warnings,
    )
    return Run(pool, entrants, settings, progress), cases, results


def _measure(run: Run, cases: list[Case], results: Results, folder: Folder, started: float) -> None:
    """Measure the pending cases, saving after each. Whatever happens, publish what there is."""
    try:
        storage.save(results, folder.path)
        for place, case in enumerate(cases, start=1):
            if case.text in results.pending:
                run.step = f"[{place}/{len(cases)}] "
                _add_case(run, case, results, folder)
                results.wall_s = time.monotonic() - started
                storage.save(results, folder.path)
    except KeyboardInterrupt:
        raise Interrupted(results, folder.path) from None
    finally:
        results.complete = not results.pending
        folder.publish(results)


def _add_case(run: Run, case: Case, results: Results, folder: Folder) -> None:
    """A case enters the results whole or not at all."""
    cells = plan_cells(case, run.entrants, run.settings)
    distances = measure_case(run, case, cells, folder.outputs)
    ways = measure_ways(run, case, cells) if run.settings.preset == "pitfalls" else []
    measured = {cell.id: cell for cell in cells}
    results.cells = [measured.get(cell.id, cell) for cell in results.cells]
    results.distances += distances
    results.ways += ways
    if run.settings.fail_slower is not None:
        fired, undecided = apply_gate(cells, run.settings.fail_slower)
        results.gate += fired
        results.warnings += undecided
    results.pending.remove(case.text)
