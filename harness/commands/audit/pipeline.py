"""The steps of `audit`: read the options, start the contenders, question each, and publish.

An audit tries each framework's own functions on inputs whose answers are known. A *contender* is a
framework under a label, and it runs in *worker* processes. A *subject* is one contender on one
device, and a *finding* is one question with the subject's answer.
"""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from harness.commands.audit.answers import cosine_findings, matmul_findings
from harness.commands.audit.recipe import safe_recipe
from harness.commands.audit.repeats import same_bits_findings
from harness.commands.audit.subject import Subject
from harness.commands.audit.user_data import sample_rows_by_norm, user_data_findings
from harness.commands.publish import publishing
from harness.model.dtypes import DTYPES
from harness.model.results import Finding, Results, Settings
from harness.planning.experiment import Experiment
from harness.planning.options import command_line, parse_options
from harness.planning.plan import devices_for, require_possible
from harness.run.context import Progress, Run
from harness.run.discovery import discover
from harness.run.folder import claim
from harness.run.inputs import describe_inputs, read_data
from harness.run.worker_handle import WorkerKey
from harness.wire.arrays import Array
from harness.wire.errors import InputError
from harness.workloads.cosine import WORKLOAD as COSINE

# All but tf32, which is a setting for float32 products. An audit changes no setting.
AUDITED_DTYPES = [name for name, dtype in DTYPES.items() if dtype.precision == "strict"]


def run_audit(
    options: Mapping[str, Any],
    out: Path | None,
    progress: Progress,
    announce: Callable[[str], None],
) -> tuple[list[Results], Path]:
    """Run an audit. Return its results, in a list of one, and the folder that holds them.

    If `out` is None, a new folder is made. `announce` prints a line for the user.
    """
    settings = _audit_settings(options)
    command = _command_to_repeat(settings)
    with claim(out) as folder:  # this makes the output folder and locks it
        data = read_data(settings, settings.data, announce)
        with discover(Experiment(settings), progress, folder, workloads=[COSINE]) as run:
            require_possible(run)  # refuse options that no contender can meet, such as a device
            results = run.new_results(
                kind="audit", command=command, inputs=describe_inputs(data, [])
            )
            # The results and the report are written however this block ends.
            with publishing({folder.path: results}, folder):
                user_rows = sample_rows_by_norm(data[0]) if data else None
                for subject in _subjects(run, results):
                    progress(f"auditing {subject.key.spec.label} on {subject.key.device}")
                    results.findings += _all_findings(subject, settings, user_rows)
                    _store_recipe(subject, results)
                    # The subject's workers would go on holding memory while paused.
                    run.pool.close_contender(subject.key.spec)
    return [results], folder.path


def _audit_settings(options: Mapping[str, Any]) -> Settings:
    """Return the settings for these options. Without --data, the default is every dtype."""
    parsed = parse_options(options)
    # A user's numbers need not fit the half types, so those are audited on them only when named.
    if "data" not in parsed:
        parsed.setdefault("dtypes", AUDITED_DTYPES)
    settings = Settings(**parsed)
    if set(settings.dtypes) - set(AUDITED_DTYPES):
        raise InputError("an audit finds out whether float32 is tf32: give --dtypes float32")
    return settings


def _command_to_repeat(settings: Settings) -> str:
    """Return the command line that repeats this audit."""
    command = command_line(settings, "audit")
    # `command_line` omits --dtypes float32 as the default, but an audit's default is every dtype.
    if not settings.data and settings.dtypes == Settings().dtypes:
        command += " --dtypes float32"
    return command


def _subjects(run: Run, results: Results) -> Iterator[Subject]:
    """Yield each contender on each device where it can be audited.

    A contender that failed to start adds an error to `results`, and a missing device a warning.
    """
    for contender in run.contenders:
        label, failure = contender.spec.label, contender.failure
        if failure and failure.status != "unavailable":
            results.findings.append(_failed_to_start(label, failure.reason))
            continue
        for device in devices_for(run, contender):
            if device in contender.record.devices:
                yield Subject(run.pool, WorkerKey(contender.spec, device, run.pool.threads))
            elif not failure:
                results.warnings.append(f"{label} was not audited: it has no {device}")


def _failed_to_start(label: str, reason: str) -> Finding:
    """Return the finding that stands for all the questions of a contender that did not start."""
    return Finding(
        id=f"Starting/{label}",
        topic="Starting",
        question="importing the framework",
        contender=label,
        device="cpu",
        dtype="any",
        expected="it starts",
        got=reason,
        outcome="error",
    )


def _all_findings(subject: Subject, settings: Settings, user_rows: Array | None) -> list[Finding]:
    """Put every question to the subject. `user_rows` is None without --data."""
    dtypes = [DTYPES[name] for name in settings.dtypes]
    findings = list(cosine_findings(subject, dtypes))
    findings += matmul_findings(subject, dtypes)
    if user_rows is not None:
        for dtype in dtypes:
            findings += user_data_findings(subject, dtype, user_rows)
    findings += same_bits_findings(subject, dtypes)
    return findings


def _store_recipe(subject: Subject, results: Results) -> None:
    """Store in `results` the contender's safe recipe: a script for its adapter's own cosine.

    Of several devices, the last one's is kept.
    """
    recipe = safe_recipe(subject.pool[subject.key])
    for contender in results.contenders:
        if contender.label == subject.key.spec.label:
            contender.code = {COSINE.name: recipe} if recipe else {}
