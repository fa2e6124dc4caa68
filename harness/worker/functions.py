"""A function of the user's as a program. It may take anything, change it, and return anything."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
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
from harness.wire.nests import filled, gradient_of, on_host, package_of
from harness.wire.tasks import CallableTask, FileTask, FunctionTask, StepTask
from harness.worker.arguments import Arguments, Given, split
from harness.worker.loading import from_caller, from_file
from harness.worker.program import EndToEndCall, Program
from harness.worker.results import ArrayFinder, as_returned, waits_for_itself
from harness.worker.user_files import with_keys
from harness.worker.values import about, is_array_like, unfolded

CHANGES_ARGUMENTS = (
    "it changes its arguments, so in that case every call of every cell was given new ones and "
    "timed alone, which can add some microseconds to each"
)
IS_A_VIEW = (
    "it returns a view of an argument, so it makes no copy, and writing to its result changes "
    "that argument"
)
IS_CACHED = "it is wrapped in a cache, so every call but the first only looks its result up"


class FunctionProgram(Program):
    """Runs a CallableTask or a FileTask."""

    task: FunctionTask

    def __init__(
        self, adapter: Adapter, task: FunctionTask, traits: messages.Traits | None = None
    ) -> None:
        self.has_run = traits is not None
        self.arrays = ArrayFinder(adapter)
        self.arguments = Arguments(None)
        self.is_checking = False
        """Whether the call under way is made for its output, and not for its time."""
        self.given: Given = {}
        """The arguments of that call."""
        self.hashes: dict[int | str, bytes] = {}
        """Theirs, from before it."""
        self.compiled_with: dict[str, tuple[Callable[..., Any], Arguments]] = {}
        """By the path of the arguments that a compiler has taken for constants."""
        adapter.allow_float64(False)
        super().__init__(adapter, task, traits)
        self.wait_for_own, self.wait = self.wait, self._wait_for_all

    def prepared(self) -> Callable[..., Any]:
        if isinstance(self.task, CallableTask):
            self.uncompiled = from_caller(self.task.pickled, is_timed=self.has_run)
        else:
            assert isinstance(self.task, FileTask)
            self.uncompiled = with_keys(from_file(self.task), self.task.keys)
        self.compiled_with.clear()
        return self.compiled(self.uncompiled)

    def compile(self, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        if self.traits.graph_breaks:
            return self.adapter.compile_in_pieces(function, mode)
        return self.adapter.compile(function, mode)

    def expect(self, operands: messages.Operands) -> messages.Operands:
        doubles = (each.dtype.name in ("float64", "complex128") for each in values_in(operands))
        self.adapter.allow_float64(any(doubles))
        source = next((each for each in operands if isinstance(each, Pickle)), None)
        if source != self.arguments.source:
            self.arguments = Arguments(source)
        return [each for each in operands if each is not source]

    def is_as_read(self, operand: Any, file: Operand) -> bool:
        if isinstance(file, StoredCsr) and hasattr(operand, "tocsr"):
            return file.data.holds(on_host(operand.tocsr().data))
        if not isinstance(file, Stored):
            return True
        if gradient_of(operand) is not None:  # the next call would add to it
            return False
        try:
            host = self.adapter.to_host(operand)
        except RuntimeError:  # it was given to a function that may reuse its memory
            return False
        if host.dtype != file.dtype:  # JAX narrows integers
            return np.array_equal(host, file.mapped().astype(host.dtype))
        return file.holds(host)

    def takes_containers(self) -> bool:
        return self.arguments.has_containers

    def bind(self, operands: list[Any], renewal: messages.Renewal = "same") -> Callable[[], Any]:
        if self.task.mode != "eager" and not self.arguments.are_operands_alone:
            function, constants = self._compiled_around_constants()
            call, given = partial(function, *operands), constants.given(operands)
        else:
            if self.is_checking or self.traits.changes_arguments:
                renewal = "copied"
            given = self.arguments.given(operands, renewal)
            positional, keywords = split(given)
            call = partial(self.function, *positional, **keywords)
        if self.is_checking:
            self.given = given
            self.hashes = self._hashes(operands)
        return call

    def _compiled_around_constants(self) -> tuple[Callable[..., Any], Arguments]:
        """A compiler is to trace the operands alone, and take the other arguments for constants."""
        constants, function = self.arguments, self.uncompiled
        assert constants.source
        if constants.source.path not in self.compiled_with:
            call = constants.call

            def of_operands(*operands: Any) -> Any:
                given = dict(call.arguments)
                for key in call.with_slots:
                    given[key] = filled(given[key], operands)
                positional, keywords = split(given)
                return function(*positional, **keywords)

            self.compiled_with[constants.source.path] = self.compiled(of_operands), constants
        return self.compiled_with[constants.source.path]

    def run(self, operands: messages.Operands, layout: str = "plain") -> EndToEndCall:
        self.is_checking = True
        try:
            call = super().run(operands, layout) if self.has_run else self._first_run(operands)
            if not isinstance(self.task, StepTask):
                call.outputs = self._inspected(call, operands)
            return call
        finally:
            self.has_run, self.is_checking, self.given = True, False, {}

    def _first_run(self, operands: messages.Operands) -> EndToEndCall:
        """A graph is made in the first call, so only that shows whether it can be whole."""
        try:
            return super().run(operands)
        except Exception as error:
            hopeless = isinstance(error, Unsupported) or self.adapter.is_out_of_memory(error)
            if self.task.mode == "eager" or hopeless:
                raise
            with suppress(Unsupported):
                self.traits.graph_breaks = True
                self.function = self.prepared()
                self.notes["it makes no whole graph, so it was compiled with graph breaks"] = None
                return super().run(operands)
            raise

    def _inspected(self, call: EndToEndCall, files: messages.Operands) -> dict[str, Array]:
        """Return a call's outputs. If it is a cell's first, note what it did to its arguments."""
        is_first = self.opens_a_cell and not self.has_run
        changed = self._changed(call.operands, files) if is_first or call.result is None else {}
        outputs = self.outputs_of(call.result, changed)
        if is_first and changed:
            self.traits.changes_arguments, self.notes[CHANGES_ARGUMENTS] = True, None
            self._require_true_copies(call.operands)
        elif is_first and self._is_a_view(outputs):
            self.notes[IS_A_VIEW] = None
        if is_first and hasattr(self.uncompiled, "cache_info"):
            self.notes[IS_CACHED] = None
        return outputs

    def _hashes(self, operands: list[Any]) -> dict[int | str, bytes]:
        """Return one for each argument, but for the operands, which have files to be held to.

        It is of how the argument is stored, and not of its values alone: a call that only sorts a
        sparse matrix's indices, or fills a cached property, has spared the next call work.
        """
        return {
            key: Fingerprint(with_data=True, left_out=operands).add(value).hash.digest()
            for key, value in (self.given.items() if self.arguments.source else ())
        }

    def _changed(self, operands: list[Any], files: messages.Operands) -> Given:
        """Return the arguments that the last call has changed."""
        pairs = zip(operands, files, strict=False)
        altered = {id(operand) for operand, file in pairs if not self.is_as_read(operand, file)}
        now = self._hashes(operands)
        return {
            key: value
            for key, value in self.given.items()
            if self.hashes.get(key) != now.get(key)
            or altered & set(map(id, self.arrays.leaves(value)))
        }

    def _require_true_copies(self, operands: list[Any]) -> None:
        if self.arguments.call.has_overlap:
            why = "it changes its arguments, some of which share memory, as their copies would not"
            raise Failure("invalid", f"{why}: pass the whole array, and slice it in the function")
        before, after = self.hashes, self._hashes(operands)
        self.bind(operands)
        if any(before[key] != after[key] == self.hashes[key] for key in before):
            why = "it changes an argument that cannot be copied for each call"
            raise Failure("invalid", f"{why}, so later calls would time other data")

    def _is_a_view(self, outputs: dict[str, Array]) -> bool:
        def some_numbers(arrays: dict[str, Array]) -> list[Array]:
            own = (each for name, each in arrays.items() if SEPARATOR not in name)
            return [each for each in islice(own, 64) if each.dtype != object and each.size > 1]

        if self.adapter.settings.on_gpu:
            return False
        leaves = islice(self.arrays.leaves(tuple(self.given.values())), 64)
        arrays = [each for each in leaves if self.arrays.is_own(each) or is_array_like(each)]
        given = some_numbers(unfolded(tuple(arrays), self.arrays.to_host))
        return any(np.may_share_memory(a, b) for a in some_numbers(outputs) for b in given)

    def outputs_of(self, result: Any, changed: Given | None = None) -> dict[str, Array]:
        """A function that returns nothing is judged by the arguments that it has `changed`."""
        changed = changed if changed and result is None else {}
        if changed:
            result = tuple(changed.values()) if len(changed) > 1 else next(iter(changed.values()))
        outputs = unfolded(result, self.arrays.to_host, with_gradients=bool(changed))
        outputs |= about(result, list(changed))
        return outputs | as_returned(result, self.task) if self.task.keeps_result else outputs

    def upload(self, host: Array | Csr) -> Any:
        if isinstance(host, Csr) or host.flags.c_contiguous:
            return super().upload(host)
        self.keep(host)
        try:
            placed = self.adapter.view_to_device(host)
        except Unsupported as why:
            self.notes[f"an input is a strided view, and was made contiguous: {why}"] = None
            return super().upload(plain(host))
        self.adapter.wait(placed)
        return placed

    def uploads(self, hosts: list[Array | Csr]) -> list[Any]:
        operands = super().uploads(hosts)
        pairs = zip(operands, hosts, strict=True)
        self.arrays.own_types.update(
            type(each) for each, host in pairs if not isinstance(host, Csr)
        )
        for place, host in enumerate(hosts):
            if isinstance(host, Csr) and package_of(operands[place]) == "scipy":
                kind = self.arguments.call.sparse_classes.get(place)
                operands[place] = kind(operands[place]) if kind else operands[place]
        for place in self.task.pickled.tracked if isinstance(self.task, CallableTask) else ():
            operands[place] = self.adapter.tracked(operands[place])
        return operands

    def on_device(self, result: Any) -> list[Any]:
        return [each for each in self.arrays.leaves(result) if self.arrays.is_own(each)]

    def to_fetch(self, result: Any) -> dict[str, Any]:
        """Another library's array counts too if it may compute when it is read, as Dask's does."""

        def may_be_unfinished(value: Any) -> bool:
            return self.arrays.is_own(value) or waits_for_itself(value) or hasattr(value, "dask")

        arrays = filter(may_be_unfinished, self.arrays.leaves(result))
        return {str(place): each for place, each in enumerate(arrays)}

    def download(self, result: Any) -> dict[str, Array]:
        hosts = {}
        for name, each in result.items():
            with suppress(TypeError):  # it holds no numbers, as a random key does not
                own = self.arrays.to_host(each)
                hosts[name] = np.asarray(each if own is None else own)
        return {name: host for name, host in hosts.items() if is_number(host.dtype)}

    def _wait_for_all(self, result: Any) -> None:
        self.wait_for_own(result)
        for value in self.arrays.leaves(result):
            if waits_for_itself(value):
                value.block_until_ready()

    def waiter(self, result: Any) -> Callable[[Any], None] | None:
        if waits_for_itself(result) and not self.arrays.is_own(result):
            return methodcaller("block_until_ready")
        if any(
            waits_for_itself(each) and not self.arrays.is_own(each)
            for each in self.arrays.leaves(result)
        ):
            return self._wait_for_all
        cheapest = super().waiter(result)
        return self.wait_for_own if cheapest == self.wait else cheapest
