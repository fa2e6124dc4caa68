"""Requests about the caller's functions: whether one can be loaded here, and calling `accept`."""

import inspect
import pickle
from contextlib import suppress
from functools import reduce
from importlib import import_module
from types import ModuleType

import numpy as np

from harness.wire import messages, pickles
from harness.wire.errors import Failure
from harness.worker.failures import in_one_line
from harness.worker.loading import from_caller
from harness.worker.state import State
from harness.worker.user_files import import_workload


def try_function(state: State, request: messages.TryFunction) -> str | None:
    state.adapter.allow_float64(False)
    try:
        from_caller(request.pickled)
        if request.arguments:
            pickles.new_copy(request.arguments)
    except Failure:
        raise
    except (Exception, SystemExit) as error:
        return f"a worker cannot load it ({in_one_line(error)})"
    for place, mark in request.pickled.marks.items():
        module, _, name = place.partition(":")
        with suppress(ImportError):  # a library has made it up, so there is nothing to compare
            if _mark_of(import_module(module), name) != mark:
                return f"{module}.{name} is not what a new import makes it"
    return None


def _mark_of(module: ModuleType, name: str) -> str | None:
    *outer, last = name.split(".")
    with suppress(AttributeError):
        if not outer:
            return pickles.mark(getattr(module, last))
        return pickles.mark(inspect.getattr_static(reduce(getattr, outer, module), last))
    return None


def call_accept(state: State, request: messages.CallAccept) -> bool:
    module = import_workload(request.file) if request.file else None  # results may need its classes
    accept = from_caller(request.pickled) if request.pickled else vars(module)["ACCEPT"]
    got, expected = (pickle.loads(each.mapped().data) for each in (request.got, request.expected))
    answer = accept(got, expected)
    if answer is None or np.ndim(answer):
        raise TypeError(f"it must return True or False, not {type(answer).__name__}")
    return bool(answer)
