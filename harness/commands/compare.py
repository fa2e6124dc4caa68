"""`compare`: discover → plan → reference → measure → publish."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.commands.pitfalls import measure_pitfalls, sampling_s
from harness.commands.publish import add_case, publishing
from harness.data.matrix import Matrix
from harness.model import storage
from harness.model.results import Results
from harness.model.units import rough_duration
from harness.planning import presets
from harness.planning.options import command_line, parse_options
from harness.planning.plan import NOT_RUN, PlannedCase, plan
from harness.run import gpus, inputs, resume
from harness.run.discovery import Progress, Run, discover, silent
from harness.run.folder import Folder, claim
from harness.run.forecast import forecast
from harness.run.measure import measure
from harness.run.reference import reference_for
from harness.workloads.base import Case, built_in
from harness.workloads.plain import PlainWorkload


def run_comparison(
    options: Mapping[str, Any],
    sources: Sequence[Any],
    out: Path | None,
    resuming: bool,
    progress: Progress = silent,
    announce: Callable[[str], None] = silent,
    plain: Sequence[Case] = (),
) -> tuple[Results, Path]:
    """`sources` are the --data files or arrays, and `plain` the cases of plain functions."""
    asked = options.get("queries")
    name = (
        None if asked is None else inputs.source_names([asked])[0].replace("<array 1>", "<queries>")
    )
    given = parse_options(
        {**options, "data": inputs.source_names(sources) or None, "queries": name}
    )
    defaults = [built_in()[name] for name in presets.DEFAULT]
    with claim(out, resuming) as folder:
        if resuming and not folder.earlier:
            announce(f"{out} holds no results to resume: starting anew, with the options given now")
        settings = resume.settings_for(folder.earlier, given)
        data = inputs.read_data(settings, sources or settings.data, announce)
        queries = inputs.read_queries(
            settings, settings.queries if asked is None else asked, announce
        )
        cards = gpus.nvidia().cards if settings.devices != ["cpu"] else []
        busy = [card.record.device for card in cards if card.is_busy()]  # before we use them

        with discover(
            settings, progress, folder, data, defaults, given=plain, queries=queries
        ) as run:
            run.warnings[:0] = (f"another process is using {gpu}, and may slow it" for gpu in busy)
            cases = plan(run)
            results = _unmeasured(run, cases, [*data, *filter(None, [queries])], folder)
            with publishing(results, folder):
                cases = resume.to_measure(results, cases)
                if settings.preset:
                    seconds = forecast(run, cases) + sampling_s(run, cases)
                    announce(f"This should take about {rough_duration(seconds)}.")
                for case in cases:
                    with reference_for(run, case) as reference:
                        cells, distances = measure(run, case, reference, folder.outputs)
                        pitfalls = measure_pitfalls(run, case, reference, cells)
                    run.note_modules(results)
                    add_case(results, folder, cells, distances, pitfalls)
    return results, folder.path


def _unmeasured(run: Run, cases: list[PlannedCase], data: list[Matrix], folder: Folder) -> Results:
    """Results in which every case is pending, or the earlier ones if they can be resumed."""
    plain = cases[0].case.workload
    results = run.new_results(
        kind="compare",
        command=plain.call(run.settings)
        if isinstance(plain, PlainWorkload)
        else command_line(run.settings),
        inputs=inputs.describe_inputs(data, run.cases),
        pending=[each.case.text for each in cases],
        cells=[cell.record(cell.refusal or NOT_RUN) for each in cases for cell in each.cells],
    )
    if folder.earlier:
        resume.require_same_conditions(run, folder.earlier, results)
        results = folder.earlier
    if run.settings.save_outputs:
        inputs.save_labels(data, folder.outputs)
    storage.save(results, folder.path)
    return results
