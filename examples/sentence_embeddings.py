"""From sentences to embeddings: choose the model's runtime, and then the search.

    pip install transformers onnxruntime onnx onnxscript faiss-cpu
    python examples/sentence_embeddings.py [SENTENCES.txt]

The file has one sentence on each line. Without it, the sentences are the first lines of Python's
own docstrings. The model is downloaded from Hugging Face the first time.
"""

import ast
import os
import sys
import sysconfig
from datetime import datetime
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import harness

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS = 32  # every sentence is cut or padded to this length
JUDGED = 128  # the sentences on which each runtime's accuracy is judged
BATCH = 16
QUERIES = 200


class Embedder(torch.nn.Module):
    """The mean of a sentence's token vectors, scaled to unit length."""

    def __init__(self):
        super().__init__()
        self.encoder = AutoModel.from_pretrained(MODEL, add_pooling_layer=False)

    def forward(self, input_ids, attention_mask):
        vectors = self.encoder(input_ids=input_ids, attention_mask=attention_mask)[0]
        total = (vectors * attention_mask[..., None]).sum(dim=1)
        return torch.nn.functional.normalize(total, dim=1)


def python_sentences():
    """Return the first line of each docstring in the standard library's top-level modules."""
    lines = set()
    for file in Path(sysconfig.get_path("stdlib")).glob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, (ast.FunctionDef, ast.ClassDef)) and ast.get_docstring(node):
                lines.add(ast.get_docstring(node).splitlines()[0])
    return sorted(lines)


def tokenise(sentences):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    options = {"padding": "max_length", "truncation": True, "max_length": TOKENS}
    return tokenizer(sentences, return_token_type_ids=False, return_tensors="pt", **options)


def embedding_function(model, cell, folder):
    """Return a function from tokens to embeddings, which runs as the chosen cell did."""
    if cell.serving.file:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        session = onnxruntime.InferenceSession(folder / cell.serving.file)
        return lambda tokens: session.run(None, {k: v.numpy() for k, v in tokens.items()})[0]
    model = model.eval().to(getattr(torch, cell.dtype))
    if cell.mode != "eager":
        model = torch.compile(model)
    return torch.inference_mode()(lambda tokens: model(**tokens).float().numpy())


def main():
    if sys.argv[1:]:
        sentences = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
    else:
        sentences = python_sentences()
    if len(sentences) < 2 * QUERIES:
        sys.exit(f"This needs at least {2 * QUERIES} sentences.")
    np.random.default_rng(0).shuffle(sentences)
    folder = Path("reports", f"embeddings-{datetime.now():%Y%m%d-%H%M%S}")

    # 1. Which runtime? Every embedding must keep a cosine of 0.99 with the original's.
    model = Embedder()
    runtimes = harness.compare(
        model,
        inputs=tokenise(sentences[:JUDGED]),
        shapes=[1, BATCH],
        preset="inference",
        accept="cosine=0.99",
        devices="cpu",
        out=folder / "runtime",
        save_outputs=True,
    )
    print(runtimes)

    # 2. Embed every sentence in the fastest variant that is accurate enough.
    good = [cell for cell in runtimes.cells if cell.status == "ok" and cell.serving.batch == BATCH]
    embed = embedding_function(model, min(good, key=lambda cell: cell.median_s), folder / "runtime")
    tokens = tokenise(sentences)
    batches = []
    for start in range(0, len(sentences), BATCH):
        batches.append(embed({name: rows[start : start + BATCH] for name, rows in tokens.items()}))
    embeddings = np.concatenate(batches)

    # 3. Which search? Some sentences are held out as its queries.
    searches = harness.compare(
        "cosine_topk",
        data=embeddings[QUERIES:],
        queries=embeddings[:QUERIES],
        frameworks="numpy,torch,onnxruntime,faiss",
        min_recall=0.98,
        devices="cpu",
        out=folder / "search",
    )
    print(searches)
    print(f"The two reports are in {folder}.")


if __name__ == "__main__":
    main()
