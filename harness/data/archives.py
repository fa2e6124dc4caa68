"""Binary arrays: .npy, .npz, .safetensors and Parquet."""

import io
import math
import zipfile
from collections.abc import Collection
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

_TENSOR_TYPES: dict[str, Any] = {
    "BOOL": "?",
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"{k}{8 * size}": f"<{k.lower()}{size}" for k in "IU" for size in (1, 2, 4, 8)},
}


def choose(names: Collection[str], key: str | None, kind: str = "array") -> str:
    """The array that --key names, or the only one."""
    if key is None and len(names) == 1:
        return next(iter(names))
    if key is not None and key in names:
        return key
    listed = ", ".join(map(quoted, sorted(names)[:8])) + (", …" if len(names) > 8 else "")
    cause = f"holds {len(names)} {kind}s" if key is None else f"has no {kind} {key!r}"
    raise InputError(f"{cause}; --key chooses one of {listed}" if names else cause)


def read_npy(data: bytes) -> Any:
    stream = io.BytesIO(data)
    shape, fortran, dtype = _npy_header(stream, len(data))
    flat = np.frombuffer(data, dtype, math.prod(shape), stream.tell())
    return flat.reshape(shape, order="F" if fortran else "C")


def read_npz(data: bytes, key: str | None) -> Any:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
        if not members:
            raise InputError(_other_zip(archive.namelist()))
        is_sparse = {"format", "shape", "data"} <= members.keys()
        wanted = list(members.values()) if is_sparse else [members[choose(members, key)]]
        limits.require_bytes(sum(member.file_size for member in wanted))
        for member in wanted:
            with archive.open(member) as stream:
                _npy_header(stream, member.file_size)
        if not is_sparse:
            with archive.open(wanted[0]) as stream:
                return npy.read_array(stream, allow_pickle=False)
    matrix = sparse.load_npz(io.BytesIO(data))
    # SciPy's kernels trust the indices, and would write outside the matrix.
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def read_safetensors(data: bytes, key: str | None) -> Any:
    tensors = dict(safetensors.deserialize(data))  # type: ignore[no-untyped-call]
    tensor = tensors[choose(tensors, key)]
    if tensor["dtype"] not in _TENSOR_TYPES:
        raise InputError(f"holds values of type {tensor['dtype']}, which is not read")
    return np.frombuffer(tensor["data"], _TENSOR_TYPES[tensor["dtype"]]).reshape(tensor["shape"])


def read_parquet(data: bytes) -> Any:
    file = pq.ParquetFile(pa.BufferReader(data))
    groups = [file.metadata.row_group(i) for i in range(file.metadata.num_row_groups)]
    limits.require_bytes(sum(group.total_byte_size for group in groups))
    sizes = (group.column(i).num_values for group in groups for i in range(group.num_columns))
    limits.require_dense([sum(sizes)])
    return file.read()


def _npy_header(stream: Any, size: int) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    first = npy.read_magic(stream) == (1, 0)
    shape, fortran, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(
        stream
    )
    if dtype.hasobject:
        raise InputError("holds pickled objects, which are never loaded; save an array of numbers")
    limits.require_dense(shape)
    declared, present = math.prod(shape) * dtype.itemsize, size - stream.tell()
    if declared != present:
        cause = "is cut off" if declared > present else "holds more than one array"
        raise InputError(f"{cause}: shape {shape} takes {declared:,} bytes, not {present:,}")
    return shape, fortran, dtype


def _other_zip(names: list[str]) -> str:
    if any(name.endswith(".pkl") for name in names):
        return "is a PyTorch pickle, which is never loaded; save it as .safetensors or .npy"
    if "[Content_Types].xml" in names or "mimetype" in names:
        return "is a document, or a workbook that is no .xlsx; save the sheet as .xlsx or CSV"
    return "is a zip archive with no NumPy array; unpack it first"
