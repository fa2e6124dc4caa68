"""Running a user's model. This holds its `Program`, which `program.py` explains.

A "model" is an object of the adapter's framework, or an .onnx file. The adapter makes it ready to
serve: in evaluation mode, in the task's dtype, and on its device. The call's "operands" are the
arrays among its arguments, followed by a pickle of the `Call` that says where each belongs.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from frameworks import Csr
from frameworks._models.base import ServedModel
from frameworks._models.calls import Arguments, ModelCall
from harness.wire import messages, pickles
from harness.wire.arrays import Array, Pickle, Stored
from harness.wire.nests import Call, Slot, fill_slots
from harness.wire.tasks import ModelFileTask, ModelTask
from harness.worker.loading import LOADED_FUNCTIONS, load_callers_function
from harness.worker.program import EndToEndCall, Program, clock


def _own_copy(task: ModelTask) -> Any:
    """Return a copy of the caller's model that may be changed."""
    model = load_callers_function(task.pickled, is_timed=True)
    pickle_file = task.pickled.function.path
    if pickle_file in pickles.KEPT:  # this is the caller's process, and the caller's very model
        if isinstance(model, pickles.WithClasses):
            model = model.model
        return model if task.is_function else pickles.deep_copy(model)
    del LOADED_FUNCTIONS[pickle_file]  # so that the next program unpickles another
    return model


def _names_of_arrays(call: Call, count: int) -> tuple[list[str], bool]:
    """Return a name for each of a call's arrays, and whether the user gave all those names.

    An array is named by its keyword, or by its key in a dict. Any other is "x0", "x1" and so on.
    """
    named: dict[int, str] = {}
    dicts = [value for value in call.arguments.values() if isinstance(value, dict)]
    for table in [call.arguments, *dicts]:
        for key, value in table.items():
            is_free_name = isinstance(key, str) and key.isidentifier() and key not in named.values()
            if isinstance(value, Slot) and is_free_name:
                named.setdefault(value.position, str(key))
    names = [named.get(position, f"x{position}") for position in range(count)]
    return names, len(named) == count


class ModelProgram(Program):
    """A program that calls a model."""

    task: ModelTask | ModelFileTask
    served: ServedModel
    compiled_shapes: list[Any] | None = None
    """The shapes of its first call's arrays. A call with others runs uncompiled, since compiling
    for the shape of every batch of examples would take minutes."""

    def load_function(self) -> Callable[..., Any]:
        task, adapter = self.task, self.adapter
        start = clock()
        if isinstance(task, ModelFileTask):
            self.served = adapter.load_model(task.path, task.dtype, task.mode)
        elif task.is_function:
            self.served = ServedModel(adapter, _own_copy(task), None, task.mode)
        else:
            self.served = adapter.load_model(_own_copy(task), task.dtype, task.mode)
        self.load_s = clock() - start
        return self.served.compiled

    def prepare_for(self, operands: messages.Operands) -> messages.Operands:
        *arrays, call_pickle = operands
        assert isinstance(call_pickle, Pickle)
        self.call: Call = pickles.new_copy(call_pickle)
        self.names, self.by_name = _names_of_arrays(self.call, len(arrays))
        return arrays

    def model_call(self, operands: Sequence[Any]) -> ModelCall:
        """Return the call that `prepare_for` loaded, with these uploaded arrays."""
        call = self.call

        def arrange(values: Sequence[Any]) -> Arguments:
            filled = fill_slots(call.arguments, values)
            args = [value for key, value in filled.items() if isinstance(key, int)]
            kwargs = {key: value for key, value in filled.items() if isinstance(key, str)}
            return tuple(args), kwargs

        return ModelCall(dict(zip(self.names, operands, strict=True)), arrange, self.by_name)

    def call_on(self, operands: messages.Operands) -> ModelCall:
        """Read and upload the operands, and return the call that they make up."""
        hosts = [self.read(file) for file in self.prepare_for(operands)]
        return self.model_call(self.upload_all(hosts))

    def bind(self, operands: list[Any], renewal: messages.Renewal = "same") -> Callable[[], Any]:
        shapes = [operand.shape for operand in operands]
        if self.compiled_shapes is None:
            self.compiled_shapes = shapes
        return self.served.bind(self.model_call(operands), shapes == self.compiled_shapes)

    def arrays_to_download(self, result: Any) -> dict[str, Any]:
        return self.served.outputs(result)

    def device_arrays(self, result: Any) -> list[Any]:
        arrays = self.served.outputs(result).values()
        return [array for array in arrays if not isinstance(array, (np.ndarray, np.generic))]

    def download(self, arrays: Any) -> dict[str, Array]:
        """Return the arrays that `arrays_to_download` found, on the host."""
        return {name: self.to_host(array) for name, array in arrays.items()}

    def to_host(self, array: Any) -> Array:
        is_on_host = isinstance(array, (np.ndarray, np.generic))
        return np.asarray(array) if is_on_host else self.adapter.to_host(array)

    def outputs_to_check(self, result: Any) -> dict[str, Array]:
        return self.download(self.arrays_to_download(result))

    def end_to_end(self, hosts: list[Array | Csr], resident: list[Any]) -> EndToEndCall:
        call = super().end_to_end(hosts, resident)
        bound = self.bind(call.operands)
        call.step = lambda: self.wait(bound())
        call.setup_s = self.load_s
        return call

    def run(self, operands: messages.Operands, layout: str = "plain") -> EndToEndCall:
        call = super().run(operands, layout)
        if self.opens_a_cell:
            self.opens_a_cell = False
            # A model may begin with an operation in place, such as ReLU(inplace=True).
            files = [file for file in operands if isinstance(file, Stored)]
            self.traits.changes_arguments = not all(map(self.matches_file, call.operands, files))
        return call
