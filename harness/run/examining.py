"""Examining a contender: starting its worker, and asking for its version, devices and code."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from harness.model.results import Contender
from harness.planning.contenders import ContenderSpec, DiscoveredContender
from harness.planning.plan import contender_tasks
from harness.run import builds, gpus
from harness.run.pool import Pool
from harness.run.worker_handle import EVERY_DEVICE, Worker, WorkerKey
from harness.wire import messages
from harness.wire.errors import Failure, InputError
from harness.workloads.base import Case


def examine_best_build(
    pool: Pool, spec: ContenderSpec, examples: Sequence[Case]
) -> DiscoveredContender:
    """Examine a contender in its framework's GPU build, or as it is if no such build runs.

    A GPU build that runs serves every device, the CPU included.
    """
    build = _find_gpu_build(pool, spec)
    problem = build.problem if build else None
    if build and build.python:
        gpu_spec = replace(spec, gpu_build=build.interpreter, named=False)
        contender = examine(pool, gpu_spec, examples)
        if not contender.failure:
            _record_gpu_build(pool, contender, build)
            return contender
        problem = f"its GPU build does not run: {contender.failure.reason}"
        problem = problem.replace(str(build.interpreter), build.display_path)
    if not problem:
        return examine(pool, spec, examples)

    # If the framework is missing here too, the build's problem is the reason to give.
    contender = examine(pool, replace(spec, named=False), examples)
    if contender.failure and contender.failure.status == "unavailable":
        contender.failure = Failure("unavailable", problem)
        contender.record.problem = problem
    if not contender.gpus:
        contender.why_no_gpu = problem
    return contender


def _find_gpu_build(pool: Pool, spec: ContenderSpec) -> builds.GpuBuild | None:
    """Return the GPU build of the contender's framework, unless the user chose its interpreter."""
    if spec.python:
        return None
    installed = builds.installed()
    if not installed:
        return None
    with suppress(Failure):  # examining the contender will say why
        for module in pool.cpu_worker(spec).describe().requires:
            if module in installed:
                return installed[module]
    return None


def _record_gpu_build(pool: Pool, contender: DiscoveredContender, build: builds.GpuBuild) -> None:
    """Note that the contender runs in this build, and drop the GPUs that the build cannot use."""
    contender.record.python = build.display_path
    if not contender.gpus:
        contender.why_no_gpu = (
            f"its GPU build, {build.display_path}, finds no card that CUDA can start: "
            "what it printed is in a run's workers.log"
        )
    for device, card in pool.cards.items():
        if reason := build.why_unsupported(card.record):
            contender.record.devices.pop(device, None)
            contender.why_no_gpu = reason


def examine(pool: Pool, spec: ContenderSpec, examples: Sequence[Case]) -> DiscoveredContender:
    """Start a contender's worker, and return what it reports, with its code for the `examples`.

    A contender that does not start is returned with its failure. But if the user named it and it is
    not installed, this raises InputError.
    """
    worker = pool.cpu_worker(spec)
    record = Contender(label=spec.label, adapter=spec.adapter, python=spec.python)
    contender = DiscoveredContender(spec, record)
    try:
        build = _describe_build(pool, worker, spec)
        record.version = build.version
        record.details = build.details
        record.devices = build.devices
        record.known_slowness = build.known_slowness
        contender.why_no_gpu = build.why_no_gpu
    except Failure as failure:
        if spec.named and failure.status == "unavailable":
            raise InputError(f"{spec.adapter}: {failure.reason}") from None
        contender.failure = failure
        record.problem = failure.reason
    if adapter := worker.description:
        contender.adapter = adapter
        record.sha256 = adapter.sha256
        if not spec.labelled:  # a label that the user chose is the name that they know
            record.display_name = adapter.display_name or None
        if spec.is_file and not spec.labelled:
            contender.relabel(adapter.name)
    if not contender.failure:
        for case in examples:
            _record_code(pool, worker, contender, case)
    return contender


def _describe_build(pool: Pool, cpu_worker: Worker, spec: ContenderSpec) -> messages.Build:
    """Return the framework's version, and all the devices that it can use."""
    build = cpu_worker.request(messages.DescribeBuild())
    if cpu_worker.masks_gpus and gpus.any_to_mask():
        # The GPUs are hidden from a CPU worker, so another one has to look for them.
        unmasked = pool[WorkerKey(spec, EVERY_DEVICE, pool.threads)]
        build = unmasked.request(messages.DescribeBuild())
        unmasked.close()
    return build


def _record_code(pool: Pool, worker: Worker, contender: DiscoveredContender, case: Case) -> None:
    """Add the source code that the contender runs for this case to its record."""
    tasks, refusal = contender_tasks(contender, case, approximate=bool(pool.settings.min_recall))
    if refusal:
        return
    try:
        sources = [worker.request(messages.ReadSource(task)) for task in tasks.values()]
    except Failure:  # its cells will say why
        return
    distinct_sources = dict.fromkeys(source for source in sources if source)
    if code := "\n".join(distinct_sources):
        earlier = contender.record.code.get(case.workload.name)
        contender.record.code[case.workload.name] = f"{earlier}\n{code}" if earlier else code
