"""The cells of a run: case × contender × device × dtype × mode × threads."""

from collections.abc import Sequence
from itertools import product

from harness.errors import InputError
from harness.results import Cell, Settings
from harness.run.roster import Entrant
from harness.workloads.base import Case

EAGER, COMPILED = "eager", "compiled"
NOT_RUN = "the run ended before this case: finish it with --resume"


def _gpus(entrants: Sequence[Entrant]) -> list[str]:
    return list(dict.fromkeys(gpu for entrant in entrants for gpu in entrant.gpus))


def require_possible(settings: Settings, entrants: Sequence[Entrant], no_gpu: str | None) -> None:
    """What was asked for by name must exist for at least one contender."""
    found = _gpus(entrants)
    for device in settings.devices:
        if device != "cpu" and not (found if device == "gpu" else device in found):
            why = f"the GPUs are {', '.join(found)}" if found else no_gpu
            raise InputError(f"--devices {device}: {why}")
    modes = dict.fromkeys([EAGER, COMPILED, *(mode for e in entrants for mode in e.modes)])
    for mode in settings.modes:
        if mode not in modes:
            raise InputError(
                f"--modes takes {', '.join(modes)} with these frameworks, not {mode!r}"
            )
    if settings.fail_slower is not None and len(entrants) < 2:
        raise InputError("--fail-slower needs two contenders, as in --frameworks old=...,new=...")


def devices_for(entrant: Entrant, settings: Settings, entrants: Sequence[Entrant]) -> list[str]:
    if not settings.devices:
        return list(entrant.record.devices) or ["cpu" if entrant.failure else "gpu:0"]
    gpus = entrant.gpus or _gpus(entrants)[:1]
    named = (gpus if device == "gpu" else [device] for device in settings.devices)
    return list(dict.fromkeys(device for devices in named for device in devices))


def _modes(entrant: Entrant, settings: Settings, case: Case) -> list[str]:
    named = (entrant.modes or [mode] if mode == COMPILED else [mode] for mode in settings.modes)
    return list(dict.fromkeys([*(m for modes in named for m in modes), *case.workload.extra_modes]))


def plan_cells(case: Case, entrants: Sequence[Entrant], settings: Settings) -> list[Cell]:
    """In the options' order. A cell that can run is `skipped` until it has."""
    cells = []
    for entrant in entrants:
        label = entrant.spec.label
        devices, modes = devices_for(entrant, settings, entrants), _modes(entrant, settings, case)
        for device, dtype, mode, threads in product(
            devices, settings.dtypes, modes, settings.threads
        ):
            status, reason = "skipped", NOT_RUN
            if entrant.failure:
                status, reason = entrant.failure.status, entrant.failure.reason
            elif device not in entrant.record.devices:
                why = f": {entrant.why_no_gpu}" if entrant.why_no_gpu and device != "cpu" else ""
                status, reason = "unavailable", f"it has no {device}{why}"
            cell = {
                "id": f"{case.text}/{label}/{device}/{dtype}/{mode}/t{threads}",
                "case": case.text,
                "contender": label,
                "workload": case.workload.name,
                "shape": case.shape,
                "params": case.params,
                "dtype": dtype,
                "device": device,
                "mode": mode,
                "threads": threads,
                "status": status,
                "reason": reason,
            }
            cells.append(Cell.model_validate(cell))
    return cells
