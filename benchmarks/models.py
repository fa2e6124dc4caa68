"""Each variant of a real model, timed by the harness and by a plain script, in alternation.

    python -m benchmarks.models minilm|resnet|gpt2 [BATCH,...]

The harness runs `preset="inference"`. After each of its rounds, every variant is also timed by a
plain script: a process that loads the model from Hugging Face, or the exported file, and calls it
in a loop. That includes the variants that sat the round out, since the time that the harness
reports is for the machine's typical speed over all the rounds. The scripts are stopped in between.
They share only the harness's cache of compiled code. The models need the `peers` extra.
"""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import timeit
from collections import defaultdict
from pathlib import Path

import numpy as np

ACCEPT = {"minilm": "cosine=0.99", "resnet": "top1=0.95", "gpt2": "top1=0.95"}
EXAMPLES = 32
LOOP_S = 0.1
SLOW_CALL_S = 0.3  # waking its threads is no great part of a call that takes this long


def load_model(name):
    import transformers

    if name == "gpt2":
        return transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    if name == "resnet":
        return transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    from examples.sentence_embeddings import Embedder

    return Embedder()


def make_examples(name):
    """Return examples for a model, by keyword."""
    import torch
    import transformers

    from examples import sentence_embeddings

    sentences = sentence_embeddings.python_sentences()[::50]
    if name == "minilm":
        return sentence_embeddings.tokenise(sentences[:EXAMPLES])
    if name == "gpt2":
        tokens = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        ids = torch.tensor(tokens(" ".join(sentences)).input_ids[: EXAMPLES * 16]).view(-1, 16)
        return {"input_ids": ids}
    from sklearn.datasets import load_sample_images

    photos = load_sample_images().images
    crops = [photo[:224, left : left + 224] for photo in photos for left in (0, 130, 260, 390)]
    pixels = (np.stack(crops) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return {"pixel_values": torch.tensor(pixels).float().permute(0, 3, 1, 2).contiguous()}


def page_faults():
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def plain_script(name, inputs, dtype, mode, file):
    """Time a loop for each line of input, as a user's script would, and print a call's cost."""
    batch = dict(np.load(inputs))
    if file:
        import onnxruntime

        session = onnxruntime.InferenceSession(file)

        def call():
            session.run(None, batch)
    else:
        import torch

        model = load_model(name).eval().to(getattr(torch, dtype))
        model = torch.compile(model) if mode == "compiled" else model
        tensors = {key: torch.from_numpy(value) for key, value in batch.items()}
        for key, value in tensors.items():
            if value.is_floating_point():
                tensors[key] = value.to(getattr(torch, dtype))

        def call():
            with torch.inference_mode():
                model(**tensors)

    call_s = min(timeit.repeat(call, number=1, repeat=3))
    print("ready", flush=True)
    for _ in sys.stdin:
        if call_s < SLOW_CALL_S:
            call()  # a script that was never stopped would have its threads awake
        calls, faults, start = 0, page_faults(), time.perf_counter()
        while time.perf_counter() - start < LOOP_S:
            call()
            calls += 1
        seconds = time.perf_counter() - start
        print(seconds / calls, (page_faults() - faults) / calls, flush=True)


class Scripts:
    """The plain script of each cell, and the seconds and page faults that each has measured."""

    def __init__(self, name, examples, folder):
        self.name, self.examples, self.folder = name, examples, folder
        self.processes = {}
        self.costs = defaultdict(list)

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
        process.send_signal(signal.SIGSTOP)
        self.processes[key] = process

    def time(self, key):
        from benchmarks.plain_scripts import run_loop  # it imports the harness, as no script may

        self.costs[key.id].append(run_loop(self.processes[key]))

    def close(self):
        for process in self.processes.values():
            process.kill()
            process.communicate()
        self.processes.clear()


def main(name, batches="1,16"):
    import harness
    from harness.run.rounds import Rounds

    model, examples = load_model(name), make_examples(name)
    usual_init, usual_play = Rounds.__init__, Rounds.play

    def start_scripts(rounds, group, *rest):
        usual_init(rounds, group, *rest)
        for cell in group:
            if not cell.failure and cell.remote.key not in scripts.processes:
                scripts.start(cell)

    def play_then_time_scripts(rounds, number, active):
        usual_play(rounds, number, active)
        for key, cell in rounds.cells.items():
            if not cell.failure and not cell.keeps_memory:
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
        script_s, script_faults = np.median(scripts.costs[cell.id], axis=0)
        print(
            f"{cell.id}: {cell.status}, {harness_s * 1e3:.1f} ms against {script_s * 1e3:.1f} ms, "
            f"{harness_s / script_s - 1:+.1%}, in {len(cell.samples_s)} rounds; "
            f"{cell.page_faults or 0:.0f} page faults against {script_faults:.0f}; "
            f"{cell.agreement.measured}"
        )


if __name__ == "__main__":
    if sys.argv[1] == "--script":
        plain_script(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
