"""Finding the separator of delimited text.

Counting signs would not do, since commas are also decimal marks and spaces are also in titles.
Instead each of the first lines is split by every candidate, and votes for the one that leaves
most of its digits in well-formed numbers.
"""

import csv
import re
from collections import Counter

from harness.data.spelling import BARE_LIST, LIST, is_number

# The parsers split on a single character, so this one (ASCII's unit separator) stands in for "::".
DOUBLE_COLON = "\x1f"
_CANDIDATES = (",", "\t", ";", "::", "|", " ")  # within a line, the earlier one wins a tie
_VOTING_BYTES = 2**18
_VOTING_LINES = 60
_VOTING_LINE_LENGTH = 2000


def voting_lines(data: bytes) -> list[str]:
    """Return the starts of the first lines that are not blank."""
    # A list, which may run over many lines, votes as one long number.
    head = LIST.sub("0" * 20, data[:_VOTING_BYTES].decode(errors="ignore"))
    lines = re.split("[\r\n]+", head, maxsplit=_VOTING_LINES)[:_VOTING_LINES]
    lines = [line for line in lines if line.strip()]
    if len(data) > _VOTING_BYTES and len(lines) > 1:
        lines.pop()  # it may be cut short
    return [line[:_VOTING_LINE_LENGTH] for line in lines]


def find_separator(lines: list[str]) -> str:
    """Return the separator of a text, given its `voting_lines`."""
    below_header = lines[1:] or lines
    for separator, list_separator in (("\t", ","), (",", " ")):
        if lines and all(_is_label_and_list(x, separator, list_separator) for x in below_header):
            return separator
    only_numbers = all(re.fullmatch(r"[-+0-9.eE\s]+", line) for line in below_header)
    if only_numbers and any(map(_mixes_tabs_and_spaces, lines)):
        return " "
    return _vote(lines)


def _is_label_and_list(line: str, separator: str, list_separator: str) -> bool:
    """Return whether a line is like `word,0.1 0.2`: a label, then numbers parted another way."""
    label, _, rest = line.partition(separator)
    return list_separator not in label and separator not in rest and bool(BARE_LIST.match(rest))


def _mixes_tabs_and_spaces(line: str) -> bool:
    """Return whether a line has tabs, and also spaces between numbers that group no thousands."""
    if "\t" not in line:
        return False
    fields = [field.strip() for field in line.split("\t")]
    return any(re.fullmatch(r"[0-9.]+( +[0-9.]+)+", x) and not is_number(x) for x in fields)


def _vote(lines: list[str]) -> str:
    """Return the separator that most lines vote for."""
    votes: Counter[str] = Counter()
    for line in reversed(lines):  # a tie goes to the later lines, which are no titles
        scores = {separator: _score(line, separator) for separator in _CANDIDATES}
        best = max(scores, key=lambda separator: scores[separator])
        digit_count, _ = scores[best]
        votes[best] += 1 if digit_count else 0
    if votes.total():
        return max(votes, key=lambda separator: votes[separator])
    # No line has a number, as in pairs of names.
    for separator in "\t;|, ":
        if lines and all(separator in line for line in lines):
            return separator
    return ","


def _score(line: str, separator: str) -> tuple[int, int]:
    """Split a line, and return how many digits are in numbers, and how many numbers there are."""
    if separator == "::":
        line = line.replace("::", DOUBLE_COLON)
        separator = DOUBLE_COLON
    has_open_quote = line.count('"') % 2 == 1
    if separator == " ":
        # Spaces in a free-text column of another table separate nothing.
        starts_with_other_separators = re.match(r"[^ ]*[,;:|\t][^ ]*[,;:|\t]", line)
        has_other_separators = line.count(";") > 1 or line.count("|") > 1
        if has_open_quote or starts_with_other_separators or has_other_separators:
            return 0, 0
    if has_open_quote:
        line = line.lstrip('"')
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    numbers = [field for field in fields if is_number(field.strip())]
    if separator == " " and len(numbers) == 1 and "," in numbers[0]:
        return 0, 0  # "Apollo 13,5" is a label and a value.
    return sum(map(str.isdigit, "".join(numbers))), len(numbers)
