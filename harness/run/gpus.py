"""The machine's GPUs as the driver reports them, and hiding them from a worker.

NVIDIA's GPUs are read through NVML, the driver's management library. A *mask* is an environment
variable, such as CUDA_VISIBLE_DEVICES, that lists the GPUs which a process may see. With MIG, one
physical *board* is split into *instances*, each of which acts as a GPU of its own. A
*worker* is a child process that runs one framework on one device.
"""

import os
import platform
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pynvml

from harness.model.results import Gpu

CUDA_MASK = "CUDA_VISIBLE_DEVICES"
MASKS = ("HIP_VISIBLE_DEVICES", CUDA_MASK)  # ROCm obeys the first, or else the second
MAKERS_BY_PCI_ID = {"0x1002": "AMD", "0x8086": "Intel"}
WSL_DEVICE_FILE = "/dev/dxg"
GPU_DEVICE_FILES = ("/dev/kfd", WSL_DEVICE_FILE, "/dev/nvidiactl")  # ROCm's, WSL's and NVIDIA's

# NVML's numbers for two clocks and a compute mode, and its bit masks for why a clock is lowered.
SM_CLOCK = 1
MEMORY_CLOCK = 2
EXCLUSIVE_PROCESS = 3
WDDM = 0  # the driver model of Windows's display driver
THROTTLE_CAUSES = {
    0x4: "its power limit",
    0x8: "a hardware slowdown",
    0x60: "heat",
    0x80: "a power brake",
}


def _nvml(query: str, *arguments: object) -> Any:
    """Call the NVML function "nvml" + `query`.

    Returns None if this card, driver or binding does not answer, so that only that answer is lost.
    """
    try:
        return getattr(pynvml, f"nvml{query}")(*arguments)
    except (pynvml.NVMLError, AttributeError):
        return None


@dataclass(frozen=True)
class ClockReading:
    """A card's clocks at one moment. None means that the driver did not say."""

    sm_mhz: int | None
    """The clock of its streaming multiprocessors, which do the arithmetic."""
    memory_mhz: int | None
    throttles: list[str]
    """What was holding the clocks down, such as "heat"."""


@dataclass(frozen=True)
class Card:
    """An NVIDIA GPU, or a MIG instance of one."""

    record: Gpu
    """The description that results store."""
    handle: object
    """NVML's handle of this GPU or instance."""
    board: object
    """NVML's handle of the whole board, which has the clocks."""
    exclusive: bool
    """Whether it takes one process at a time."""

    def is_busy(self, holds_our_tensors: bool = False) -> bool:
        """Return whether any process but this one is computing on it.

        In a container the driver knows processes by other ids. So if this process is known to have
        tensors on the card, one of those that the driver lists is taken to be it.
        """
        processes = _nvml("DeviceGetComputeRunningProcesses", self.handle) or []
        is_listed = holds_our_tensors or any(each.pid == os.getpid() for each in processes)
        return len(processes) > (1 if is_listed else 0)

    def can_spill(self) -> bool:
        """Return whether its driver may put what does not fit into host memory, and not fail.

        Windows's display driver does, also under WSL.
        """
        models = _nvml("DeviceGetDriverModel", self.board)  # the current one, and the pending one
        return models[0] == WDDM if models else Path(WSL_DEVICE_FILE).exists()

    def free_bytes(self) -> int | None:
        """Return its free memory, or None if the driver does not say."""
        return getattr(_nvml("DeviceGetMemoryInfo", self.handle), "free", None)

    def highest_sm_mhz(self) -> int | None:
        """Return the highest clock that it is rated for, or None if the driver does not say."""
        return _nvml("DeviceGetMaxClockInfo", self.board, SM_CLOCK) or None

    def read_clocks(self) -> ClockReading:
        cause_bits = _nvml("DeviceGetCurrentClocksEventReasons", self.board)
        if not cause_bits:  # drivers before 535 know the query by another name
            cause_bits = _nvml("DeviceGetCurrentClocksThrottleReasons", self.board) or 0
        return ClockReading(
            sm_mhz=_nvml("DeviceGetClockInfo", self.board, SM_CLOCK),
            memory_mhz=_nvml("DeviceGetClockInfo", self.board, MEMORY_CLOCK),
            throttles=[cause for bits, cause in THROTTLE_CAUSES.items() if cause_bits & bits],
        )


@dataclass
class Nvidia:
    """What NVIDIA's driver reports of this machine."""

    cards: list[Card] = field(default_factory=list)
    """The GPUs that this process may use, as gpu:0, gpu:1 and so on. If a mask was inherited,
    they are numbered by their places in it."""
    installed: int = 0
    """The number of boards in the machine, hidden or not."""
    problem: str = "no NVIDIA GPU was found"
    """The reason to give if there are no cards."""


def inherited_mask() -> tuple[str, list[str] | None]:
    """Return the name of the mask that this process was started with, and its entries.

    The entries are None if no mask is set. An empty or negative entry ends the list.
    """
    for variable in MASKS:
        if variable not in os.environ:
            continue
        entries = []
        for text in os.environ[variable].split(","):
            entry = text.strip()
            if not entry or entry.startswith("-"):
                break
            entries.append(entry)
        return variable, entries
    return CUDA_MASK, None


def mask(device: str) -> dict[str, str]:
    """Return the environment variables under which a process sees no GPU but `device`.

    `device` is "cpu", which hides every GPU, or "gpu:N", where N counts within any inherited mask.
    """
    variable, entries = inherited_mask()
    if device == "cpu":
        return {variable: "-1", CUDA_MASK: "-1"}
    number = int(device.removeprefix("gpu:"))
    if entries and number < len(entries):
        return {variable: entries[number]}
    return {variable: str(number)}


@cache
def _start_driver() -> str | None:
    """Start NVML, and return why that failed, or None if it did not.

    It is left running, since clocks are read after every timed sample.
    """
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError_LibraryNotFound:
        return "no NVIDIA driver is installed"
    except pynvml.NVMLError as error:
        return f"the NVIDIA driver did not start ({error})"
    return None


def _find_handles(entry: str, boards: list[Any]) -> tuple[Any, Any]:
    """Return the handles of the GPU that a mask's entry selects and of its board, or two Nones.

    An entry is a board's index, the start of a board's UUID, or the UUID of a MIG instance.
    """
    if entry.startswith("MIG-"):
        instance = _nvml("DeviceGetHandleByUUID", entry)
        board = _nvml("DeviceGetDeviceHandleFromMigDeviceHandle", instance) if instance else None
        if board is None:
            board = instance
        return instance, board
    for index, board in enumerate(boards):
        if board is None:  # the driver gave no handle for it, as if it had fallen off the bus
            continue
        if entry == str(index) or (_nvml("DeviceGetUUID", board) or "").startswith(entry):
            # Of a board that is split, CUDA takes the first instance.
            return _first_mig_instance(board) or board, board
    return None, None


def _first_mig_instance(board: Any) -> Any:
    """Return the handle of a board's first MIG instance, or None if the board is not split."""
    modes = _nvml("DeviceGetMigMode", board)  # the current mode, and the pending one
    if not modes or not modes[0]:
        return None
    for index in range(_nvml("DeviceGetMaxMigDeviceCount", board) or 0):
        if instance := _nvml("DeviceGetMigDeviceHandleByIndex", board, index):
            return instance
    return None


def _read_card(number: int, handle: Any, board: Any) -> Card:
    """Ask the driver about the GPU or MIG instance `handle`, which is to be "gpu:`number`"."""
    capability = None
    if major_and_minor := _nvml("DeviceGetCudaComputeCapability", board):
        capability = float("{}.{}".format(*major_and_minor))
    record = Gpu(
        device=f"gpu:{number}",
        name=_nvml("DeviceGetName", handle) or "NVIDIA GPU",
        memory_bytes=getattr(_nvml("DeviceGetMemoryInfo", handle), "total", 0),
        driver=_nvml("SystemGetDriverVersion") or "0",
        capability=capability,
    )
    exclusive = _nvml("DeviceGetComputeMode", board) == EXCLUSIVE_PROCESS
    return Card(record, handle, board, exclusive)


def nvidia() -> Nvidia:
    """Ask NVIDIA's driver for the GPUs that this process may use."""
    if problem := _start_driver():
        return Nvidia(problem=problem)
    count = _nvml("DeviceGetCount") or 0
    boards = [_nvml("DeviceGetHandleByIndex", index) for index in range(count)]
    _, entries = inherited_mask()
    if entries is None:
        entries = [str(index) for index in range(count)]
    cards = []
    for number, entry in enumerate(entries):
        handle, board = _find_handles(entry, boards)
        if handle is not None:
            cards.append(_read_card(number, handle, board))
    return Nvidia(cards, installed=count)


def other_makers() -> list[str]:
    """Return the makers of the machine's GPUs, other than NVIDIA. Only Linux reports them."""
    vendor_files = Path("/sys/class/drm").glob("renderD*/device/vendor")
    pci_ids = [file.read_text().strip() for file in vendor_files]
    return sorted({MAKERS_BY_PCI_ID[pci_id] for pci_id in pci_ids if pci_id in MAKERS_BY_PCI_ID})


def any_to_mask() -> bool:
    """Return whether the machine may have GPUs that a CPU worker's mask hides."""
    _, entries = inherited_mask()
    if entries is not None:
        return bool(entries)
    if nvidia().installed:
        return True
    return any(Path(file).exists() for file in GPU_DEVICE_FILES)


def why_no_gpu() -> str | None:
    """Return why no framework can see a GPU, or None if the machine offers one."""
    if sys.platform == "darwin":
        return None if platform.machine() == "arm64" else "only Macs with Apple's chips offer a GPU"
    variable, entries = inherited_mask()
    driver = nvidia()
    # The driver may refuse to look up a MIG instance that CUDA can use.
    if driver.cards or any(entry.startswith("MIG-") for entry in entries or []):
        return None
    mask_is_empty = entries == []
    mask_misses_every_board = bool(entries) and driver.installed > 0
    if mask_is_empty or mask_misses_every_board:
        return f"{variable}={os.environ[variable]} hides every GPU: unset it to use them"
    if other_makers():
        return None
    return f"{driver.problem}, and no other GPU was found"
