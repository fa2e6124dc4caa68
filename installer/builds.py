"""Which build of each framework suits an NVIDIA driver and its cards."""

from collections.abc import Sequence
from dataclasses import dataclass

LINUX, ARM, WINDOWS = "Linux x86_64", "Linux aarch64", "Windows AMD64"
TORCH = "https://download.pytorch.org/whl"
PADDLE = "https://www.paddlepaddle.org.cn/packages/stable"
# The first driver of each major release of CUDA runs every later minor release.
CUDA_11, CUDA_12, CUDA_13 = 520, 525, 580


@dataclass(frozen=True)
class Build:
    requirement: str
    """For pip. `{}` stands for the framework's version in constraints.txt."""
    driver: int
    capabilities: tuple[float, float]
    """The least and the greatest compute capability that it has code for."""
    systems: tuple[str, ...]
    gigabytes: float
    """Roughly what it downloads, with its CUDA libraries."""
    index: str | None = None
    """The vendor's own, where pip's usual one lacks the build."""

    def runs_on(self, capability: float) -> bool:
        return self.capabilities[0] <= capability <= self.capabilities[1]


# By the framework's module, best first. The limits are those of the versions in constraints.txt.
BUILDS = {
    "torch": [
        # Three signs, since == also takes the CPU build of that version.
        Build("torch==={}", CUDA_13, (7.5, 12.9), (LINUX,), 2.8),
        Build("torch==={}", CUDA_13, (8.0, 12.9), (ARM,), 2.8),
        Build("torch=={}+cu130", CUDA_13, (7.5, 12.9), (WINDOWS,), 2, f"{TORCH}/cu130"),
        Build("torch=={}+cu126", CUDA_12, (5.0, 9.0), (LINUX, WINDOWS), 3.5, f"{TORCH}/cu126"),
    ],
    "tensorflow": [Build("tensorflow[and-cuda]=={}", CUDA_12, (6.0, 9.0), (LINUX,), 4.2)],
    "paddle": [
        Build("paddlepaddle-gpu=={}", driver, cards, (LINUX, WINDOWS), 4, f"{PADDLE}/{cuda}/")
        for cuda, driver, cards in [
            ("cu130", CUDA_13, (7.5, 12.9)),
            ("cu126", CUDA_12, (7.5, 9.0)),
            ("cu129", CUDA_12, (7.5, 12.9)),
            ("cu118", CUDA_11, (6.1, 8.9)),
        ]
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
PINNED_AS = {"paddle": "paddlepaddle", "cupy": "cupy-cuda13x"}


def choose(framework: str, system: str, driver: str, capabilities: Sequence[float]) -> Build | str:
    """The build that runs on the most of these cards, or else why there is none."""
    builds = [build for build in BUILDS[framework] if system in build.systems]
    if not builds:
        return f"it has no GPU build for {system}" + ": run it under WSL2" * (system == WINDOWS)
    able = [build for build in builds if any(map(build.runs_on, capabilities))]
    if not able:
        low, high = (end(n for build in builds for n in build.capabilities) for end in (min, max))
        cards = " and ".join(map(str, sorted(set(capabilities))))
        return (
            f"its GPU builds are for compute capability {low} to {high}, and the card has {cards}"
        )
    usable = [build for build in able if build.driver <= int(driver.partition(".")[0])]
    if not usable:
        least = min(build.driver for build in able)
        return f"its build for this card needs driver {least} or newer, and this is {driver}"
    return max(usable, key=lambda build: sum(map(build.runs_on, capabilities)))
