"""Each variant of a real model, timed by the harness and by a plain script, in alternation.

    python -m benchmarks.models minilm|resnet|gpt2 [BATCH,...]

The harness runs `preset="inference"`. After each of its rounds, every variant that took a turn is
also timed by a plain script: a process that loads the model from Hugging Face, or the exported
file, and calls it in a loop. The scripts sleep in between. They share only the harness's cache of
compiled code. The models are downloaded, and need the `peers` extra.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np

ACCEPT = {"minilm": "cosine=0.99", "resnet": "top1=0.95", "gpt2": "top1=0.95"}
EXAMPLES = 32
LOOP_S = 0.1
SPINNING_S = 0.2  # a script's idle threads spin for less than this


def load(name):
    """Return a model, and examples for it by keyword."""
    import torch
    import transformers

    from examples import sentence_embeddings

    sentences = sentence_embeddings.python_sentences()[::50]
    if name == "minilm":
        return sentence_embeddings.Embedder(), sentence_embeddings.tokenise(sentences[:EXAMPLES])
    if name == "gpt2":
        tokens = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        ids = torch.tensor(tokens(" ".join(sentences)).input_ids[: EXAMPLES * 16]).view(-1, 16)
        model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
        return model, {"input_ids": ids}
    from sklearn.datasets import load_sample_images

    photos = load_sample_images().images
    crops = [photo[:224, left : left + 224] for photo in photos for left in (0, 130, 260, 390)]
    pixels = (np.stack(crops) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model, {"pixel_values": torch.tensor(pixels).float().permute(0, 3, 1, 2).contiguous()}


def plain_script(name, inputs, dtype, mode, file):
    """Time a loop for each line of input, as a user's script would, and print a call's time."""
    batch = dict(np.load(inputs))
    if file:
        import onnxruntime

        session = onnxruntime.InferenceSession(file)

        def call():
            session.run(None, batch)
    else:
        import torch

        model = load(name)[0].eval().to(getattr(torch, dtype))
        model = torch.compile(model) if mode == "compiled" else model
        tensors = {key: torch.from_numpy(value) for key, value in batch.items()}
        for key, value in tensors.items():
            if value.is_floating_point():
                tensors[key] = value.to(getattr(torch, dtype))

        def call():
            with torch.inference_mode():
                model(**tensors)

    for _ in range(3):
        call()
    print("ready", flush=True)
    for _ in sys.stdin:
        calls, start = 0, time.perf_counter()
        while time.perf_counter() - start < LOOP_S:
            call()
            calls += 1
        print((time.perf_counter() - start) / calls, flush=True)


class Scripts:
    """The plain script of each cell, and the times that each has measured."""

    def __init__(self, name, examples, folder):
        self.name, self.examples, self.folder = name, examples, folder
        self.processes = {}
        self.times = defaultdict(list)

    def start(self, cell):
        key = cell.remote.key
        inputs = self.folder / "inputs.npz"
        rows = cell.remote.case.shape[0]
        np.savez(inputs, **{name: array[:rows].numpy() for name, array in self.examples.items()})
        file = cell.model_file.path if cell.model_file else ""
        words = ["--script", self.name, str(inputs), key.dtype, key.mode, file]
        variables = {
            "ORT_DISABLE_TELEMETRY": "1",
            "TORCHINDUCTOR_CACHE_DIR": cell.remote.worker._load_request.cache,
        }
        process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.models", *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | variables,
            text=True,
        )
        assert process.stdout.readline() == "ready\n"
        self.processes[key] = process

    def time(self, key):
        print(file=self.processes[key].stdin, flush=True)
        self.times[key.id].append(float(self.processes[key].stdout.readline()))
        time.sleep(SPINNING_S)

    def close(self):
        for process in self.processes.values():
            process.communicate()
        self.processes.clear()


def main(name, batches="1,16"):
    import harness
    from harness.run.rounds import Rounds

    model, examples = load(name)
    usual_init, usual_play = Rounds.__init__, Rounds.play

    def start_scripts(rounds, group, *rest):
        usual_init(rounds, group, *rest)
        for cell in group:
            if not cell.failure and cell.remote.key not in scripts.processes:
                scripts.start(cell)

    def play_then_time_scripts(rounds, number, active):
        usual_play(rounds, number, active)
        for key in active:
            if not rounds.cells[key].keeps_memory:
                scripts.time(key)

    Rounds.__init__, Rounds.play = start_scripts, play_then_time_scripts
    with tempfile.TemporaryDirectory() as folder:
        scripts = Scripts(name, examples, Path(folder))
        try:
            results = harness.compare(
                model,
                inputs=examples,
                shapes=[int(size) for size in batches.split(",")],
                preset="inference",
                accept=ACCEPT[name],
                devices="cpu",
            )
        finally:
            scripts.close()
    print(results.machine.cpu)
    for cell in results.cells:
        harness_s = cell.median_s or cell.serving.unranked_s
        if not harness_s:
            print(f"{cell.id}: {cell.status}: {cell.reason}")
            continue
        script_s = median(scripts.times[cell.id])
        print(
            f"{cell.id}: {cell.status}, {harness_s * 1e3:.1f} ms against {script_s * 1e3:.1f} ms, "
            f"{harness_s / script_s - 1:+.1%}, in {len(cell.samples_s)} rounds; "
            f"{cell.agreement.measured}"
        )


if __name__ == "__main__":
    if sys.argv[1] == "--script":
        plain_script(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
