"""Finding the first layer at which an .onnx file parts from the model that it should equal.

An exporter renames, splits and fuses layers, so names cannot tell which node of the file is which
layer of the original. Values can: a layer is *found* if some node's output has the same values as
its own. The answer is the first layer that is not found.

A layer that was fused into the next, as a convolution is with its batch norm, has no node of its
own. So a layer is also cleared if a layer that takes its output is cleared.
"""

import numpy as np

from harness.wire.arrays import Array
from harness.wire.models import Layer, Layers

LEAST_TOLERANCE = 1e-5  # two right runs of float32 layers lie within this relative distance
MOST_TOLERANCE = 1e-3
# Between those, a layer differs if it has more than the outputs' own error divided by this.
GROWTH = 20


def first_divergence(original: Layers, file: Layers, final_error: float) -> str | None:
    """Return a sentence that names the first layer that is not in the file, or None if all are.

    `final_error` is the relative error of the file's outputs.
    """
    tolerance = min(max(final_error / GROWTH, LEAST_TOLERANCE), MOST_TOLERANCE)
    true_samples, file_samples = original.samples.read(), file.samples.read()
    file_sizes = np.array(file.sizes)

    def is_found(row: int) -> bool:
        candidates = file_samples[file_sizes == original.sizes[row]]
        return bool((_distances(candidates, true_samples[row]) <= tolerance).any())

    found = [any(map(is_found, layer.outputs)) for layer in original.layers]
    cleared = list(found)
    for position in reversed(range(len(cleared))):
        if cleared[position]:
            for earlier in original.layers[position].takes:
                cleared[earlier] = True

    def changes_nothing(layer: Layer) -> bool:
        inputs = [row for earlier in layer.takes for row in original.layers[earlier].outputs]
        return any(
            np.array_equal(true_samples[row], true_samples[layer.outputs[0]]) for row in inputs
        )

    last_found = None
    idle: list[str] = []  # the layers since then that change nothing, and so are always found
    for position, layer in enumerate(original.layers):
        if not layer.outputs:
            continue
        if not cleared[position]:
            where = " or ".join([*idle, layer.name])
            after = f", after agreeing as far as {last_found}" if last_found else ""
            return f"It first differs at the layer {where}{after}"
        if changes_nothing(layer):
            idle.append(layer.name)
        elif found[position]:
            last_found, idle = layer.name, []
    if not last_found:
        return None
    where = " or ".join([*idle, "the code after the last layer"])
    return f"It agrees as far as {last_found}, so it differs in {where}"


@np.errstate(all="ignore")
def _distances(candidates: Array, truth: Array) -> Array:
    """Return each candidate's distance from the truth, relative to the truth's length."""
    are_same = (candidates == truth) | (np.isnan(candidates) & np.isnan(truth))
    errors = np.linalg.norm(np.where(are_same, 0.0, candidates - truth), axis=1)
    length = np.linalg.norm(np.nan_to_num(truth, posinf=0.0, neginf=0.0))
    distances: Array = np.where(errors == 0, 0.0, errors / length)
    return distances
