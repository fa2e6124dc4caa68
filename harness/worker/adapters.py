"""Finding an adapter's class, describing it, and looking up its methods.

An *adapter* is the class through which the harness drives a framework. It has a method for each
computation. It may also list *implementations*, which are named functions to be timed in place of
a method, and *approximate searches*, which may miss neighbours that `cosine_topk` finds.

An adapter may subclass another and replace a method, such as `cosine`. Whatever the base class
built around its own version is then dropped: its named implementations, its approximate searches
and its `cosine_backward`. Otherwise the base class's code would be timed under the subclass's name.
"""

import hashlib
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module, metadata
from numbers import Integral
from pathlib import Path
from types import MethodType, ModuleType
from typing import Any

import frameworks
from frameworks import Adapter, Approximate, Unsupported
from harness.wire import messages
from harness.wire.errors import Failure
from harness.wire.messages import ENTRY_POINTS
from harness.wire.tasks import Approximation
from harness.worker.user_files import import_file

REPLACEABLE_BUILT_INS = {"sklearn"}
"""Built-in adapters that give way to an installed plugin of the same name. docs/compare.md
promises that."""


def built_in_names() -> list[str]:
    """Return the names of the adapters in `frameworks/`, except any that a plugin replaces."""
    names = []
    for module in pkgutil.iter_modules(frameworks.__path__):
        if not module.name.startswith("_") and not _is_replaced_by_plugin(module.name):
            names.append(module.name)
    return names


def _is_replaced_by_plugin(name: str) -> bool:
    if name not in REPLACEABLE_BUILT_INS:
        return False
    return bool(metadata.entry_points(group=ENTRY_POINTS, name=name))


def find_adapter(adapter: str) -> type[Adapter]:
    """Return the adapter class for a .py file's path, a built-in name or an installed plugin's."""
    if adapter.endswith(".py"):
        # The file may import modules beside it. They come last, so that they hide no package.
        sys.path.append(str(Path(adapter).parent))
        return _adapter_defined_in(import_file(adapter))
    if adapter in built_in_names():
        return _adapter_defined_in(import_module(f"frameworks.{adapter}"))
    for entry_point in metadata.entry_points(group=ENTRY_POINTS, name=adapter):
        target = entry_point.load()
        return _adapter_defined_in(target) if isinstance(target, ModuleType) else target
    known = ", ".join(built_in_names() + sorted(metadata.entry_points(group=ENTRY_POINTS).names))
    raise Failure("unavailable", f"no such framework: choose from {known}, or give a .py file")


def _adapter_defined_in(module: ModuleType) -> type[Adapter]:
    """Return the module's one adapter class, ignoring imported classes and its own base classes."""
    defined: set[type[Adapter]] = set()
    base_classes: set[type] = set()
    for value in vars(module).values():
        is_adapter = inspect.isclass(value) and issubclass(value, Adapter)
        if is_adapter and value.__module__ == module.__name__:
            defined.add(value)
            base_classes.update(value.__mro__[1:])
    leaves = [cls for cls in defined if cls not in base_classes]
    if len(leaves) != 1:
        raise Failure(
            "unavailable", f"it must define one subclass of frameworks.Adapter, not {len(leaves)}"
        )
    cls = leaves[0]
    if not isinstance(getattr(cls, "name", None), str):
        raise Failure("unavailable", f"its class {cls.__name__} needs a name")
    return cls


def _added_by_subclasses(cls: type[Adapter], attribute: str) -> dict[str, Any]:
    """Return the attributes defined between `cls` and the base class that gives it `attribute`.

    For example, if C extends B, B extends A, and only A defines `attribute`, the result for C holds
    all that B and C define. It is empty if `cls` itself defines `attribute`, or if no class does.
    """
    added: dict[str, Any] = {}
    for ancestor in cls.__mro__:
        if attribute in vars(ancestor):
            return added
        added = dict(vars(ancestor)) | added  # a subclass's own comes before its parent's
    return {}


def _implementations(cls: type[Adapter]) -> dict[str, Mapping[str, Callable[..., Any]]]:
    """Return each method's named implementations, except where a subclass replaced the method."""
    replaced = _added_by_subclasses(cls, "implementations")
    return {name: table for name, table in cls.implementations.items() if name not in replaced}


def _approximate_searches(cls: type[Adapter]) -> Mapping[str, Approximate]:
    """Return the approximate searches by name, or none if a subclass replaced the exact search."""
    replaced = _added_by_subclasses(cls, "approximate")
    if "cosine_index" in replaced or "cosine_topk" in replaced:
        return {}
    return cls.approximate


def _require_matching_backward(adapter: Adapter, name: str) -> None:
    """Refuse an inherited `X_backward` method if the adapter has replaced `X`."""
    if not name.endswith("_backward"):
        return
    forward = name.removesuffix("_backward")
    added = _added_by_subclasses(type(adapter), name) | vars(adapter)
    replaces_forward = forward in added or forward in added.get("implementations", ())
    if replaces_forward and name not in added:
        raise Unsupported(f"it has its own {forward}, and only its parent's {name}")


def adapter_method(
    adapter: Adapter, name: str, implementation: str | None = None
) -> Callable[..., Any]:
    """Return the adapter's bound method `name`, or raise Unsupported if it has none.

    If `implementation` names an approximate search or one of the method's implementations, that
    function is returned in its place.
    """
    cls = type(adapter)
    search = _approximate_searches(cls).get(implementation) if implementation else None
    if search and name == "cosine_index":
        return MethodType(search.index, adapter)
    if search and name == "cosine_topk":
        return MethodType(search.search, adapter)

    function = _implementations(cls).get(name, {}).get(implementation or "")
    if function:
        return MethodType(function, adapter)

    bound_method: Callable[..., Any] | None = getattr(adapter, name, None)
    if bound_method is None:
        raise Unsupported(f"the adapter has no {name} method")
    _require_matching_backward(adapter, name)
    return bound_method


def describe(cls: type[Adapter], variables: dict[str, str]) -> messages.Description:
    """Describe an adapter without importing its framework.

    `variables` are the environment variables that the adapter wants its process to have.
    """
    methods = [name for name in dir(cls) if callable(getattr(cls, name))]
    searches = _approximate_searches(cls)
    # ("MY_*") is a string for want of a comma, and its last character would match every name.
    patterns: Sequence[str] = cls.performance_variables
    return messages.Description(
        name=cls.name,
        display_name=str(vars(cls).get("display_name", "")),
        lineage=[vars(ancestor)["name"] for ancestor in cls.__mro__ if "name" in vars(ancestor)],
        requires=list(cls.requires),
        installed=all(importlib.util.find_spec(module) for module in cls.requires),
        install=cls.install,
        joins=cls.joins,
        position=cls.position,
        modes=list(cls.modes),
        graph_modes=list(cls.graph_modes),
        masks_gpus=cls.masks_gpus,
        splits_half_sums=cls.splits_half_sums,
        methods=methods + list(cls.implementations),
        implementations={name: list(table) for name, table in _implementations(cls).items()},
        approximate={name: _describe_search(search) for name, search in searches.items()},
        any_scale=cls.any_scale,
        how_to_convert={**Adapter.how_to_convert, **cls.how_to_convert},
        how_to_compile=dict(cls.how_to_compile),
        sha256=hashlib.sha256(Path(inspect.getfile(cls)).read_bytes()).hexdigest(),
        performance_variables=[patterns] if isinstance(patterns, str) else list(patterns),
        reserved_variables=dict(cls.reserved_variables),
        environment={name: str(value) for name, value in variables.items()},
    )


def _describe_search(search: Approximate) -> Approximation:
    """Return a search's settings as Python numbers, since a plugin may have given NumPy's."""
    values = [int(v) if isinstance(v, Integral) else float(v) for v in search.values]
    return Approximation(search.setting, values, search.score_error)
