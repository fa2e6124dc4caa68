"""The default cases, and the named sets of cases that --preset chooses from."""

from typing import Any

DEFAULT = ["matmul", "cosine", "gram"]
# With a GPU the default run adds sizes small enough for the CPU to win, and large enough to lose.
WITH_GPU = ["matmul:16,64,256,1000,1500,4096", "cosine:128x128,943x1682,4096x4096", "gram"]

SCALE_SIZES = "16,32,64,128,256,512,1024,2048,4096,10000,16384,32768,65536"
# --preset scale stops once a call takes longer than this, as each size is 8 times the work of the
# one before.
SCALE_TIMEOUT_S = 2.0

PRESETS = {
    "scale": [f"matmul:{SCALE_SIZES}"],
    "layers": [
        # From Baidu's DeepBench.
        "matmul:1760x1760x16,4096x4096x128,7680x2560x128,35x1760x8457",
        "matmul:5124x2560x700,3072x1024x1,1024x512x700,512x2560x1500",
        # Attention's two products: 12 heads over 512 tokens, and 8 such sequences of 128.
        "matmul:512x64x512,512x512x64:batch=12",
        "matmul:128x64x128,128x128x64:batch=96",
    ],
    "pitfalls": ["cosine:943x1682"],
    "training": ["train"],
    "inference": [],  # the cases are the user's models
}
IMPLIED_OPTIONS: dict[str, dict[str, Any]] = {
    "training": {"modes": ["eager", "compiled"]},
    "inference": {"modes": ["eager", "compiled"]},
}
"""The options that a preset sets, unless they are given."""
