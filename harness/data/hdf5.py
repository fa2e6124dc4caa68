"""The reader of HDF5 files.

A matrix is either a dataset, or a group of the datasets `data`, `indices` and `indptr`. Such a
group is a sparse matrix compressed by rows (CSR) or by columns (CSC), as AnnData and 10x Genomics
store one.
"""

import io
import math
from typing import Any

import numpy as np
from scipy import sparse

from harness.data import limits
from harness.data.archives import choose_key
from harness.data.extras import import_extra
from harness.data.matrix import quoted
from harness.data.values import float_type
from harness.model.shell import shell_word
from harness.wire.errors import InputError

_SPARSE_PARTS = ("data", "indices", "indptr")
# The attributes in which AnnData, its older releases and others keep a group's format and shape.
_FORMAT_ATTRIBUTES = ("encoding-type", "h5sparse_format", "format")
_SHAPE_ATTRIBUTES = ("shape", "h5sparse_shape")


def read_hdf5(data: bytes, key: str | None, queries: bool) -> tuple[Any, str]:
    """Return one dense or sparse array of the file, and its name.

    A file of ann-benchmarks has its corpus in `train` and its queries in `test`. `queries` says
    which of the two is wanted. A `key` that ends in :csr or :csc gives a sparse group's format.
    """
    h5py = import_extra("h5py", "h5py", "HDF5")
    with h5py.File(io.BytesIO(data)) as file:
        sparse_format = None
        if key and key.endswith((":csr", ":csc")):
            key, _, sparse_format = key.rpartition(":")
        groups, datasets = _list_arrays(file)
        if {"train", "test"} <= {*groups, *datasets}:
            key = "test" if queries else key or "train"
        name = choose_key(groups + datasets, key or _main_array(file, groups, datasets))
        if name in groups:
            return _read_sparse(file[name], name, sparse_format), name
        return _read_dataset(file[name]), name


def _list_arrays(file: Any) -> tuple[list[str], list[str]]:
    """Return the paths of the sparse groups, and of the datasets that are no part of one."""
    paths: list[str] = []
    file.visit(paths.append)
    datasets = {path for path in paths if getattr(file[path], "shape", None) is not None}
    groups = []
    for path in ["/", *paths]:
        prefix = "" if path == "/" else f"{path}/"
        if all(prefix + part in datasets for part in _SPARSE_PARTS):
            groups.append(path)
            datasets -= {prefix + part for part in (*_SPARSE_PARTS, "shape", "format")}
    return groups, sorted(datasets)


def _main_array(file: Any, groups: list[str], datasets: list[str]) -> str | None:
    """Return the array that the rest of the file only describes, or None if there is none."""
    is_anndata = "X" in groups + datasets and "obs" in file and "var" in file
    if is_anndata:
        return "X"
    # 10x Genomics keeps the barcodes and features inside the matrix's group.
    if len(groups) == 1 and all(path.startswith(f"{groups[0]}/") for path in datasets):
        return groups[0]
    return None


def _read_dataset(dataset: Any) -> Any:
    """Return a dataset's values, once its declared size is within the limits."""
    if dataset.external or dataset.is_virtual:
        raise InputError("keeps its values in other files, which are not opened")
    limits.require_dense(dataset.shape)
    limits.require_bytes(math.prod(dataset.shape) * dataset.dtype.itemsize)
    return dataset[...]


def _read_sparse(group: Any, name: str, sparse_format: str | None) -> Any:
    """Return a group as a SciPy array. A `sparse_format` of None is found from the group."""
    shape = _declared_shape(group)
    if shape:
        limits.require_sparse(shape)
    limits.require_bytes(sum(group[part].nbytes for part in _SPARSE_PARTS))
    values, indices, indptr = (_read_dataset(group[part]) for part in _SPARSE_PARTS)
    if indices.dtype.kind not in "iu" or indptr.dtype.kind not in "iu":
        raise InputError(f"the indices of the sparse matrix {quoted(name)} are not integers")
    sparse_format = sparse_format or _find_format(group, name, shape, len(indptr) - 1)
    # SciPy takes neither float16 nor another byte order.
    values = values.astype(np.promote_types(float_type(values.dtype), np.float32))
    array_type = sparse.csr_array if sparse_format == "csr" else sparse.csc_array
    matrix = array_type((values, indices.astype(np.int64), indptr.astype(np.int64)), shape=shape)
    # SciPy's kernels trust the indices, and would write outside the matrix.
    matrix.check_format(full_check=True)
    if matrix.nnz != len(values):
        raise InputError(f"the sparse matrix {quoted(name)} has more values than its indptr says")
    return matrix


def _declared_shape(group: Any) -> tuple[int, ...] | None:
    """Return the shape that a sparse group declares, or None if it declares none."""
    stored = [group.attrs[name] for name in _SHAPE_ATTRIBUTES if name in group.attrs]
    if getattr(group.get("shape"), "shape", None):
        stored.append(_read_dataset(group["shape"]))
    if not stored:
        return None
    if np.shape(stored[0]) != (2,):
        raise InputError("holds a sparse array whose shape is not two numbers")
    return tuple(int(side) for side in stored[0])


def _find_format(group: Any, name: str, shape: tuple[int, ...] | None, compressed: int) -> str:
    """Return "csr" or "csc", or ask. `compressed` is how many rows or columns indptr has."""
    for attribute in _FORMAT_ATTRIBUTES:
        declared = str(group.attrs.get(attribute, "")).lower()
        for sparse_format in ("csr", "csc"):
            if sparse_format in declared:
                return sparse_format
    if "barcodes" in group:  # 10x Genomics
        return "csc"
    if shape and shape[0] != shape[1]:
        return "csr" if compressed == shape[0] else "csc"
    by_rows, by_columns = (shell_word(f"{name}:{ending}") for ending in ("csr", "csc"))
    raise InputError(
        f"does not say how its sparse matrix is stored; --key {by_rows} reads it by rows and "
        f"--key {by_columns} by columns"
    )
