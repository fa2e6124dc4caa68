"""Telling the user why a GPU goes unused, and which framework would use it.

An *adapter* is the plugin for one framework. A *contender* is an adapter that takes part in the
run, in one Python interpreter, and its `spec` says which adapter and interpreter those are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.planning.contenders import ContenderSpec, DiscoveredContender
from harness.run import gpus
from harness.run.choosing import optional_spec
from harness.run.examining import examine
from harness.run.pool import Pool
from harness.wire import messages


@dataclass(frozen=True)
class SpareAdapter:
    """An adapter that takes no part in the run, and that finds GPUs by other means than CUDA's."""

    adapter: messages.Description
    gpu_names: set[str]
    """The names of the GPUs that it could use. This is empty if it is not installed."""


def find_spare_adapters(pool: Pool, specs: Sequence[ContenderSpec]) -> list[SpareAdapter]:
    """Return the spare adapters, having started each installed one to ask for its GPUs."""
    taking_part = {spec.adapter for spec in specs}
    spares = []
    for adapter in pool.catalog:
        # `masks_gpus` means that its GPUs are those of CUDA_VISIBLE_DEVICES.
        if adapter.masks_gpus or adapter.name in taking_part:
            continue
        gpu_names = set()
        if adapter.installed:
            # Only its devices are wanted, so it is given no example cases to show its code for.
            contender = examine(pool, optional_spec(adapter.name), examples=[])
            pool.close_contender(contender.spec)
            gpu_names = _gpu_names(contender)
        spares.append(SpareAdapter(adapter, gpu_names))
    return spares


def explain_gpus(
    contenders: Sequence[DiscoveredContender], spares: Sequence[SpareAdapter]
) -> tuple[str | None, list[str]]:
    """Return why no contender has a GPU, and a list of warnings.

    If some contender has one, the reason is None, and the warnings are about GPUs that go unused
    and contenders that cannot use them. Otherwise all of that is in the reason.
    """
    why_machine_has_none = gpus.why_no_gpu()
    notes = list(_unused_gpu_notes(contenders, spares))
    if not why_machine_has_none:
        for contender in contenders:
            if contender.why_no_gpu:
                notes.append(f"{contender.spec.label} cannot use the GPU: {contender.why_no_gpu}")
    if any(contender.gpus for contender in contenders):
        return None, notes
    if notes:
        return "; ".join(notes), []
    return why_machine_has_none or "these frameworks run only on the CPU", []


def _unused_gpu_notes(
    contenders: Sequence[DiscoveredContender], spares: Sequence[SpareAdapter]
) -> Iterator[str]:
    """Yield a note for each GPU that no contender uses, and that a spare adapter could."""
    used: set[str] = set()
    for contender in contenders:
        used |= _gpu_names(contender)
    for spare in spares:
        adapter = spare.adapter
        for gpu in sorted(spare.gpu_names - used):
            yield f"{gpu} is unused: add {adapter.name} to --frameworks to run on it"
        if not adapter.installed and not used:
            remedy = f"pip install {adapter.install}, and add {adapter.name} to --frameworks"
            for maker in gpus.other_makers():
                yield f"an {maker} GPU is unused: {remedy}"


def _gpu_names(contender: DiscoveredContender) -> set[str]:
    return {contender.record.devices[device] for device in contender.gpus}
