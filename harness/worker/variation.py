"""Making a process differ from others that run the same code, as users' processes do.

`calibrate` races a contender against itself, and uses this so that the two are not exact twins.
"""

import random
from importlib import import_module

import numpy as np

from harness.worker.allocator import LEAST_MAPPED

SPARE_MODULES = ["asyncio", "csv", "decimal", "difflib", "email.parser", "fractions", "html.parser"]
BLOCK_COUNT = 40


def vary_process(seed: int) -> object:
    """Import a few random modules, and allocate blocks of 16 bytes to 8 MB.

    About half of the small blocks are freed, to leave gaps. The rest are returned, and must be
    kept alive: freeing a large one would truly change what later calls cost (see `allocator`).
    """
    rng = random.Random(seed)
    for name in rng.sample(SPARE_MODULES, rng.randint(1, 4)):
        import_module(name)
    blocks = [np.ones(int(2 ** rng.uniform(4, 23)), np.uint8) for _ in range(BLOCK_COUNT)]
    return [block for block in blocks if block.nbytes > LEAST_MAPPED // 2 or rng.random() < 0.5]
