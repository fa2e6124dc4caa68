"""The model of results.json that describes a cell in which a user's neural network is served.

The *original* is the first model that the user gave, just as it was given. A *variant* is one way
to run a model: a runtime, a device, a dtype and a mode.
"""

# Pydantic copies a mutable default for each instance, so the lists and dicts below are safe.
# ruff: noqa: RUF012

from harness.model.record import Record


class Serving(Record):
    """What is known of one variant of a model, beside its time and its agreement."""

    model: str | None
    """The name of the model that it is a variant of. It is null for a lone model with no name."""
    batch: int
    """The number of examples in a timed call."""
    is_original: bool = False
    """Whether it is the original, against which every variant is checked."""
    proposed: bool = False
    """Whether the harness added it. Such a variant is outside the --fail-slower gate."""
    quantised: bool = False
    """Whether the harness converted it to int8."""
    generated: bool = False
    """Whether the examples were generated. Accuracy on those may not hold on real ones."""
    examples: int | None = None
    """The number of examples on which its accuracy was judged."""
    unranked_s: float | None = None
    """The time of a call, for a proposed variant that is not accurate enough. Its cell is
    `unsupported`, and has no `median_s`."""
    dtypes: list[str] = []
    """The dtypes that really ran, from the commonest: for ONNX Runtime those of the products in
    its profile of a call, and otherwise those of the loaded weights."""
    versions: dict[str, str] = {}
    """The version of its runtime, and of each package that made its file."""
    weight_bytes: int | None = None
    """The size of its .onnx file with any external weights, or else of its loaded weights."""
    export_s: float | None = None
    """The time to make its file, both exporting and converting. Null if none was made."""
    load_s: float | None = None
    """The time to load it: to start a session, or to unpickle, cast and move the weights."""
    making: list[str] = []
    """The lines of Python that make its file from the user's `model`, if one was made."""
    lines: list[str] = []
    """The lines of Python that load it and make one call."""
    file: str | None = None
    """With --save-outputs, the path of the file that was made, relative to results.json."""
