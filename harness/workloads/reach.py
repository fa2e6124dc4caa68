"""All that one of the caller's functions can reach, and so depends on.

The caller is the user's process that called `harness.compare`. A worker is another process, which
runs the function. It imports the caller's modules anew, and would then have them as they are on
disk, without whatever the caller has changed since. `Reach` finds what a function may read, so that
the worker can be made to match.

The search is a loop. Hashing a value with a `Fingerprint` lists the functions, classes and modules
inside it. Each of those is visited once. A function's bytecode names its globals, which are hashed
in turn, as are its closure and defaults. Bytecode does not say which object an attribute is read
from, so every name in the caller's code is tried on every owner: a module, class or function that
has been visited. The loop ends when hashing lists nothing new.

The values found in the caller's own modules are sent along as `state`. Functions, and the settings
of installed libraries, get `marks`: hashes by which a worker can tell that its own are the same.
An address, "MODULE:NAME", says where the worker finds each of them.
"""

import dis
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from harness.wire.fingerprints import Fingerprint
from harness.wire.pickles import code_parts, mark_of, restore, unwrapped
from harness.workloads.origins import (
    address_of,
    can_be_imported,
    is_callers_own,
    is_installed,
    module_of,
)
from harness.workloads.switches import SWITCHES, switch_calls


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield a code object, and those of all the functions and classes defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _names_used(function: FunctionType, *opnames: str) -> list[str]:
    """Return the names that a function's bytecode uses in instructions such as "LOAD_GLOBAL".

    `opnames` are the kinds of instruction to look at. Each name is listed once.
    """
    names = []
    for code in _code_objects(function.__code__):
        for instruction in dis.get_instructions(code):
            if instruction.opname in opnames:
                names.append(instruction.argval)
    return list(dict.fromkeys(names))


def _modules_imported_by(function: FunctionType) -> Iterator[ModuleType]:
    """Yield the loaded modules that a function's body may import, each after its packages."""
    # An import may be relative, so each name is tried alone and under each enclosing package.
    package = (function.__globals__.get("__package__") or "").split(".")
    # Outside any package, `package` is [""], and `all` leaves only the empty prefix.
    prefixes = [package[:count] for count in range(len(package) + 1) if all(package[:count])]
    for name in _names_used(function, "IMPORT_NAME"):
        for prefix in prefixes:
            parts = prefix + [part for part in name.split(".") if part]
            if ".".join(parts) not in sys.modules:
                continue
            for count in range(1, len(parts) + 1):
                module = sys.modules.get(".".join(parts[:count]))
                if module:
                    yield module


def _top_package(module: ModuleType | None) -> str | None:
    return module.__name__.partition(".")[0] if module else None


def _attribute_address(owner: Any, name: str) -> str | None:
    """Return the address of an owner's attribute, or None if a worker cannot find the owner."""
    address = address_of(owner)
    if address is None:
        return None
    return address + name if address.endswith(":") else f"{address}.{name}"


def _is_a_mock(value: Any) -> bool:
    return type(value).__module__ == "unittest.mock"


class Reach:
    """The code and values that some root objects depend on. Creating it runs the search."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.fingerprint = Fingerprint(with_data=True)
        """A hash of everything that was reached."""
        self.state: list[Callable[[], Any]] = []
        """Calls that give a worker's modules the values that the caller's have."""
        self.marks: dict[str, str] = {}
        """The hashes that a worker is to compare with its own, by address."""
        self.modules: dict[str, ModuleType] = {}
        """The caller's own modules that were reached, by name."""
        self._packages = {"sys"}
        """The top-level packages that were reached. A worker needs their "switches": settings that
        no attribute shows, such as PyTorch's default dtype."""
        self._attribute_names: set[str] = set()
        """Every name that the caller's code may use as an attribute."""
        self._owners: list[Any] = []
        """The modules, classes and functions whose attributes the caller's code may use."""
        self._visited_ids: set[int] = set()
        self._followed: set[tuple[int, str]] = set()
        """The owner's `id` and the name of each attribute that has been followed."""
        for root in roots:
            self.fingerprint.add(root)
        self._search()
        for package in sorted(self._packages & SWITCHES.keys() & sys.modules.keys()):
            self.state += switch_calls(package, sys.modules[package])

    def _search(self) -> None:
        """Visit code and follow attributes until the fingerprint lists no new code."""
        while unvisited := self._unvisited():
            for code in unvisited:
                self._visit(code)
            for owner in self._owners:
                for name in sorted(self._attribute_names & vars(owner).keys()):
                    self._follow(owner, name)

    def _unvisited(self) -> list[Any]:
        """Return the functions, classes and modules that were hashed but are not yet visited."""
        return [code for key, code in self.fingerprint.code.items() if key not in self._visited_ids]

    def _visit(self, code: Any) -> None:
        """Note which module defines `code`, and follow what `code` is sure to use.

        `code` is a function, a class or a module, and not a code object.
        """
        self._visited_ids.add(id(code))
        module = module_of(code)
        if isinstance(module, ModuleType):
            self._packages.add(module.__name__.partition(".")[0])
            if is_callers_own(module) and module.__name__ != "__main__":
                self.modules[module.__name__] = module
        if isinstance(code, FunctionType):
            self._visit_function(code, module)
            return
        self._owners.append(code)
        if inspect.isclass(code) and is_callers_own(module):
            self.fingerprint.add(code.__bases__)
            # Any method may be called without being named, as `__add__` and `forward` are.
            for name, value in list(vars(code).items()):
                if isinstance(unwrapped(value), FunctionType):
                    self._follow(code, name)

    def _visit_function(self, function: FunctionType, module: ModuleType | None) -> None:
        """Follow a library function's globals, or all that a function of the caller's uses."""
        inner = unwrapped(function)
        if inner is not function:
            self.fingerprint.add(inner)
        if is_callers_own(module):
            self._follow_globals(function, module, in_library=False)
            self._add_body(function)
            address = address_of(function)
            self._mark_function(function, module, address)
            self._add_defaults(function, address)
        elif is_installed(module):
            self._follow_globals(function, module, in_library=True)

    def _follow_globals(
        self, function: FunctionType, module: ModuleType | None, in_library: bool
    ) -> None:
        """Follow each global variable that a function reads.

        `in_library` is True for an installed library's function, and False for the caller's.
        """
        for name in _names_used(function, "LOAD_GLOBAL", "LOAD_NAME"):
            if module and name in vars(module):
                self._follow(module, name, is_named_by_a_library=in_library)
                if in_library:
                    self._follow_library_settings(vars(module)[name], function)
            elif name in function.__globals__:  # globals of no module, as from `exec`
                self.fingerprint.add(function.__globals__[name])

    def _add_body(self, function: FunctionType) -> None:
        """Hash a function's bytecode, imports and closure, and note the names that it uses."""
        self._owners.append(function)
        self.fingerprint.add(repr(code_parts(function.__code__)))
        for code in _code_objects(function.__code__):
            # A string may name an attribute too, through `getattr`.
            strings = [constant for constant in code.co_consts if isinstance(constant, str)]
            self._attribute_names.update(code.co_names, strings)
        for name in _names_used(function, "IMPORT_NAME"):
            self._packages.add(name.partition(".")[0])
        self.fingerprint.add(list(_modules_imported_by(function)))
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the variable has no value yet
                self.fingerprint.add(cell.cell_contents)

    def _mark_function(
        self, function: FunctionType, module: ModuleType | None, address: str | None
    ) -> None:
        """Let a worker that imports a function by name check that it got the same code."""
        name = function.__qualname__
        if module and can_be_imported(module) and name in vars(module):
            # The module's attribute may be a decorated form, which is what a worker finds.
            if unwrapped(vars(module)[name]) is function:
                self._follow(module, name)
        elif address:
            self._add_mark(address, function)

    def _add_mark(self, address: str, value: Any) -> None:
        """Record a value's mark. Only a function, a number, a string or None has one."""
        value_mark = mark_of(value)
        if value_mark:
            self.marks[address] = value_mark

    def _add_defaults(self, function: FunctionType, address: str | None) -> None:
        """Hash a function's default arguments, and send them if a worker imports the function."""
        for name in ("__defaults__", "__kwdefaults__"):
            defaults = getattr(function, name)
            if defaults:
                self.fingerprint.add(defaults)
                if address:
                    self.state.append(partial(restore, function, name, defaults))

    def _follow_library_settings(self, owner: Any, function: FunctionType) -> None:
        """Follow what a library's function reads from a class or a module of its own package.

        `owner` is the value of a global that the function uses, such as `config` in `config.limit`.
        """
        if not (type(owner) is ModuleType or inspect.isclass(owner)):
            return
        if _top_package(module_of(owner)) != _top_package(module_of(function)):
            return
        for name in vars(owner).keys() & function.__code__.co_names:
            if not callable(unwrapped(vars(owner)[name])):
                self._follow(owner, name, is_named_by_a_library=True)

    def _follow(self, owner: Any, name: str, is_named_by_a_library: bool = False) -> None:
        """Hash, send or mark an attribute of a module, a class or a function, once.

        `is_named_by_a_library` says that a library's code uses it, rather than the caller's.
        """
        value = vars(owner)[name]
        inner = unwrapped(value)  # without its decorators
        is_function = isinstance(inner, FunctionType)
        if (id(owner), name) in self._followed or (name.startswith("__") and not is_function):
            return
        self._followed.add((id(owner), name))
        address = _attribute_address(owner, name)
        owner_module = module_of(owner)
        value_module = module_of(inner if is_function else type(value))

        # The attribute is the caller's, or the caller has patched a library with it.
        if is_callers_own(owner_module) or is_callers_own(value_module) or _is_a_mock(value):
            self.fingerprint.add(value)
            if address:
                self._send_or_mark(owner, name, address)
            return

        # The attribute is a library's. Hashing code gets it visited, so to keep the search small,
        # a library's code leads on only to functions of the module that holds the attribute.
        is_in_same_module = is_function and value_module is owner_module
        is_code = is_function or isinstance(value, ModuleType) or inspect.isclass(value)
        if is_in_same_module or (is_code and not is_named_by_a_library):
            self.fingerprint.add(value)
        # In Python's own modules only functions and floats count as settings. Their other
        # variables hold facts about the process, which differ in every worker.
        is_setting = is_installed(owner_module) or callable(value) or type(value) is float
        if address and is_setting and not name.startswith("_"):
            self._add_mark(address, value)

    def _send_or_mark(self, owner: Any, name: str, address: str) -> None:
        """Send an attribute's value to a worker, or only its mark if importing should supply it."""
        value = vars(owner)[name]
        inner = unwrapped(value)
        is_code = callable(inner) and mark_of(value) is not None
        # Such a function was assigned to this attribute, which a new import may not repeat.
        is_defined_elsewhere = (
            isinstance(value, FunctionType)
            and value is inner
            and is_callers_own(module_of(value))
            and f"{value.__module__}:{value.__qualname__}" != address
        )
        # Descriptors that have no mark, and lazy modules, are neither sent nor marked.
        is_descriptor = inspect.isclass(owner) and hasattr(type(value), "__get__") and not is_code
        is_lazy_module = isinstance(value, ModuleType) and type(value) is not ModuleType
        if is_code and not is_defined_elsewhere:
            self._add_mark(address, value)
        elif not (is_descriptor or is_lazy_module):
            self.state.append(partial(restore, owner, name, value))
