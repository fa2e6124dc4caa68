"""Python objects on their way to a worker, as pickles in a private temporary folder.

The caller is the user's process that called `harness.compare`. Its functions and arguments are
written to files with `write`, and a worker reads them with `read_objects`. What cannot be pickled
stays in the caller's process, and the worker's code is then run there. The same requests serve both
ways, because the caller keeps the live object in `KEPT`, under its pickle's path.

A worker imports the caller's modules anew, so it lacks whatever the caller changed in them. A
function's pickle is therefore followed by calls to `restore` and `call_by_name`, which repeat those
changes. What is not sent is compared by its `mark_of`, a hash that both processes compute.
`workloads/reach.py` decides which values need which.
"""

import copy
import errno
import hashlib
import inspect
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np

from harness.wire import nests
from harness.wire.arrays import Pickle, Stored
from harness.wire.errors import WriteFailed

LARGE_BYTES = 2**16
"""An array of at least this size is stored in a file of its own."""
MARK_LENGTH = 12
"""How many hexadecimal digits of its hash `mark_of` returns."""
KEPT: dict[str, Any] = {}
"""In the caller's process: the objects that pickles stand for, by path."""


def write(path: Path, objects: list[Any], pickler: Callable[..., Any] = pickle.Pickler) -> Pickle:
    """Pickle some objects, one after another. Large arrays go into files of their own, uncopied."""
    buffers: list[Stored] = []

    def store_if_large(buffer: pickle.PickleBuffer) -> bool:
        """Store a large buffer. Return True for a small one, which the pickle then includes."""
        raw = buffer.raw()
        if raw.nbytes < LARGE_BYTES:
            return True
        # Named by its contents, so that functions which close over one array share its file.
        file = path.with_name(f"{hashlib.sha256(raw).hexdigest()}.npy")
        if not file.exists():
            Stored.write(file, np.frombuffer(raw, np.uint8))
        buffers.append(Stored(str(file)))
        return False

    try:
        with path.open("wb") as stream:
            writer = pickler(stream, protocol=5, buffer_callback=store_if_large)
            for value in objects:
                writer.dump(value)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise WriteFailed(f"cannot write {path}: {error.strerror}") from None
    return Pickle(str(path), buffers)


def read_objects(source: Pickle, is_timed: bool = True) -> Iterator[Any]:
    """Yield the objects of a pickle, in the order in which they were written.

    If they are to be timed, their large arrays are private copies. Otherwise those are mapped
    copy-on-write, and share memory with every other process's.
    """

    def load(buffer: Stored) -> Any:
        return buffer.read() if is_timed else np.load(buffer.path, mmap_mode="c")

    with open(source.path, "rb") as stream:
        reader = pickle.Unpickler(stream, buffers=map(load, source.buffers))
        while stream.peek(1):
            yield reader.load()


def new_copy(source: Pickle) -> Any:
    """Return a fresh copy of the pickle's first object."""
    return deep_copy(KEPT[source.path]) if source.path in KEPT else next(read_objects(source))


def deep_copy(nest: Any) -> Any:
    """Return a deep copy, which shares only the objects that cannot be copied.

    A "nest" is any value, seen as a tree of tuples, lists and dicts. If it cannot be copied whole,
    it is copied again with its uncopyable leaves shared. If that exceeds the recursion limit, the
    nest itself is returned, uncopied.
    """

    # As the memo of `deepcopy`, this makes each object in it count as its own copy.
    shared: dict[int, Any] = {}

    def share_if_uncopyable(value: Any) -> Any:
        try:
            copy.deepcopy(value)
        except Exception:
            shared[id(value)] = value
        return value

    with suppress(Exception):
        return copy.deepcopy(nest)
    with suppress(RecursionError):
        # A `Call` holds one call's arguments. `map_leaves` would take it for a single leaf.
        contents = nest.arguments if isinstance(nest, nests.Call) else nest
        nests.map_leaves(contents, share_if_uncopyable)
        return copy.deepcopy(nest, shared)
    return nest


def call_by_name(module: str, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    """Import a module and call its function `name`, which may be dotted, as in "config.update"."""
    return attrgetter(name)(import_module(module))(*arguments, **keywords)


class WithClasses:
    """A model whose own pickle names its layers' classes, which a worker may be unable to import.

    It is pickled with those classes. `unpickler`, as MODULE:NAME, takes them and the model's own
    pickle, and returns the model.
    """

    def __init__(self, model: Any, unpickler: str, classes: list[type]) -> None:
        self.model = model
        self.unpickler = unpickler
        self.classes = list(dict.fromkeys(classes))

    def __reduce__(self) -> tuple[Any, ...]:
        module, _, name = self.unpickler.partition(":")
        return call_by_name, (module, name, self.classes, pickle.dumps(self.model))


def call_unless_overridden(
    variable: str, callers_value: str | None, call: Callable[[], Any]
) -> None:
    """Make a call that sets a switch, unless this process has its own value of its variable."""
    if os.environ.get(variable) in (None, callers_value):
        call()


def with_gradient(rebuild: Callable[..., Any], arguments: tuple[Any, ...], gradient: Any) -> Any:
    """Unpickle a tensor as `rebuild(*arguments)`, and give it back its gradient."""
    tensor = rebuild(*arguments)
    tensor.grad = gradient
    return tensor


def kept(key: str) -> Any:
    """Return a live object from `KEPT`. Loading a pickle that stands for one calls this."""
    return KEPT[key]


def code_parts(code: CodeType) -> list[object]:
    """Return the parts of a code object that say what it does, without its file and lines."""
    constants: list[object] = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constants.append(code_parts(constant))
        elif isinstance(constant, frozenset):  # its order differs between processes
            constants.append(sorted(map(repr, constant)))
        else:
            constants.append(constant)
    return [code.co_code, code.co_names, code.co_freevars, constants]


def unwrapped(value: Any) -> Any:
    """Return the function inside decorators, properties and the like, or else `value` itself."""
    if isinstance(value, (property, cached_property)):
        value = value.fget if isinstance(value, property) else value.func
    if isinstance(value, (classmethod, staticmethod)) or callable(value):
        with suppress(Exception):
            return inspect.unwrap(value)
    return value


def mark_of(value: Any) -> str | None:
    """Return a hash by which two processes can tell if they have the same setting or function.

    Return None for anything but a function, a number, a string or None.
    """
    inner = unwrapped(value)
    if inner is None or type(inner) in (bool, int, float, str):
        content: object = inner
    elif inspect.isfunction(inner):
        # The entries of a `functools` cache cannot be sent, and the user may have changed the
        # objects in it. So their number is hashed too, which makes a cache that is in use differ
        # from a worker's empty one. Installed libraries (site-packages, dist-packages) are exempt.
        has_cache = hasattr(value, "cache_info") and "-packages" not in inner.__code__.co_filename
        cache_size = value.cache_info().currsize if has_cache else False
        content = code_parts(inner.__code__), cache_size
    elif inspect.isbuiltin(inner) or isinstance(inner, np.ufunc):
        content = inner.__name__
    else:
        return None
    return hashlib.sha256(repr(content).encode(errors="replace")).hexdigest()[:MARK_LENGTH]


def restore(owner: Any, name: str, value: Any) -> None:
    """Set an attribute of a module, class or function to the value that it has in the caller.

    An attribute that is equal already is left alone, since other code may hold that very object.
    """
    if not has_value(owner, name, value):
        setattr(owner, name, value)


def has_value(owner: Any, name: str, value: Any) -> bool:
    """Return whether an attribute is there, and pickles just as `value` does."""
    import cloudpickle

    def digest(item: Any) -> bytes:
        sha256 = hashlib.sha256()
        cloudpickle.dump(item, SimpleNamespace(write=sha256.update))
        return sha256.digest()

    with suppress(Exception):  # it is not there, or is something that cannot be pickled
        return digest(getattr(owner, name)) == digest(value)
    return False
