"""A request for a comparison. The command line and `harness.compare` each make one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from harness.planning.cases import names_model_files
from harness.planning.options import parse_options
from harness.planning.variables import VariablesByLabel
from harness.wire.errors import InputError
from harness.workloads.callables import CallableWorkload
from harness.workloads.sending import SentFunction


@dataclass(frozen=True)
class CompareRequest:
    """What the user asked for: checked, but with no file opened yet."""

    options: Mapping[str, Any]
    """The fields of `Settings` that were given. A resumed run supplies the others."""
    data: Sequence[Any] = ()
    """The user's matrices to use in place of random input (--data), each a path or an array."""
    queries: Any = None
    """The user's query vectors for a search (--queries): a path, an array, or None."""
    cluster: Any = None
    """A Dask Client, a scheduler's address, or a scheduler file."""
    out: Path | None = None
    """The folder for the results. None means a new, dated folder under reports/."""
    resume: bool = False
    """Whether to finish the run whose results are already in `out`."""
    functions: CallableWorkload | None = None
    """The functions or models that were passed to `harness.compare` in place of cases."""
    accept_function: SentFunction | None = None
    """The function that was passed as `accept`."""
    env: VariablesByLabel = field(default_factory=dict, repr=False)
    """The real values of --env. They may be secrets, so they are kept out of `options`."""

    @classmethod
    def parse(cls, given: Mapping[str, Any], out: Path | None, resume: bool) -> Self:
        """Check the options as they were typed or passed, and raise InputError for a bad one."""
        data, queries, cluster = given.get("data") or (), given.get("queries"), given.get("cluster")
        # Settings are stored as JSON, so they hold a name in place of each array or Client.
        names = {
            "data": [_name(each, f"<array {n}>") for n, each in enumerate(data, start=1)] or None,
            "queries": None if queries is None else _name(queries, "<queries>"),
            "cluster": None if cluster is None else _address(cluster),
        }
        options = parse_options({**given, **names})
        if names_model_files(options.get("cases", [])):
            options.setdefault("dtypes", [])  # each model then runs in its own
        env = options.pop("env", {})
        return cls(options, data, queries, cluster, out, resume, env=env)


def _name(source: Any, if_array: str) -> str:
    """Return the path of a file, or `if_array` for anything else."""
    return os.fspath(source) if isinstance(source, (str, os.PathLike)) else if_array


def _address(cluster: Any) -> str:
    """Return an address or a scheduler file as it is, and for a Client its scheduler's address."""
    if cluster == "":  # as from a shell variable that is not set
        raise InputError("--cluster takes HOST:PORT or a scheduler file, and was given nothing")
    if isinstance(cluster, (str, os.PathLike)):
        return os.fspath(cluster)
    is_open_client = hasattr(cluster, "run") and getattr(cluster, "scheduler", None)
    if not is_open_client or cluster.asynchronous:
        raise InputError("cluster takes an address, a scheduler file, or an open, blocking Client")
    return str(cluster.scheduler.address)
