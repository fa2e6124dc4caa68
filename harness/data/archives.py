"""Readers of binary arrays: .npy, .npz, .safetensors and Parquet."""

import io
import math
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors
from numpy.lib import format as npy
from scipy import sparse

from harness.data import limits
from harness.data.matrix import quoted
from harness.wire.errors import InputError

_MOST_KEYS_LISTED = 8
_SAFETENSORS_DTYPES: dict[str, Any] = {
    "BOOL": "?",
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F16": "<f2",
    "F32": "<f4",
    "F64": "<f8",
    "I8": "<i1",
    "I16": "<i2",
    "I32": "<i4",
    "I64": "<i8",
    "U8": "<u1",
    "U16": "<u2",
    "U32": "<u4",
    "U64": "<u8",
}


def choose_key(names: Collection[str], key: str | None, noun: str = "array") -> str:
    """Return the name that --key gives, or the only name if there is no --key.

    `noun` is what the error calls the things that are named.
    """
    if key is None and len(names) == 1:
        return next(iter(names))
    if key is not None and key in names:
        return key
    cause = f"holds {len(names)} {noun}s" if key is None else f"has no {noun} {key!r}"
    if not names:
        raise InputError(cause)
    listed = ", ".join(quoted(name) for name in sorted(names)[:_MOST_KEYS_LISTED])
    if len(names) > _MOST_KEYS_LISTED:
        listed += ", …"
    raise InputError(f"{cause}; --key chooses one of {listed}")


def read_npy(data: bytes) -> Any:
    """Return the array of an .npy file, as a view of `data`."""
    stream = io.BytesIO(data)
    header = _check_npy_header(stream, len(data))
    flat = np.frombuffer(data, header.dtype, math.prod(header.shape), offset=stream.tell())
    return flat.reshape(header.shape, order="F" if header.fortran_order else "C")


def read_npz(data: bytes, key: str | None) -> Any:
    """Return the sparse matrix of a SciPy .npz file, or else the array that `key` names."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {
            member.filename.removesuffix(".npy"): member
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }
        if not members:
            raise InputError(_describe_other_zip(archive.namelist()))
        is_sparse = {"format", "shape", "data"} <= members.keys()
        wanted = list(members.values()) if is_sparse else [members[choose_key(members, key)]]
        limits.require_bytes(sum(member.file_size for member in wanted))
        for member in wanted:
            with archive.open(member) as stream:
                _check_npy_header(stream, member.file_size)
        if not is_sparse:
            with archive.open(wanted[0]) as stream:
                return npy.read_array(stream, allow_pickle=False)
    matrix = sparse.load_npz(io.BytesIO(data))
    # SciPy's kernels trust the indices, and would write outside the matrix.
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def read_safetensors(data: bytes, key: str | None) -> Any:
    """Return the tensor that `key` names, or the only one, as a NumPy array."""
    tensors = dict(safetensors.deserialize(data))  # type: ignore[no-untyped-call]
    tensor = tensors[choose_key(tensors, key)]
    if tensor["dtype"] not in _SAFETENSORS_DTYPES:
        raise InputError(f"holds values of type {tensor['dtype']}, which is not read")
    flat = np.frombuffer(tensor["data"], _SAFETENSORS_DTYPES[tensor["dtype"]])
    return flat.reshape(tensor["shape"])


def read_parquet(data: bytes) -> Any:
    """Return a Parquet file as an Arrow table, once its declared size is within the limits."""
    file = pq.ParquetFile(pa.BufferReader(data))
    groups = [file.metadata.row_group(i) for i in range(file.metadata.num_row_groups)]
    limits.require_bytes(sum(group.total_byte_size for group in groups))
    value_count = 0
    for group in groups:
        value_count += sum(group.column(i).num_values for i in range(group.num_columns))
    limits.require_dense([value_count])
    return file.read()


@dataclass(frozen=True)
class _NpyHeader:
    """What an .npy file declares about its array."""

    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]


def _check_npy_header(stream: Any, file_size: int) -> _NpyHeader:
    """Read an .npy header, check it against the limits and the file's size, and return it."""
    if npy.read_magic(stream) == (1, 0):
        shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
    else:
        shape, fortran_order, dtype = npy.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise InputError("holds pickled objects, which are never loaded; save an array of numbers")
    limits.require_dense(shape)
    declared = math.prod(shape) * dtype.itemsize
    present = file_size - stream.tell()
    if declared != present:
        cause = "is cut off" if declared > present else "holds more than one array"
        raise InputError(f"{cause}: shape {shape} takes {declared:,} bytes, not {present:,}")
    return _NpyHeader(shape, fortran_order, dtype)


def _describe_other_zip(names: list[str]) -> str:
    """Say what a zip archive without an .npy member is, judging by its members' names."""
    if any(name.endswith(".pkl") for name in names):
        return "is a PyTorch pickle, which is never loaded; save it as .safetensors or .npy"
    if "[Content_Types].xml" in names or "mimetype" in names:
        return "is a document, or a workbook that is no .xlsx; save the sheet as .xlsx or CSV"
    return "is a zip archive with no NumPy array; unpack it first"
