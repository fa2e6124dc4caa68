"""A workload of the user's models, each of which is run in several variants.

A *model* is a neural network: an object of a framework, or an .onnx file. A plain function may
stand among them. The *original* is the first, just as it was given, and every variant is checked
against it. A *variant* is one way to run a model on one contender and device: a dtype, a mode, and
perhaps an export to an .onnx file. The harness *proposes* those that the user did not ask for.
A variant is *lossy* if it computes in fewer bits than its model does.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.model.dtypes import DTYPES
from harness.model.key import EAGER
from harness.model.results import ARGUMENTS, InputFile, Settings
from harness.wire import messages
from harness.wire.arrays import Operand, Pickle, store_operand
from harness.wire.errors import InputError
from harness.wire.fingerprints import short_hash
from harness.wire.tasks import ModelFileTask, ModelTask, Task
from harness.workloads.arguments import Arguments, separate_arrays
from harness.workloads.base import Case, CheckedInput, InputContext, Shape, shape_in_words
from harness.workloads.callables import EVERY_CONTENDER, CallableWorkload
from harness.workloads.examples import Batch
from harness.workloads.reach import Reach
from harness.workloads.sending import Outbox, SentFunction

INT8 = "int8"
HALF_TYPES = ("bfloat16", "float16")
FILE_HALF_TYPE = "float16"  # the one to which ONNX Runtime's tools convert a file
PRESET = "inference"


@dataclass(frozen=True)
class Model:
    """One of the things that the user gave to compare."""

    name: str | None
    """Its name in the results. A lone object has none."""
    adapter: str
    """The name of the adapter that runs it as it is."""
    dtype: str
    """The dtype of its weights."""
    weight_bytes: int
    identity: str
    """What stays the same when it is trained further, by which runs are compared."""
    sent: SentFunction | None = None
    """The pickled object. None for a file."""
    is_function: bool = False
    path: str | None = None
    """The absolute path of its file. None for an object."""
    typed_path: str = ""
    """That path as the user gave it."""
    file: InputFile | None = None
    """The name of its file, and the hash of that with its external weights."""
    is_quantised: bool = False
    only_in: str | None = None
    """The label of the one contender that runs it as it is, if the user listed it under that."""


@dataclass(frozen=True)
class Variant:
    """One way to run a model, whatever the device and the thread count."""

    model: Model
    dtype: str
    mode: str = EAGER
    is_exported: bool = False
    """Whether the model is an object that is first written to an .onnx file."""
    is_quantised: bool = False
    proposed: bool = False

    @property
    def implementation(self) -> str | None:
        if self.is_quantised:
            return f"{self.model.name} {INT8}" if self.model.name else INT8
        return self.model.name

    @property
    def cast_to(self) -> str | None:
        """The dtype to which the weights are cast, or None if they stay as they are."""
        stored_as = DTYPES[self.dtype].stored_as
        return None if stored_as == self.model.dtype or self.model.is_function else stored_as

    @property
    def is_lossy(self) -> bool:
        return self.is_quantised or DTYPES[self.dtype].bits < DTYPES[self.model.dtype].bits

    @property
    def runs_a_file(self) -> bool:
        return self.is_exported or self.model.path is not None


@dataclass
class CaseBatches:
    """The batches of one case."""

    timed: Batch
    judged: list[Batch] = field(default_factory=list)
    """Those on which accuracy is judged. Together they hold every example of the run."""


class ModelWorkload(CallableWorkload):
    """Models, and the examples that they are called on. Add the cases before the models."""

    name = "model"
    has_own_workers = True  # so that a variant's memory and load time are its own

    def __init__(self, outbox: Outbox, libraries: Collection[str], file_adapter: str) -> None:
        """`libraries` are the packages whose tensors are taken. `file_adapter` runs .onnx files."""
        super().__init__(outbox, libraries, keeps_dtypes=True, converts=True)
        self.file_adapter = file_adapter
        self.models: list[Model] = []
        self.batches: dict[Shape, CaseBatches] = {}
        self.examples: list[Arguments] = []
        """All the arguments that were given, for the hashes that results record."""
        self.is_generated = False
        """Whether the harness made the examples up."""
        self.typed_paths: list[str] = []
        """The files as they were named on the command line. Empty for a call from Python."""
        self.functions[EVERY_CONTENDER] = {}

    # Putting it together.

    def new_batch(self, args: Any, keywords: Mapping[str, Any]) -> Batch:
        """Return the batch that these arguments make."""
        arguments, call, code = separate_arrays(args, keywords, self.libraries, converts=True)
        if not arguments.arrays or any(hasattr(array, "tocsr") for array in arguments.arrays):
            raise InputError("a model's arguments must hold dense arrays or tensors of numbers")
        if not arguments.arrays[0].size:
            raise InputError(f"there are no examples: the shape is {arguments.arrays[0].shape}")
        self.code_in_arguments += code
        self.examples.append(arguments)
        return Batch(arguments.arrays, self.outbox.put("an argument", [call], Reach(code)))

    def add_batches(self, shape: Shape, timed: Batch, judged: Sequence[Batch]) -> None:
        """Add a case."""
        self.cases[shape] = Case(self, shape)
        self.batches[shape] = CaseBatches(timed, list(judged))

    def add_model(self, model: Model) -> None:
        self.models.append(model)
        if model.sent:
            self.functions[EVERY_CONTENDER][model.name or ""] = model.sent

    @property
    def original(self) -> Model:
        return self.models[0]

    @property
    def first(self) -> Arguments:
        return self.examples[0]

    @property
    def function_names(self) -> list[str]:
        return [model.name for model in self.models if model.name]

    def describe(self, case: Case) -> str | None:
        size = self.batches[case.shape].timed.size
        same_size = [each for each in self.batches.values() if each.timed.size == size]
        return f"batch of {shape_in_words(case.shape) if len(same_size) > 1 else size}"

    # What each contender runs.

    def runs_in(self, adapter: messages.Description) -> bool:
        return any(model.adapter in adapter.lineage for model in self.models)

    def variants(
        self,
        settings: Settings,
        label: str,
        lineage: Sequence[str],
        device: str,
        modes: Sequence[str],
    ) -> Iterator[Variant]:
        """Yield the variants for one contender on one device.

        `lineage` has the names of its adapter and of those that this extends. `modes` are the
        contender's own among the run's.
        """
        runs_files = self.file_adapter in lineage
        for model in self.models:
            is_exported = runs_files and model.sent is not None and not model.is_function
            is_its_own = model.only_in == label if model.only_in else model.adapter in lineage
            if not (is_its_own or is_exported):
                continue
            as_given = Variant(model, model.dtype, is_exported=is_exported, proposed=is_exported)
            for variant in self._in_each_dtype(as_given, settings, device):
                for mode in [EAGER] if runs_files else modes:
                    is_presets_mode = mode != EAGER and settings.preset == PRESET
                    if not (is_presets_mode and model.is_function):
                        yield replace(
                            variant, mode=mode, proposed=variant.proposed or is_presets_mode
                        )

    def _in_each_dtype(self, as_given: Variant, settings: Settings, device: str) -> list[Variant]:
        """Return a variant in each dtype that was asked for, and then the lossy ones proposed."""
        model = as_given.model
        if model.is_function:  # it is called on the arguments as they are
            return [as_given]
        variants = [replace(as_given, dtype=dtype) for dtype in settings.dtypes] or [as_given]
        can_lose_bits = model.dtype == "float32" and not model.is_quantised
        if not (settings.accept and model is self.original and can_lose_bits):
            return variants
        if not as_given.runs_a_file:
            half_types = [*HALF_TYPES]
        else:  # on a CPU, ONNX Runtime would cast float16 back to float32
            half_types = [] if device == "cpu" else [FILE_HALF_TYPE]
        if not settings.dtypes:
            variants += [replace(as_given, dtype=dtype, proposed=True) for dtype in half_types]
        # The quantiser's operations are written for the CPU.
        if as_given.runs_a_file and device == "cpu":
            variants.append(replace(as_given, is_quantised=True, proposed=True))
        return variants

    def task_of(self, model: Model) -> ModelTask | ModelFileTask:
        """Return the task that runs a model as it was given."""
        if not model.sent:
            assert model.path
            return ModelFileTask(EVERY_CONTENDER, model.path, implementation=model.name)
        return ModelTask(
            EVERY_CONTENDER,
            replace(model.sent.pickled, modules=model.sent.installed_modules),
            implementation=model.name,
            is_function=model.is_function,
        )

    def tasks(
        self, case: Case, mode: str, label: str, adapter: messages.Description
    ) -> dict[str | None, Task]:
        own = [model for model in self.models if model.adapter in adapter.lineage]
        return {model.name: self.task_of(model) for model in own}

    # Inputs. The steps of `run/models.py` do the checking.

    def call_pickle(self, case: Case) -> Pickle:
        return self.outbox.located(self.batches[case.shape].timed.call)

    def store(self, batch: Batch, new_stem: Callable[[], str]) -> list[Operand]:
        """Store and return a batch's operands. A worker casts them to its variant's dtype."""
        arrays = [store_operand(array, new_stem()) for array in batch.arrays]
        return [*arrays, self.outbox.located(batch.call)]

    def inputs(self, context: InputContext) -> list[Operand]:
        return self.store(self.batches[context.case.shape].timed, context.stem)

    def checked_inputs(self, context: InputContext, operands: Sequence[Any]) -> list[CheckedInput]:
        return []

    def elements(self, case: Case, mode: str = EAGER) -> tuple[float, float]:
        weights = (
            max(model.weight_bytes for model in self.models) / DTYPES["float32"].storage.itemsize
        )
        return sum(array.size for array in self.batches[case.shape].timed.arrays) + weights, 0

    # What results record.

    def subject(self, case: Case, task: Task) -> str | None:
        timed = self.batches[case.shape].timed
        forms = [(array.shape, array.dtype.name) for array in timed.arrays]
        return short_hash([model.identity for model in self.models], forms)

    def input_files(self) -> list[InputFile]:
        files = [model.file for model in self.models if model.file]
        if any(model.sent for model in self.models):
            files.append(InputFile(name=f"{self.name}.py", sha256=self.digest))
        if not self.typed_paths:  # otherwise --data or the seed gives the examples
            hashes = repr([arguments.value_hash for arguments in self.examples])
            files.append(
                InputFile(name=ARGUMENTS, sha256=hashlib.sha256(hashes.encode()).hexdigest())
            )
        return files

    def call_text(self, settings: Settings) -> str:
        text = super().call_text(settings).replace(", dtypes=[]", "")
        return text if self.function_names else text.replace("(", "(model, ", 1)
