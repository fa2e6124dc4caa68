"""Naming the files that a run keeps."""

import re
import zlib

LONGEST_NAME = 120  # the characters of a file's name, before its checksum


def safe_file_name(text: str) -> str:
    """Return a readable name that any file system takes, with a checksum to keep it distinct."""
    readable = re.sub(r"[^A-Za-z0-9_.=-]+", "_", text)[:LONGEST_NAME]
    return f"{readable}-{zlib.crc32(text.encode(errors='replace')):08x}"
