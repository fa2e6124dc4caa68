"""The machine's GPUs as the driver reports them, and hiding them from a worker."""

import os
import platform
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pynvml

from harness.model.results import Gpu

MASKS = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")  # ROCm obeys the first, else the second
OTHER_MAKERS = {"0x1002": "AMD", "0x8086": "Intel"}
# NVML's numbers.
SM_CLOCK, MEMORY_CLOCK, EXCLUSIVE_PROCESS = 1, 2, 3
THROTTLES = {
    0x4: "its power limit",
    0x8: "a hardware slowdown",
    0x60: "heat",
    0x80: "a power brake",
}


def _ask(query: str, *arguments: object) -> Any:
    """None if this card, driver or binding does not answer, which must cost only that answer."""
    try:
        return getattr(pynvml, f"nvml{query}")(*arguments)
    except (pynvml.NVMLError, AttributeError):
        return None


@dataclass(frozen=True)
class Reading:
    """A card's clocks at one moment."""

    sm_mhz: int | None
    memory_mhz: int | None
    throttles: list[str]


@dataclass(frozen=True)
class Card:
    """An NVIDIA GPU, or a MIG instance of one."""

    record: Gpu
    handle: object
    board: object
    """The whole card, which has the clocks."""
    exclusive: bool
    """Whether it takes one process at a time."""

    def is_busy(self) -> bool:
        return bool(_ask("DeviceGetComputeRunningProcesses", self.handle))

    def free_bytes(self) -> int | None:
        return getattr(_ask("DeviceGetMemoryInfo", self.handle), "free", None)

    def highest_sm_mhz(self) -> int | None:
        return _ask("DeviceGetMaxClockInfo", self.board, SM_CLOCK) or None

    def read_clocks(self) -> Reading:
        names = (f"DeviceGetCurrentClocks{word}Reasons" for word in ("Event", "Throttle"))
        bits = next(filter(None, (_ask(name, self.board) for name in names)), 0)  # renamed in 535
        sm, memory = (_ask("DeviceGetClockInfo", self.board, n) for n in (SM_CLOCK, MEMORY_CLOCK))
        return Reading(sm, memory, [cause for mask, cause in THROTTLES.items() if bits & mask])


@dataclass
class Nvidia:
    cards: list[Card] = field(default_factory=list)
    """Those that this process may use, numbered within an inherited CUDA_VISIBLE_DEVICES."""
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


@cache
def _start_driver() -> str | None:
    """Why it did not start. It is left running, since clocks are read after every turn."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError_LibraryNotFound:
        return "no NVIDIA driver is installed"
    except pynvml.NVMLError as error:
        return f"the NVIDIA driver did not start ({error})"
    return None


def _find(entry: str, boards: list[Any]) -> tuple[Any, Any]:
    """The handle and the board that an entry of the mask selects, or two Nones."""
    if entry.startswith("MIG-"):
        instance = _ask("DeviceGetHandleByUUID", entry)
        board = instance and _ask("DeviceGetDeviceHandleFromMigDeviceHandle", instance)
        return instance, instance if board is None else board
    for index, board in enumerate(boards):
        if board is None:  # it has fallen off the bus
            continue
        if entry == str(index) or (_ask("DeviceGetUUID", board) or "").startswith(entry):
            # Of a card that is split, CUDA takes the first instance.
            split = (_ask("DeviceGetMigMode", board) or [0])[0]
            places = range(_ask("DeviceGetMaxMigDeviceCount", board) or 0) if split else []
            instances = (_ask("DeviceGetMigDeviceHandleByIndex", board, place) for place in places)
            return next(filter(None, instances), board), board
    return None, None


def nvidia() -> Nvidia:
    if problem := _start_driver():
        return Nvidia(problem=problem)
    found, entries = Nvidia(installed=_ask("DeviceGetCount") or 0), inherited_mask()[1]
    boards = [_ask("DeviceGetHandleByIndex", index) for index in range(found.installed)]
    for number, entry in enumerate(map(str, range(len(boards))) if entries is None else entries):
        handle, board = _find(entry, boards)
        if handle is None:
            continue
        capability = _ask("DeviceGetCudaComputeCapability", board)
        record = Gpu(
            device=f"gpu:{number}",
            name=_ask("DeviceGetName", handle) or "NVIDIA GPU",
            memory_bytes=getattr(_ask("DeviceGetMemoryInfo", handle), "total", 0),
            driver=_ask("SystemGetDriverVersion") or "0",
            capability=capability and float("{}.{}".format(*capability)),
        )
        exclusive = _ask("DeviceGetComputeMode", board) == EXCLUSIVE_PROCESS
        found.cards.append(Card(record, handle, board, exclusive))
    return found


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
    if sys.platform == "darwin":
        return None if platform.machine() == "arm64" else "only Macs with Apple's chips offer a GPU"
    variable, entries = inherited_mask()
    found = nvidia()
    # The driver may refuse to look up a MIG instance that CUDA can use.
    if found.cards or any(entry.startswith("MIG-") for entry in entries or []):
        return None
    if entries == [] or (entries and found.installed):
        return f"{variable}={os.environ[variable]} hides every GPU: unset it to use them"
    return None if other_makers() else f"{found.problem}, and no other GPU was found"
