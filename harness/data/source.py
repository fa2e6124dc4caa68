"""Loading, unpacking and decoding a file, and refusing one that is no data at all."""

import codecs
import gzip
import io
import re
from pathlib import Path

from charset_normalizer import from_bytes

from harness.data import limits
from harness.wire.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_NOT_TEXT = "is binary, or text in another encoding, which --encoding names"
# How files that are mistaken for data start, and what to say of each.
_NOT_DATA = {
    rb"(?i)\s*(<!doctype html|<html|<head|<body|<!--)": "is an HTML page; download the raw file",
    rb"\s*<\?xml": "is XML, not a table; save it as CSV",
    rb"version https://git-lfs": "is a Git LFS pointer; fetch the file with git lfs pull",
    rb"\x80[\x02-\x05]": "is a pickle, which is never loaded; save it with numpy.save",
    rb"\xd0\xcf\x11\xe0": "is an old Excel workbook; save it as .xlsx or CSV",
    rb"%PDF-|\x89PNG|\xff\xd8\xff": "is a PDF or an image, not data",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|(?s:.{257})ustar": "is an archive; unpack it first",
    rb"\s*(\{\s*\n|\[\s*[\n\[{])": "is JSON, not a table; save it as JSON Lines, CSV or .npy",
}


def load(path: Path) -> bytes:
    """Return the bytes of a file or a named pipe."""
    try:
        limits.require_bytes(path.stat().st_size)
        if not (path.is_file() or path.is_fifo()):
            raise InputError("is a folder or a device, not a file")
        with path.open("rb") as file:
            # A pipe states no size, so it is read to just past the limit.
            data = file.read() if path.is_file() else file.read(limits.MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    limits.require_bytes(len(data))
    return data


def unpack(data: bytes) -> bytes:
    """Decompress a gzip, and return anything else as it is."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    limit = min(limits.MAX_BYTES, max(limits.GZIP_ALLOWANCE, limits.MAX_GZIP_RATIO * len(data)))
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
        # Seeking unpacks and discards, so a bomb is measured without being held.
        if stream.seek(limit + 1) > limit:
            raise InputError(f"unpacks past the limit of {limit:,} bytes for a gzip of its size")
    return gzip.decompress(data)


def require_data(data: bytes) -> None:
    """Refuse a file that is empty, or that starts like something other than data."""
    if not re.search(rb"\S", data):
        raise InputError("is empty")
    for signature, cause in _NOT_DATA.items():
        if re.match(signature, data[:1024]):
            raise InputError(cause)


def decode(data: bytes, encoding: str | None) -> bytes:
    """Return the text as UTF-8 without a byte-order mark. An `encoding` of None is detected."""
    if encoding:
        text = data.decode(encoding).encode()
    else:
        # Tables are not prose: judged as prose, a short UTF-8 file can lose to cp1252. With
        # nothing sampled, the first of the encodings that decodes the whole file wins.
        match = from_bytes(
            data, steps=1, chunk_size=0, preemptive_behaviour=False, cp_isolation=_ENCODINGS
        ).best()
        if not match:
            raise InputError(_NOT_TEXT)
        # Encoding UTF-8 again would only copy it, which took an eighth of a large file's time.
        text = data if match.encoding == "utf_8" else str(match).encode()
    if not text or b"\0" in text:
        raise InputError(_NOT_TEXT)
    return text.removeprefix(codecs.BOM_UTF8)
