"""Settings that libraries keep out of sight, such as PyTorch's default dtype.

No attribute of a module shows these, so each is read through the library's own function. A worker
then repeats the call that sets it.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from harness.wire.pickles import call_by_name, call_unless_overridden

TORCH_DEVICES = "cpu", "cuda"
PANDAS_OPTIONS = "compute.use_bottleneck", "compute.use_numexpr", "mode.string_storage"
DEFAULT_RECURSION_LIMIT = 1000


class Setter(NamedTuple):
    """A call of a library's function that sets one switch to the value that it has here."""

    function: str
    arguments: list[Any]
    keywords: dict[str, Any]
    variable: str | None = None
    """The environment variable that also sets the switch, and wins if --env gives it."""


def _decimal_setters(decimal: Any) -> list[Setter]:
    return [Setter("setcontext", [decimal.getcontext()], {})]


def _jax_setters(jax: Any) -> list[Setter]:
    arguments = ["jax_enable_x64", jax.config.jax_enable_x64]
    return [Setter("config.update", arguments, {}, "JAX_ENABLE_X64")]


def _numpy_setters(numpy: Any) -> list[Setter]:
    return [
        Setter("seterr", [], numpy.geterr()),
        Setter("set_printoptions", [], numpy.get_printoptions()),
    ]


def _pandas_setters(pandas: Any) -> list[Setter]:
    return [Setter("set_option", [key, pandas.get_option(key)], {}) for key in PANDAS_OPTIONS]


def _sklearn_setters(sklearn: Any) -> list[Setter]:
    return [
        Setter("set_config", [], {key: value}, f"SKLEARN_{key.upper()}")
        for key, value in sklearn.get_config().items()
    ]


def _sys_setters(sys: Any) -> list[Setter]:
    limit = max(sys.getrecursionlimit(), DEFAULT_RECURSION_LIMIT)
    return [Setter("setrecursionlimit", [limit], {})]


def _torch_setters(torch: Any) -> list[Setter]:
    setters = [
        Setter("set_grad_enabled", [torch.is_grad_enabled()], {}),
        Setter("set_default_dtype", [torch.get_default_dtype()], {}),
    ]
    for device in TORCH_DEVICES:
        is_enabled = torch.is_autocast_enabled(device)
        setters.append(Setter("set_autocast_enabled", [device, is_enabled], {}))
    for device in TORCH_DEVICES:
        setters.append(Setter("set_autocast_dtype", [device, torch.get_autocast_dtype(device)], {}))
    return setters


SWITCHES: dict[str, Callable[[Any], list[Setter]]] = {
    "decimal": _decimal_setters,
    "jax": _jax_setters,
    "numpy": _numpy_setters,
    "pandas": _pandas_setters,
    "sklearn": _sklearn_setters,
    "sys": _sys_setters,
    "torch": _torch_setters,
}
"""For each package, a function that takes the imported package and reads its switches."""


def switch_calls(package: str, module: Any) -> list[Callable[[], Any]]:
    """Return calls, fit for pickling, that set a package's switches as they are in `module`."""
    calls: list[Callable[[], Any]] = []
    for setter in SWITCHES[package](module):
        call = partial(call_by_name, package, setter.function, *setter.arguments, **setter.keywords)
        if setter.variable:
            call = partial(
                call_unless_overridden, setter.variable, os.getenv(setter.variable), call
            )
        calls.append(call)
    return calls
