"""Finding an adapter's class, describing it, and looking up its methods."""

import hashlib
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping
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

USER_MODULE = "harness_user_"
YIELDING = {"sklearn"}  # a plugin could have these names before an adapter of ours did


def import_file(path: str) -> ModuleType:
    """A user's file, under a name that cannot shadow a framework's."""
    name = USER_MODULE + hashlib.sha256(path.encode()).hexdigest()[:12]
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def built_in() -> list[str]:
    names = [m.name for m in pkgutil.iter_modules(frameworks.__path__) if m.name[0] != "_"]
    return [
        n
        for n in names
        if not (n in YIELDING and metadata.entry_points(group=ENTRY_POINTS, name=n))
    ]


def find(adapter: str) -> type[Adapter]:
    if adapter.endswith(".py"):
        sys.path.append(str(Path(adapter).parent))  # for its own modules, after everything else
        return only_adapter(import_file(adapter))
    if adapter in built_in():
        return only_adapter(import_module(f"frameworks.{adapter}"))
    for entry in metadata.entry_points(group=ENTRY_POINTS, name=adapter):
        found = entry.load()
        return only_adapter(found) if isinstance(found, ModuleType) else found
    known = ", ".join(built_in() + sorted(metadata.entry_points(group=ENTRY_POINTS).names))
    raise Failure("unavailable", f"no such framework: choose from {known}, or give a .py file")


def only_adapter(module: ModuleType) -> type[Adapter]:
    """The module's adapter. Base classes that it defines along the way do not count."""
    own = {
        value
        for value in vars(module).values()
        if inspect.isclass(value) and issubclass(value, Adapter)
        if value.__module__ == module.__name__
    }
    leaves = [cls for cls in own if not any(cls in other.__mro__[1:] for other in own)]
    if len(leaves) != 1:
        raise Failure(
            "unavailable", f"it must define one subclass of frameworks.Adapter, not {len(leaves)}"
        )
    if not isinstance(getattr(leaves[0], "name", None), str):
        raise Failure("unavailable", f"its class {leaves[0].__name__} needs a name")
    return leaves[0]


def _overridden(cls: type[Adapter], name: str) -> dict[str, Any]:
    """What subclasses have defined below the class that `name` comes from."""
    place = next((n for n, each in enumerate(cls.__mro__) if name in vars(each)), 0)
    return {key: value for each in cls.__mro__[:place] for key, value in vars(each).items()}


def implementations(cls: type[Adapter]) -> dict[str, Mapping[str, Callable[..., Any]]]:
    """Without those of a parent whose method this class has put its own in place of."""
    overridden = _overridden(cls, "implementations")
    return {name: ways for name, ways in cls.implementations.items() if name not in overridden}


def approximations(cls: type[Adapter]) -> Mapping[str, Approximate]:
    """Not a parent's, if this class has its own search."""
    own = {"cosine_index", "cosine_topk"} & _overridden(cls, "approximate").keys()
    return {} if own else cls.approximate


def _require_own_backward(adapter: Adapter, name: str) -> None:
    own, forward = _overridden(type(adapter), name) | vars(adapter), name.removesuffix("_backward")
    replaced = forward in own or forward in own.get("implementations", ())
    if forward != name and name not in own and replaced:
        raise Unsupported(f"it has its own {forward}, and only its parent's {name}")


def method(adapter: Adapter, name: str, implementation: str | None = None) -> Callable[..., Any]:
    if implementation and (way := approximations(type(adapter)).get(implementation)):
        parts = {"cosine_index": way.index, "cosine_topk": way.search}
        if name in parts:
            return MethodType(parts[name], adapter)
    if function := implementations(type(adapter)).get(name, {}).get(implementation or ""):
        return MethodType(function, adapter)
    own: Callable[..., Any] | None = getattr(adapter, name, None)
    if own is None:
        raise Unsupported(f"the adapter has no {name} method")
    _require_own_backward(adapter, name)
    return own


def describe(cls: type[Adapter], variables: dict[str, str]) -> messages.Description:
    return messages.Description(
        name=cls.name,
        lineage=[vars(each)["name"] for each in cls.__mro__ if "name" in vars(each)],
        requires=list(cls.requires),
        installed=all(importlib.util.find_spec(module) for module in cls.requires),
        install=cls.install,
        joins=cls.joins,
        position=cls.position,
        modes=list(cls.modes),
        masks_gpus=cls.masks_gpus,
        splits_half_sums=cls.splits_half_sums,
        methods=[name for name in dir(cls) if callable(getattr(cls, name))]
        + [*cls.implementations],
        implementations={name: list(ways) for name, ways in implementations(cls).items()},
        approximate={
            name: Approximation(
                way.setting,
                [int(v) if isinstance(v, Integral) else float(v) for v in way.values],
                way.score_error,
            )
            for name, way in approximations(cls).items()
        },
        any_scale=cls.any_scale,
        sha256=hashlib.sha256(Path(inspect.getfile(cls)).read_bytes()).hexdigest(),
        environment={name: str(value) for name, value in variables.items()},
    )
