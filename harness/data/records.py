"""Delimited text, split into fields by the csv module and by Arrow."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness.data import limits
from harness.data.options import ReadOptions
from harness.data.spelling import BARE_LIST, LIST, is_number, is_text
from harness.data.table import SAMPLE_ROWS
from harness.model.units import counted
from harness.wire.errors import InputError

_SEPARATORS = (",", "\t", ";", "::", "|", " ")
# Both parsers split on a single character, so this one stands in for "::".
UNIT = "\x1f"
_WIDEST = 5000  # Arrow's reader takes several kilobytes for each column


class Record(NamedTuple):
    line: int
    # Without padding, and without the empty fields at the end; `length` counts those too.
    fields: list[str]
    length: int


@dataclass(frozen=True)
class Text:
    data: bytes
    separator: str
    quoted: bool

    def records(self, start: int = 1, *, strict: bool = False) -> Iterator[Record]:
        """The records from line `start` on, without blank ones and comments."""
        reader = csv.reader(
            islice(_lines(self.data), start - 1, None),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        line = start
        try:
            for row in reader:
                fields = [field.strip(" \t") for field in row]
                while fields and not fields[-1].strip():
                    fields.pop()
                if fields and not self._is_comment(fields):
                    yield Record(line, fields, len(fields if self.separator == " " else row))
                line = start + reader.line_num
        except csv.Error as error:
            raise InputError(f"line {line} has an open quote or a broken field: {error}") from None

    def place(self, start: int, row: int) -> str:
        return f"line {next(islice(self.records(start), row, None)).line}"

    def columns(self, start: int, width: int, length: int, types: Sequence[Any] = ()) -> list[Any]:
        """Columns of rows that have `width` fields, and at most `length` with empty ones.

        They hold strings, or the leading ones `types` if every cell there can be read so.
        """
        columns = (
            (self._regular_columns(start, width, types) if types else None)
            or self._regular_columns(start, width, ())
            or self._any_columns(start, width, length)
        )
        while len(columns) > width and not pc.any(_filled(columns[-1])).as_py():
            columns.pop()
        return columns

    def _is_comment(self, fields: list[str]) -> bool:
        # "#" is also a word of most vocabularies, and "#1" a label: those have numbers after them.
        sign = fields[0].startswith("#") and is_text(fields[0])
        if self.separator == " " and len(fields) > 2 and sign:
            return is_text(fields[1]) and is_text(fields[-1])
        return sign and len(fields) == 1

    def _regular_columns(self, start: int, width: int, types: Sequence[Any]) -> list[Any] | None:
        """Arrow's reading, if every line is a row of exactly the same form."""
        if width > _WIDEST:
            return None
        lines = _lines(self.data)
        offset = sum(len(line.encode()) for line in islice(lines, start - 1))
        names = [str(i) for i in range(width + next(lines).rstrip("\r\n").endswith(self.separator))]
        quoted = self.quoted and self.data.find(b'"', offset) >= 0
        if types and (quoted or _has_leading_zeros(self.data)):
            return None
        kinds = dict(zip_longest(names, types, fillvalue=pa.string()))
        try:
            columns: list[Any] = pyarrow.csv.read_csv(
                pa.py_buffer(self.data)[offset:],
                pyarrow.csv.ReadOptions(column_names=names, block_size=2**23),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=quoted and '"',
                    newlines_in_values=quoted,
                ),
                pyarrow.csv.ConvertOptions(column_types=kinds, null_values=[], check_utf8=False),
            ).columns
        except pa.ArrowInvalid:
            return None
        if types:
            return columns
        # An open quote swallows lines, and Arrow keeps the quotes of a field that has padding.
        if quoted and any(_holds(column, '\n|\r|^ +"') for column in columns):
            return None
        if self.separator == " ":
            plain = all(pc.all(_filled(column)).as_py() for column in columns[:width])
            plain = plain and not any(pc.any(_filled(extra)).as_py() for extra in columns[width:])
        else:
            plain = not pc.any(pc.ascii_is_space(columns[0])).as_py()
            plain = plain and pc.min(pc.binary_length(columns[0])).as_py() > 0
        comments = b"#" in self.data and _holds(columns[0], "^ *#")
        if comments and width > 1:
            marked = columns[1].filter(pc.match_substring_regex(columns[0], "^ *#")).to_pylist()
            comments = not all(is_number(cell.strip()) for cell in marked)
        return columns if plain and not comments else None

    def _any_columns(self, start: int, width: int, length: int) -> list[Any]:
        rows = (self._fit(row, width, length) for row in self.records(start, strict=True))
        batches = []
        while batch := list(islice(rows, 1 + 2**20 // length)):
            flat = pa.array([cell for cells in zip(*batch, strict=True) for cell in cells])
            batches.append([flat.slice(i * len(batch), len(batch)) for i in range(length)])
        return [pa.chunked_array(chunks) for chunks in zip(*batches, strict=True)]

    def _fit(self, record: Record, width: int, length: int) -> list[str]:
        fields, extra = record.fields, len(record.fields) - length
        # Some vocabularies have words with spaces in them.
        if self.separator == " " and extra > 0 and all(map(is_text, fields[: extra + 1])):
            return [" ".join(fields[: extra + 1]), *fields[extra + 1 :]]
        if extra > 0 or record.length < width:
            raise InputError(
                f"line {record.line} has {counted(len(fields), 'field')} where others have "
                f"{width}: the row is ragged or the file cut off; or see --header and --separator"
            )
        return fields + [""] * -extra


def split(data: bytes, options: ReadOptions) -> Text:
    """Find the separator and whether quotes count."""
    top = list(islice((line for line in _lines(data) if line.strip()), SAMPLE_ROWS))
    # A list, which may run over many lines, votes as one long number.
    head = LIST.sub("0" * 20, data[: 2**18].decode(errors="ignore"))
    voting = [line for line in re.split("[\r\n]+", head, maxsplit=60)[:60] if line.strip()]
    lines = [line[:2000] for line in voting[: -1 if len(data) > 2**18 else None] or voting]
    separator = options.delimiter or _before_lists(lines)
    separator = separator or (" " if _mixes_gaps(lines) else _vote(lines[::-1]))
    for line in top:
        gap = None if separator == " " else separator
        limits.require_width(len(line.split(gap, limits.MAX_TEXT_COLUMNS)))
    if separator == "::":
        data, separator = data.replace(b"::", UNIT.encode()), UNIT
    quoted = options.layout != "vectors" and b'"' in data
    # In a list of word vectors a quote is a word like any other.
    if separator == " ":
        data = data.replace(b"\t", b" ")
        quoted = quoted and all(re.match(r' *"[^"]+"( |$)', line) for line in lines[-2:])
    elif separator == "\t":
        quoted = quoted and not re.search(rb'(?m)^"\t[^"\n]*$', data)
    if quoted:
        # This is how pandas writes a missing value in a single column; it is no blank line.
        data = re.sub(rb'\n""(?=[\r\n])', b"\nnan", data)
    return Text(data, separator, quoted)


def _before_lists(lines: list[str]) -> str | None:
    """The one that parts a label from a list of numbers that has a separator of its own."""
    for separator, inner in ("\t,", ", "):
        parts = [line.partition(separator) for line in lines[1:] or lines]
        if parts and all(
            inner not in label and separator not in rest and BARE_LIST.match(rest)
            for label, _, rest in parts
        ):
            return separator
    return None


def _mixes_gaps(lines: list[str]) -> bool:
    """Whether some numbers are parted by tabs, and others by spaces that group no thousands."""
    fields = (field.strip() for line in lines for field in line.split("\t") if "\t" in line)
    return all(re.fullmatch(r"[-+0-9.eE\s]+", line) for line in lines[1:] or lines) and any(
        re.fullmatch(r"[0-9.]+( +[0-9.]+)+", field) and not is_number(field) for field in fields
    )


def _vote(lines: list[str]) -> str:
    """Each line votes for the separator that leaves most of its digits in well-formed numbers."""
    votes: Counter[str] = Counter()
    for line in lines:
        scores = {separator: _score(line, separator) for separator in _SEPARATORS}
        best = max(scores, key=scores.__getitem__)
        votes[best] += scores[best][0] > 0
    if not votes.total():  # pairs of names
        return next((each for each in "\t;|, " if lines and all(each in x for x in lines)), ",")
    return max(votes, key=votes.__getitem__)


def _score(line: str, separator: str) -> tuple[int, int]:
    line = line.replace("::", UNIT) if separator == "::" else line
    delimiter = UNIT if separator == "::" else separator
    # Spaces in a free-text column of another table separate nothing.
    if separator == " " and (line.count('"') % 2 or re.match(r"[^ ]*[,;:|\t][^ ]*[,;:|\t]", line)):
        return 0, 0
    line = line.lstrip('"') if line.count('"') % 2 else line
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    numbers = [field for field in fields if is_number(field.strip())]
    if separator == " " and len(numbers) == 1 and "," in numbers[0]:
        return 0, 0  # "Apollo 13,5" is a label and a value.
    return sum(map(str.isdigit, "".join(numbers))), len(numbers)


def _has_leading_zeros(data: bytes) -> bool:
    """Whether a field starts like 007 or 0x7. Blocks stay in the cache."""
    codes, step = np.frombuffer(data, np.uint8), 2**17
    blocks = (codes[start : start + step + 2] for start in range(0, len(codes), step))
    return bool(re.match(rb"0\w", data)) or any(
        ((b[:-2] <= ord(",")) & (b[1:-1] == ord("0")) & (b[2:] >= ord("0"))).any() for b in blocks
    )


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _filled(column: Any) -> Any:
    return pc.not_equal(pc.ascii_trim_whitespace(column), "")


def _holds(column: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())
