"""The reader of HDF5 files."""

import io
import math
from typing import Any

from harness.data import limits
from harness.data.archives import choose_key
from harness.data.extras import import_extra
from harness.wire.errors import InputError


def read_hdf5(data: bytes, key: str | None, queries: bool) -> tuple[Any, str]:
    """Return one array of the file, and its name.

    A file of ann-benchmarks has its corpus in `train` and its queries in `test`. `queries` says
    which of the two is wanted.
    """
    h5py = import_extra("h5py", "h5py", "HDF5")
    with h5py.File(io.BytesIO(data)) as file:
        paths: list[str] = []
        file.visit(paths.append)
        names = [path for path in paths if getattr(file[path], "shape", None) is not None]
        if {"train", "test"} <= set(names):
            key = "test" if queries else key or "train"
        name = choose_key(names, key)
        return _read_dataset(file[name]), name


def _read_dataset(dataset: Any) -> Any:
    """Return a dataset's values, once its declared size is within the limits."""
    if dataset.external or dataset.is_virtual:
        raise InputError("keeps its values in other files, which are not opened")
    limits.require_dense(dataset.shape)
    limits.require_bytes(math.prod(dataset.shape) * dataset.dtype.itemsize)
    return dataset[...]
