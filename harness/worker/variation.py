"""For `calibrate`: making a process unlike its twin, as users' processes are."""

import random
from importlib import import_module

import numpy as np

from harness.worker.allocator import LEAST_MAPPED

UNRELATED = ["asyncio", "csv", "decimal", "difflib", "email.parser", "fractions", "html.parser"]


def vary_process(seed: int) -> object:
    """Import some modules, and allocate blocks of all sizes. Returns those to keep.

    Only small ones are freed. Freeing a large one would truly change what later calls cost.
    """
    rng = random.Random(seed)
    for name in rng.sample(UNRELATED, rng.randint(1, 4)):
        import_module(name)
    blocks = [np.ones(int(2 ** rng.uniform(4, 23)), np.uint8) for _ in range(40)]
    return [block for block in blocks if block.nbytes > LEAST_MAPPED // 2 or rng.random() < 0.5]
