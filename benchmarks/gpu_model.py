"""The evidence command's step for models: a small PyTorch encoder in every variant on a GPU."""

import argparse
import sys
from importlib.util import find_spec

import harness


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frameworks", required=True, help="those that have a GPU")
    parser.add_argument("--out", required=True)
    options = parser.parse_args()
    if not find_spec("torch"):
        sys.exit("The model is written in PyTorch, which is not installed.")
    import torch

    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(
        *(nn.Embedding(1000, 256), nn.Linear(256, 1024), nn.GELU(), nn.Dropout()),
        *(nn.Linear(1024, 256), nn.LayerNorm(256)),
    )
    frameworks = options.frameworks.split(",")
    if find_spec("onnxruntime") and "onnxruntime" not in frameworks:
        frameworks.append("onnxruntime")
    results = harness.compare(
        model,
        inputs=torch.randint(0, 1000, (40, 64)),
        shapes=[16],
        preset="inference",
        accept="cosine=0.99",
        devices="gpu:0",
        frameworks=frameworks,
        out=options.out,
    )
    print(results)
    return results.exit_status


if __name__ == "__main__":
    sys.exit(main())
