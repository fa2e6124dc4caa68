"""The pipeline behind `audit`: options → contenders → findings → results."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from harness.commands.audit.answers import cosines, products
from harness.commands.audit.own_data import own_data, rows_by_norm
from harness.commands.audit.recipe import safe_recipe
from harness.commands.audit.repeats import same_bits
from harness.commands.audit.subject import Subject
from harness.commands.publish import publishing
from harness.model.dtypes import DTYPES
from harness.model.results import Finding, Results, Settings
from harness.planning.options import command_line, parse_options
from harness.planning.plan import devices_for, require_possible
from harness.run.discovery import Progress, Run, discover
from harness.run.folder import claim
from harness.run.inputs import describe_inputs, read_data
from harness.run.workers import WorkerKey
from harness.wire.arrays import Array
from harness.wire.errors import InputError
from harness.workloads.cosine import WORKLOAD as COSINE

STORED_DTYPES = [name for name, dtype in DTYPES.items() if dtype.precision == "strict"]


def run_audit(
    options: Mapping[str, Any],
    out: Path | None,
    progress: Progress,
    announce: Callable[[str], None],
) -> tuple[list[Results], Path]:
    given = parse_options(options)
    # A user's numbers need not fit the half types, so those are audited on them only when named.
    if "data" not in given:
        given.setdefault("dtypes", STORED_DTYPES)
    settings = Settings(**given)
    if set(settings.dtypes) - set(STORED_DTYPES):
        raise InputError("an audit finds out whether float32 is tf32: give --dtypes float32")
    command = command_line(settings, "audit")
    if not settings.data and settings.dtypes == Settings().dtypes:
        command += " --dtypes float32"  # which only `compare` takes for granted
    with claim(out) as folder:
        data = read_data(settings, settings.data, announce)
        with discover(settings, progress, folder, workloads=[COSINE]) as run:
            require_possible(run)
            results = run.new_results(
                kind="audit", command=command, inputs=describe_inputs(data, [])
            )
            with publishing({folder.path: results}, folder):
                rows = rows_by_norm(data[0]) if data else None
                for subject in _subjects(run, results):
                    progress(f"auditing {subject.key.spec.label} on {subject.key.device}")
                    results.findings += _findings(subject, settings, rows)
                    _note_recipe(subject, results)
                    run.pool.close(subject.key.spec)  # its three workers hold memory while paused
    return [results], folder.path


def _subjects(run: Run, results: Results) -> Iterator[Subject]:
    """Those that can be asked. A broken one leaves an error."""
    for contender in run.contenders:
        label, failure = contender.spec.label, contender.failure
        if failure and failure.status != "unavailable":
            results.findings.append(
                Finding(
                    id=f"Starting/{label}",
                    topic="Starting",
                    question="importing the framework",
                    contender=label,
                    device="cpu",
                    dtype="any",
                    expected="it starts",
                    got=failure.reason,
                    outcome="error",
                )
            )
            continue
        for device in devices_for(run, contender):
            if device in contender.record.devices:
                yield Subject(run.pool, WorkerKey(contender.spec, device, run.pool.threads))
            elif not failure:
                results.warnings.append(f"{label} was not audited: it has no {device}")


def _note_recipe(subject: Subject, results: Results) -> None:
    """Store the contender's safe recipe. Of several devices, the last one's is kept."""
    recipe = safe_recipe(subject.pool[subject.key])
    for contender in results.contenders:
        if contender.label == subject.key.spec.label:
            contender.code = {COSINE.name: recipe} if recipe else {}


def _findings(subject: Subject, settings: Settings, rows: Array | None) -> list[Finding]:
    dtypes = [DTYPES[name] for name in settings.dtypes]
    found = [*cosines(subject, dtypes), *products(subject, dtypes)]
    if rows is not None:
        found += [finding for dtype in dtypes for finding in own_data(subject, dtype, rows)]
    return [*found, *same_bits(subject, dtypes)]
