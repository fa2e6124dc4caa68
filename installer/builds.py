"""Which build of each framework suits an NVIDIA driver and its cards.

A card's "compute capability" is NVIDIA's number for its generation, such as 8.6.
"""

from collections.abc import Sequence
from dataclasses import dataclass

# Each system is platform.system() followed by platform.machine().
LINUX, ARM, WINDOWS = "Linux x86_64", "Linux aarch64", "Windows AMD64"
MAC = "Darwin arm64"
TORCH_URL = "https://download.pytorch.org/whl"
PADDLE_URL = "https://www.paddlepaddle.org.cn/packages/stable"
# The first driver version for each major release of CUDA. It runs the later minor releases too.
CUDA_11, CUDA_12, CUDA_13 = 520, 525, 580


@dataclass(frozen=True)
class Build:
    """One GPU build of a framework, and the machines that it runs on."""

    requirement: str
    """What to give pip. `{}` stands for the framework's version in constraints.txt."""
    driver: int
    """The oldest major version of NVIDIA's driver that runs it."""
    capabilities: tuple[float, float]
    """The least and the greatest compute capability that it has code for."""
    systems: tuple[str, ...]
    """The systems that it is built for, among LINUX, ARM and WINDOWS."""
    gigabytes: float
    """Roughly what it downloads, with its CUDA libraries."""
    index: str | None = None
    """The vendor's package index, or None if pip's usual one has the build."""

    def runs_on(self, capability: float) -> bool:
        return self.capabilities[0] <= capability <= self.capabilities[1]


def _paddle_build(cuda: str, driver: int, capabilities: tuple[float, float]) -> Build:
    index = f"{PADDLE_URL}/{cuda}/"
    return Build(
        "paddlepaddle-gpu=={}", driver, capabilities, (LINUX, WINDOWS), gigabytes=4, index=index
    )


# Each framework's builds, best first, under the name of its module. The limits are those of the
# versions in constraints.txt. The columns are: requirement, oldest driver, range of compute
# capabilities, systems, gigabytes to download, and package index.
BUILDS = {
    "torch": [
        # ===, since == would also accept the CPU build of that version.
        Build("torch==={}", CUDA_13, (7.5, 12.9), (LINUX,), 2.8),
        Build("torch==={}", CUDA_13, (8.0, 12.9), (ARM,), 2.8),
        Build("torch=={}+cu130", CUDA_13, (7.5, 12.9), (WINDOWS,), 2, f"{TORCH_URL}/cu130"),
        Build("torch=={}+cu126", CUDA_12, (5.0, 9.0), (LINUX, WINDOWS), 3.5, f"{TORCH_URL}/cu126"),
        Build("torch=={}+cu126", CUDA_12, (8.0, 9.0), (ARM,), 3.5, f"{TORCH_URL}/cu126"),
        Build("torch=={}+cu129", CUDA_12, (7.5, 12.9), (LINUX,), 4, f"{TORCH_URL}/cu129"),
        Build("torch=={}+cu129", CUDA_12, (8.0, 12.9), (ARM,), 4, f"{TORCH_URL}/cu129"),
    ],
    "tensorflow": [Build("tensorflow[and-cuda]=={}", CUDA_12, (6.0, 9.0), (LINUX,), 4.2)],
    "paddle": [
        _paddle_build("cu130", CUDA_13, (7.5, 12.9)),
        _paddle_build("cu126", CUDA_12, (7.5, 9.0)),
        _paddle_build("cu129", CUDA_12, (7.5, 12.9)),
        _paddle_build("cu118", CUDA_11, (6.1, 8.9)),
    ],
    "jax": [
        Build("jax[cuda13]=={}", CUDA_13, (7.5, 12.9), (LINUX, ARM), 2.6),
        Build("jax[cuda12]=={}", CUDA_12, (5.2, 12.9), (LINUX, ARM), 3.7),
    ],
    # [ctk] brings cuBLAS and the rest, which a machine with only a driver lacks.
    "cupy": [
        Build("cupy-cuda13x[ctk]=={}", CUDA_13, (7.5, 12.9), (LINUX, ARM, WINDOWS), 1.2),
        Build("cupy-cuda12x[ctk]=={}", CUDA_12, (5.0, 12.9), (LINUX, ARM, WINDOWS), 1.8),
    ],
}
# The package's name in constraints.txt, where that differs from the module's.
PINNED_AS = {"paddle": "paddlepaddle", "cupy": "cupy-cuda13x"}


def choose(framework: str, system: str, driver: str, capabilities: Sequence[float]) -> Build | str:
    """Return the build that runs on the most cards, or else a sentence that says why none does.

    `driver` is a version such as "580.65", and `capabilities` has each card's compute capability.
    """

    def cards_supported(build: Build) -> int:
        return sum(build.runs_on(capability) for capability in capabilities)

    for_system = [build for build in BUILDS[framework] if system in build.systems]
    if not for_system:
        remedy = ": run it under WSL2" if system == WINDOWS else ""
        return f"it has no GPU build for {system}{remedy}"

    for_cards = [build for build in for_system if cards_supported(build) > 0]
    if not for_cards:
        low = min(build.capabilities[0] for build in for_system)
        high = max(build.capabilities[1] for build in for_system)
        cards = " and ".join(str(capability) for capability in sorted(set(capabilities)))
        return (
            f"its GPU builds are for compute capability {low} to {high}, and the card has {cards}"
        )

    major_version = int(driver.partition(".")[0])
    for_driver = [build for build in for_cards if build.driver <= major_version]
    if not for_driver:
        oldest = min(build.driver for build in for_cards)
        return f"its build for this card needs driver {oldest} or newer, and this is {driver}"
    return max(for_driver, key=cards_supported)  # of equals, the first, which is the best
