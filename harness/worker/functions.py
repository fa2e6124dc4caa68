"""The program that runs a function of the user's.

A "program" is a function made ready to call in one framework, which the harness drives through an
"adapter". Unlike an adapter's method, a user's function may take any arguments, change them, and
return anything. Its "operands" are the arrays among its arguments. Each is read from a file into a
"host" (a NumPy array or a Csr matrix), and uploaded to the framework. The other arguments come in a
pickle, and `arguments.Arguments` puts the two together. A result's "leaves" are the values inside
its nested containers, and its "outputs" are the NumPy arrays by which it is judged.

A "cell" is the function on one set of inputs, run one way. Its first call is inspected, and what
that shows is kept in `traits`. If the function changed its arguments, every later call gets copies,
and if it also returned None, the changed arguments are checked in place of a result. To see a
change, the operands are compared with their files, and the other arguments are hashed before and
after the call.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice, product
from operator import methodcaller
from typing import Any

import numpy as np

from frameworks import Adapter, Csr, Unsupported, plain
from harness.wire import messages
from harness.wire.arrays import (
    SEPARATOR,
    Array,
    Operand,
    Pickle,
    Stored,
    StoredCsr,
    is_number,
    values_in,
)
from harness.wire.errors import Failure
from harness.wire.fingerprints import Fingerprint
from harness.wire.nests import fill_slots, gradient_of, on_host, package_of
from harness.wire.tasks import CallableTask, FileTask, FunctionTask, StepTask
from harness.worker.arguments import Arguments, CallArguments, split_arguments
from harness.worker.loading import load_callers_function, load_file_function
from harness.worker.program import EndToEndCall, Program
from harness.worker.results import ArrayFinder, has_block_until_ready, pickled_result
from harness.worker.user_files import with_keys
from harness.worker.value_kinds import is_array_like
from harness.worker.values import result_metadata, unfold

CHANGES_ARGUMENTS_NOTE = (
    "it changes its arguments, so in that case every call of every cell was given new ones and "
    "timed alone, which can add some microseconds to each"
)
VIEW_NOTE = (
    "it returns a view of an argument, so it makes no copy, and writing to its result changes "
    "that argument"
)
CACHE_NOTE = "it is wrapped in a cache, so every call but the first only looks its result up"
GRAPH_BREAKS_NOTE = "it makes no whole graph, so it was compiled with graph breaks"
MOST_VIEW_CANDIDATES = 64  # how many arguments, and how many outputs, are tested for shared memory


class FunctionProgram(Program):
    """A program that calls a function from `harness.compare` or from a file's FUNCTIONS."""

    task: FunctionTask

    def __init__(
        self, adapter: Adapter, task: FunctionTask, traits: messages.Traits | None = None
    ) -> None:
        self.has_run = traits is not None
        """Whether the function's first call has been made, here or in another process."""
        self.array_finder = ArrayFinder(adapter)
        self.arguments = Arguments(None)
        self.is_checking = False
        """Whether the call under way is made for its output, and not for its time."""
        self.checked_arguments: CallArguments = {}
        """The arguments of that call."""
        self.hashes_before_call: dict[int | str, bytes] = {}
        """The hashes of those arguments, taken when they were bound."""
        self.compiled_by_pickle: dict[str, tuple[Callable[..., Any], Arguments]] = {}
        """The results of `_compile_with_constants`, by the path of the arguments' pickle."""
        adapter.allow_float64(False)  # until `prepare_for` finds an operand that needs it
        super().__init__(adapter, task, traits)
        self.wait_for_adapter = self.wait
        """Waits for the adapter's own arrays alone, whereas `wait` covers other libraries' too."""
        self.wait = self._wait_for_all_libraries

    # Loading the function

    def load_function(self) -> Callable[..., Any]:
        if isinstance(self.task, CallableTask):
            self.uncompiled = load_callers_function(self.task.pickled, is_timed=self.has_run)
        else:
            assert isinstance(self.task, FileTask)
            self.uncompiled = with_keys(load_file_function(self.task), self.task.keys)
        self.compiled_by_pickle.clear()
        return self.compile_unless_eager(self.uncompiled)

    def compile(self, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        """Compile as one graph, or in pieces ("with graph breaks") once that has failed."""
        if self.traits.graph_breaks:
            return self.adapter.compile_in_pieces(function, mode)
        return self.adapter.compile(function, mode)

    def _compile_with_constants(self) -> tuple[Callable[..., Any], Arguments]:
        """Return the function compiled to take only operands, and the arguments built into it.

        That way the compiler traces the operands, and treats the other arguments as constants.
        """
        constants, function = self.arguments, self.uncompiled
        assert constants.source
        path = constants.source.path
        if path not in self.compiled_by_pickle:
            call = constants.call

            def of_operands(*operands: Any) -> Any:
                arguments = dict(call.arguments)
                for key in call.with_slots:
                    arguments[key] = fill_slots(arguments[key], operands)
                positional, keywords = split_arguments(arguments)
                return function(*positional, **keywords)

            self.compiled_by_pickle[path] = self.compile_unless_eager(of_operands), constants
        return self.compiled_by_pickle[path]

    # Arguments

    def prepare_for(self, operands: messages.Operands) -> messages.Operands:
        """Get ready for calls on these operands, and return those of them that are arrays.

        Float64 is allowed only if an operand has it. A pickle among them holds the other arguments.
        """
        dtype_names = (file.dtype.name for file in values_in(operands))
        self.adapter.allow_float64(any(name in ("float64", "complex128") for name in dtype_names))
        pickle = next((file for file in operands if isinstance(file, Pickle)), None)
        if pickle != self.arguments.source:
            self.arguments = Arguments(pickle)
        return [file for file in operands if file is not pickle]

    def upload(self, host: Array | Csr) -> Any:
        """Upload a host. A strided view keeps its strides, if the framework has them."""
        if isinstance(host, Csr) or host.flags.c_contiguous:
            return super().upload(host)
        self.keep_if_timing(host)
        try:
            operand = self.adapter.view_to_device(host)
        except Unsupported as reason:
            self.add_note(f"an input is a strided view, and was made contiguous: {reason}")
            return super().upload(plain(host))
        self.adapter.wait(operand)
        return operand

    def upload_all(self, hosts: list[Array | Csr]) -> list[Any]:
        """Upload the hosts, and restore the user's arrays' sparse classes and gradient tracking."""
        operands = super().upload_all(hosts)
        for position, host in enumerate(hosts):
            if not isinstance(host, Csr):
                self.array_finder.operand_types.add(type(operands[position]))
            elif package_of(operands[position]) == "scipy":
                sparse_class = self.arguments.call.sparse_classes.get(position)
                if sparse_class:
                    operands[position] = sparse_class(operands[position])
        if isinstance(self.task, CallableTask):
            for position in self.task.pickled.tracked:
                operands[position] = self.adapter.tracked(operands[position])
        return operands

    def matches_file(self, operand: Any, file: Operand) -> bool:
        """Return whether an operand is still as it was uploaded, and so is fit for another call."""
        if isinstance(file, StoredCsr) and hasattr(operand, "tocsr"):
            return file.data.equals(on_host(operand.tocsr().data))
        if not isinstance(file, Stored):
            return True
        if gradient_of(operand) is not None:  # the next call would add to this gradient
            return False
        try:
            host = self.adapter.to_host(operand)
        except RuntimeError:  # the function took over its memory, as JAX's "donation" allows
            return False
        if host.dtype != file.dtype:  # JAX narrows integers
            return np.array_equal(host, file.mapped().astype(host.dtype))
        return file.equals(host)

    def takes_containers(self) -> bool:
        return self.arguments.has_containers

    def bind(self, operands: list[Any], renewal: messages.Renewal = "same") -> Callable[[], Any]:
        """Return the function with its arguments bound. For a checked call, also record those.

        `renewal` says whether the arguments other than operands are reused or copied: see the
        module `arguments`.
        """
        if self.task.mode != "eager" and not self.arguments.has_only_operands:
            function, constants = self._compile_with_constants()
            call = partial(function, *operands)
            arguments = constants.for_call(operands)
        else:
            if self.is_checking or self.traits.changes_arguments:
                renewal = "copied"
            arguments = self.arguments.for_call(operands, renewal)
            positional, keywords = split_arguments(arguments)
            call = partial(self.function, *positional, **keywords)
        if self.is_checking:
            self.checked_arguments = arguments
            self.hashes_before_call = self._hash_arguments(operands)
        return call

    # Checked calls

    def run(self, operands: messages.Operands, layout: str = "plain") -> EndToEndCall:
        """Make one call for its outputs, watching what it does to its arguments."""
        self.is_checking = True
        try:
            call = super().run(operands, layout) if self.has_run else self._first_run(operands)
            if not isinstance(self.task, StepTask):  # a step's outputs are complete already
                call.outputs = self._inspect_call(call, operands)
            return call
        finally:
            self.has_run = True
            self.is_checking = False
            self.checked_arguments = {}

    def _first_run(self, operands: messages.Operands) -> EndToEndCall:
        """Make the first call. If it fails in a compiled mode, try again with graph breaks.

        A compiler traces the function only during this call, so no earlier step can show whether
        the function makes one whole graph.
        """
        try:
            return super().run(operands)
        except Exception as error:
            is_hopeless = isinstance(error, Unsupported) or self.adapter.is_out_of_memory(error)
            if self.task.mode == "eager" or is_hopeless:
                raise
            with suppress(Unsupported):  # if the adapter cannot do that, raise the first error
                self.traits.graph_breaks = True
                self.function = self.load_function()
                self.add_note(GRAPH_BREAKS_NOTE)
                return super().run(operands)
            raise

    def _inspect_call(self, call: EndToEndCall, files: messages.Operands) -> dict[str, Array]:
        """Return a call's outputs. If it is a cell's first, also record its traits and notes."""
        is_first = self.opens_a_cell and not self.has_run
        changed: CallArguments = {}
        if is_first or call.result is None:
            changed = self._changed_arguments(call.operands, files)
        outputs = self.outputs_to_check(call.result, changed)
        if not is_first:
            return outputs

        if changed:
            self.traits.changes_arguments = True
            self.add_note(CHANGES_ARGUMENTS_NOTE)
            self._require_copyable_arguments(call.operands)
        elif self._shares_memory_with_arguments(outputs):
            self.add_note(VIEW_NOTE)
        if hasattr(self.uncompiled, "cache_info"):  # as functools.cache and lru_cache have
            self.add_note(CACHE_NOTE)
        return outputs

    def _hash_arguments(self, operands: list[Any]) -> dict[int | str, bytes]:
        """Return a hash of each checked argument. The operands within them are left out.

        It covers how an argument is stored, and not its values alone: a call that only sorts a
        sparse matrix's indices, or fills a cached property, has spared the next call work.
        """
        if not self.arguments.source:  # there are only operands
            return {}
        hashes = {}
        for key, value in self.checked_arguments.items():
            hashes[key] = Fingerprint(with_data=True, left_out=operands).add(value).hash.digest()
        return hashes

    def _changed_arguments(self, operands: list[Any], files: messages.Operands) -> CallArguments:
        """Return the arguments that the checked call has changed."""
        changed_operand_ids = set()
        for operand, file in zip(operands, files, strict=False):
            if not self.matches_file(operand, file):
                changed_operand_ids.add(id(operand))
        hashes_now = self._hash_arguments(operands)

        changed = {}
        for key, value in self.checked_arguments.items():
            has_new_hash = self.hashes_before_call.get(key) != hashes_now.get(key)
            leaf_ids = map(id, self.array_finder.leaves(value))
            if has_new_hash or changed_operand_ids.intersection(leaf_ids):
                changed[key] = value
        return changed

    def _require_copyable_arguments(self, operands: list[Any]) -> None:
        """Raise a Failure unless copying can give every call the same arguments as the first."""
        if self.arguments.call.has_overlap:
            why = "it changes its arguments, some of which share memory, as their copies would not"
            raise Failure("invalid", f"{why}: pass the whole array, and slice it in the function")
        before = self.hashes_before_call
        after = self._hash_arguments(operands)
        self.bind(operands)  # this copies the arguments as for another call, and hashes the copies
        copies = self.hashes_before_call
        for key in before:
            # If the copy shows the call's change, it is no copy but the same object.
            if after[key] != before[key] and copies[key] == after[key]:
                why = "it changes an argument that cannot be copied for each call"
                raise Failure("invalid", f"{why}, so later calls would time other data")

    def _shares_memory_with_arguments(self, outputs: dict[str, Array]) -> bool:
        """Return whether an output may be a view of an argument. It is not tested on a GPU."""
        if self.adapter.settings.on_gpu:
            return False
        finder = self.array_finder
        leaves = islice(finder.leaves(tuple(self.checked_arguments.values())), MOST_VIEW_CANDIDATES)
        arrays = [leaf for leaf in leaves if finder.is_adapter_array(leaf) or is_array_like(leaf)]
        inputs = _view_candidates(unfold(tuple(arrays), finder.to_host))
        pairs = product(_view_candidates(outputs), inputs)
        return any(np.may_share_memory(output, argument) for output, argument in pairs)

    # Results

    def outputs_to_check(
        self, result: Any, changed: CallArguments | None = None
    ) -> dict[str, Array]:
        """Return a result's outputs. For a result of None, the `changed` arguments stand in."""
        stand_in_keys: list[int | str] = []
        if result is None and changed:
            stand_in_keys = list(changed)
            values = tuple(changed.values())
            result = values if len(values) > 1 else values[0]
        outputs = unfold(result, self.array_finder.to_host, with_gradients=bool(stand_in_keys))
        outputs |= result_metadata(result, stand_in_keys)
        # The user's own check, `accept`, needs the result as it was returned.
        if self.task.keeps_result:
            outputs |= pickled_result(result, self.task)
        return outputs

    def device_arrays(self, result: Any) -> list[Any]:
        return [
            leaf
            for leaf in self.array_finder.leaves(result)
            if self.array_finder.is_adapter_array(leaf)
        ]

    def arrays_to_download(self, result: Any) -> dict[str, Any]:
        """Return the adapter's arrays in a result, and any others that may be unfinished.

        Another library's array may compute in the background, or only when read, as Dask's does.
        """
        arrays: dict[str, Any] = {}
        for leaf in self.array_finder.leaves(result):
            if (
                self.array_finder.is_adapter_array(leaf)
                or has_block_until_ready(leaf)
                or hasattr(leaf, "dask")
            ):
                arrays[str(len(arrays))] = leaf
        return arrays

    def download(self, result: Any) -> dict[str, Array]:
        """Download what `arrays_to_download` returned, leaving out arrays that hold no numbers."""
        hosts = {}
        for name, array in result.items():
            with suppress(TypeError):  # NumPy has no dtype for it, as for JAX's random keys
                host = self.array_finder.to_host(array)  # None if it is another library's
                hosts[name] = np.asarray(array if host is None else host)
        return {name: host for name, host in hosts.items() if is_number(host.dtype)}

    def _wait_for_all_libraries(self, result: Any) -> None:
        self.wait_for_adapter(result)
        for leaf in self.array_finder.leaves(result):
            if has_block_until_ready(leaf):
                leaf.block_until_ready()

    def _needs_foreign_wait(self, value: Any) -> bool:
        """Return whether a value is another library's array that has `block_until_ready`."""
        return has_block_until_ready(value) and not self.array_finder.is_adapter_array(value)

    def cheapest_wait(self, result: Any) -> Callable[[Any], None] | None:
        """Return the cheapest wait for such results that also covers other libraries' arrays."""
        if self._needs_foreign_wait(result):
            return methodcaller("block_until_ready")
        if any(map(self._needs_foreign_wait, self.array_finder.leaves(result))):
            return self._wait_for_all_libraries
        wait = super().cheapest_wait(result)
        # The result has no other library's arrays, so the timed loop need not look for them.
        return self.wait_for_adapter if wait == self.wait else wait


def _view_candidates(arrays: dict[str, Array]) -> list[Array]:
    """Return the first arrays that hold several numbers, leaving out labels and other metadata."""
    data = (array for name, array in arrays.items() if SEPARATOR not in name)
    first = islice(data, MOST_VIEW_CANDIDATES)
    return [array for array in first if array.dtype != object and array.size > 1]
