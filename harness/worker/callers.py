"""Handlers for functions that come from the caller, the process that called `harness.compare`."""

import inspect
import pickle
from contextlib import suppress
from importlib import import_module
from types import ModuleType

import numpy as np

from harness.wire import messages, pickles
from harness.wire.errors import Failure
from harness.worker.failures import in_one_line
from harness.worker.loading import load_callers_function, read_function_and_state
from harness.worker.state import State
from harness.worker.user_files import import_workload


def try_function(state: State, request: messages.TryFunction) -> str | None:
    """Return why a worker cannot have a function exactly as the caller has it, or None if it can.

    The function and its arguments must unpickle. A pickle refers to some functions and settings by
    name, and the caller may have changed those since importing them. So each must also have the
    same mark, a hash of its code or value, here as in the caller.
    """
    state.adapter.allow_float64(False)
    try:
        load_callers_function(request.pickled)
        if request.arguments:
            pickles.new_copy(request.arguments)
    except Failure:
        raise
    except (Exception, SystemExit) as error:
        return f"a worker cannot load it ({in_one_line(error)})"
    for full_name, callers_mark in request.pickled.marks.items():
        module_name, _, name = full_name.partition(":")
        # A module that a library made at run time cannot be imported, so is not compared.
        with suppress(ImportError):
            if _mark_in(import_module(module_name), name) != callers_mark:
                return f"{module_name}.{name} is not what a new import makes it"
    return None


def find_unchanged_state(state: State, request: messages.FindUnchangedState) -> list[int]:
    """Return the positions of the calls that would restore a value which this process has too."""
    _, *calls = read_function_and_state(request.pickled, is_timed=False)
    return [
        position
        for position, call in enumerate(calls)
        if call.func is pickles.restore and pickles.has_value(*call.args)
    ]


def _mark_in(module: ModuleType, dotted_name: str) -> str | None:
    """Return the mark of a module's attribute, such as `Class.method`, or None if it is missing."""
    *owner_names, name = dotted_name.split(".")
    with suppress(AttributeError):
        if not owner_names:
            return pickles.mark_of(getattr(module, name))
        owner: object = module
        for owner_name in owner_names:
            owner = getattr(owner, owner_name)
        return pickles.mark_of(inspect.getattr_static(owner, name))
    return None


def call_accept(state: State, request: messages.CallAccept) -> bool:
    """Return whether the user's `accept` function takes a result as close enough to the reference.

    The function is the caller's if one was sent, and otherwise the workload file's ACCEPT.
    """
    # The file is imported in either case, because unpickling the results may need its classes.
    module = import_workload(request.file) if request.file else None
    accept = load_callers_function(request.pickled) if request.pickled else vars(module)["ACCEPT"]
    got = pickle.loads(request.got.mapped().data)
    expected = pickle.loads(request.expected.mapped().data)
    answer = accept(got, expected)
    if answer is None or np.ndim(answer) > 0:
        raise TypeError(f"it must return True or False, not {type(answer).__name__}")
    return bool(answer)
