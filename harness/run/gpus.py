"""The machine's GPUs as the driver reports them, and hiding them from a worker."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pynvml

from harness.model.results import Gpu

MASKS = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")  # ROCm obeys the first, else the second
OTHER_MAKERS = {"0x1002": "AMD", "0x8086": "Intel"}


@dataclass
class Nvidia:
    gpus: list[Gpu] = field(default_factory=list)
    """Those that this process may use, numbered within an inherited CUDA_VISIBLE_DEVICES."""
    busy: list[str] = field(default_factory=list)
    """Those of them that another process computes on."""
    installed: int = 0
    problem: str = "no NVIDIA GPU was found"


def inherited_mask() -> tuple[str, list[str] | None]:
    """The variable that selects GPUs, and its entries up to the first that ends the list."""
    for variable in MASKS:
        if variable in os.environ:
            entries = [entry.strip() for entry in os.environ[variable].split(",")]
            ends = [i for i, entry in enumerate(entries) if not entry or entry.startswith("-")]
            return variable, entries[: min(ends, default=len(entries))]
    return MASKS[-1], None


def mask(device: str) -> dict[str, str]:
    """The variables under which a process sees only `device`."""
    variable, entries = inherited_mask()
    if device == "cpu":
        return {variable: "-1", MASKS[-1]: "-1"}
    number = int(device.removeprefix("gpu:"))
    return {variable: entries[number] if entries and number < len(entries) else str(number)}


def nvidia() -> Nvidia:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError_LibraryNotFound:
        return Nvidia(problem="no NVIDIA driver is installed")
    except pynvml.NVMLError as error:
        return Nvidia(problem=f"the NVIDIA driver did not start ({error})")
    found = Nvidia()
    # A card that has fallen off the bus, or a query that this driver lacks, must not end the run.
    with suppress(pynvml.NVMLError):
        found.installed = pynvml.nvmlDeviceGetCount()
        handles = list(map(pynvml.nvmlDeviceGetHandleByIndex, range(found.installed)))
        entries = inherited_mask()[1]
        if entries is not None:
            handles = [
                handle
                for entry in entries
                for index, handle in enumerate(handles)
                if entry == str(index) or pynvml.nvmlDeviceGetUUID(handle).startswith(entry)
            ]
        for number, handle in enumerate(handles):
            gpu = Gpu(
                device=f"gpu:{number}",
                name=pynvml.nvmlDeviceGetName(handle),
                memory_bytes=pynvml.nvmlDeviceGetMemoryInfo(handle).total,
                driver=pynvml.nvmlSystemGetDriverVersion(),
            )
            found.gpus.append(gpu)
            with suppress(pynvml.NVMLError):
                if pynvml.nvmlDeviceGetComputeRunningProcesses(handle):
                    found.busy.append(gpu.device)
    pynvml.nvmlShutdown()
    return found


def total_memory(device: str) -> int | None:
    return next((gpu.memory_bytes for gpu in nvidia().gpus if gpu.device == device), None)


def other_makers() -> list[str]:
    """The makers of the GPUs that are not NVIDIA's. Known only on Linux."""
    vendors = (
        path.read_text().strip() for path in Path("/sys/class/drm").glob("renderD*/device/vendor")
    )
    return sorted({OTHER_MAKERS[vendor] for vendor in vendors if vendor in OTHER_MAKERS})


def any_to_mask() -> bool:
    """Whether a worker could see more devices than a CPU worker does."""
    entries = inherited_mask()[1]
    if entries is not None:
        return bool(entries)
    return bool(nvidia().installed) or any(
        Path(p).exists() for p in ("/dev/kfd", "/dev/dxg", "/dev/nvidiactl")
    )


def why_none() -> str | None:
    """Why no framework can see a GPU, or None if the machine offers one."""
    variable, entries = inherited_mask()
    found = nvidia()
    if found.gpus:
        return None
    if entries == [] or (entries and found.installed):
        return f"{variable}={os.environ[variable]} hides every GPU: unset it to use them"
    return None if other_makers() else f"{found.problem}, and no other GPU was found"
