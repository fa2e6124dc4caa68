"""What a cell of text holds, and the parsing of numbers as people write them.

A *mark* is the decimal mark, "." or ",". Whichever it is, the other one may group thousands, as
spaces and apostrophes may. A cell is *absent* if it is empty or a word for no finite value.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_GROUPING_SIGNS = " '’\u00a0\u202f\u2009"
_OTHER_MARK = {".": ",", ",": "."}


def _number_pattern(mark: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[mark]}{_GROUPING_SIGNS}][0-9]{{3}})+"
    with_whole_part = rf"(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?"
    without_whole_part = rf"[{mark}][0-9]+"
    return rf"[-+−]?(?:{with_whole_part}|{without_whole_part})(?:[eE][-+]?[0-9]+)?"


# These three are run by both Python and Arrow, so they keep to the syntax that the two share.
_NUMBER = {mark: _number_pattern(mark) for mark in ".,"}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))
_ABSENT = re.compile(r"(?i:|[-+]?(?:nan|inf|infinity)|na|n/a|#n/a|<na>|null|none|-|\?)")

# Numbers between commas or spaces, each perhaps wrapped as in np.float32(0.1).
_LIST_ITEMS = r"\s*(?:np\.\w+\()?[-+]?\.?[0-9](?:[-+0-9.,eE\s]|nan|NaN|np\.\w+\(|\)(?=[,\]]))*+"
LIST = re.compile(
    rf"\[\[{_LIST_ITEMS}\]\]"  # [[0.1, 0.2]]
    rf"|[\[{{]{_LIST_ITEMS}[\]}}]"  # [0.1, 0.2] or {0.1, 0.2}
    r"|\([-+0-9.eE]+(?:, [-+0-9.eE]+)+\)"  # (0.1, 0.2)
)
_DECIMAL = r"-?[0-9]+\.[0-9]+(?:[eE][-+]?[0-9]+)?"
BARE_LIST = re.compile(rf"{_DECIMAL}(?:(?:, ?| ){_DECIMAL})+")  # 0.1, 0.2 or 0.1 0.2
_TIME = re.compile(r"[0-9]{8}|[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}")
_WHOLE_FLOAT = re.compile(r"[0-9]+(\.[0-9]*)?([eE]\+[0-9]+)?")


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell))


def is_whole(cell: str) -> bool:
    """Return whether a cell is digits alone, with no sign or mark."""
    return cell.isascii() and cell.isdigit()


def is_fraction(cell: str) -> bool:
    """Return whether a cell is a number written as a float, as 3.0 is."""
    return is_number(cell) and not is_whole(cell.lstrip("+-−"))


def is_text(cell: str) -> bool:
    """Return whether a cell is neither absent nor a number, with or without a sign such as %."""
    return not (is_number(cell.strip("%$€£¥() \u00a0")) or _ABSENT.fullmatch(cell))


def is_absent(cell: str) -> bool:
    return bool(_ABSENT.fullmatch(cell))


def is_list(cell: str) -> bool:
    return bool(LIST.fullmatch(cell) or BARE_LIST.fullmatch(cell))


def is_time(cell: str) -> bool:
    """Return whether a cell starts like a date, or like seconds since 1970."""
    return bool(_TIME.match(cell))


def is_word(cell: str) -> bool:
    """Return whether a cell is text, and no value in another notation, such as TRUE or 1.5 kg."""
    return is_text(cell) and not re.match(r"(?i)(true|false)$|[-+]?[0-9]*[.,][0-9]", cell)


def is_whole_float(cell: str) -> bool:
    """Return whether a cell is a whole number in any notation: 7, 7.0 or 7.000e+00."""
    return bool(_WHOLE_FLOAT.fullmatch(cell)) and float(cell) % 1 == 0


def are_ids(cells: Sequence[str]) -> bool:
    """Return whether cells are whole numbers or text."""
    other_numbers = sum(is_number(cell) and not is_whole(cell) for cell in cells)
    # Among text, an id such as 12E4 may be a number by chance.
    return not other_numbers or 10 * other_numbers < sum(map(is_text, cells))


def cell_texts(column: Any) -> list[str]:
    """Return the cells of an Arrow column of any type as text, without padding."""
    return ["" if cell is None else str(cell).strip() for cell in column.to_pylist()]


def counts_from(cells: Sequence[str], start: int) -> bool:
    """Return whether the cells are `start`, `start` + 1, and so on."""
    return list(cells) == [str(n) for n in range(start, start + len(cells))]


def proven_mark(column: Any) -> str | None:
    """Return the decimal mark that more cells need in order to be numbers, or None if none do."""
    cells = pc.utf8_trim_whitespace(column)
    fits_point = _matches(cells, _NUMBER["."])
    fits_comma = _matches(cells, _NUMBER[","])
    need_point = pc.sum(pc.and_not(fits_point, fits_comma)).as_py()
    need_comma = pc.sum(pc.and_not(fits_comma, fits_point)).as_py()
    if not (need_point or need_comma):
        return None
    return "." if need_point >= need_comma else ","


def parse_numbers(column: Any, mark: str) -> tuple[Any, int | None]:
    """Parse an Arrow column of text as float64, in which an absent cell is not finite.

    Also return the first row that holds something else, or None if there is no such row.
    """
    # Arrow's own conversion is fast, and does for most files.
    if mark == "." or not pc.any(pc.match_substring(column, ".")).as_py():
        plain = column if mark == "." else pc.replace_substring(column, ",", ".")
        with suppress(pa.ArrowInvalid):
            return plain.cast(pa.float64()), None
        with suppress(pa.ArrowInvalid):
            return pc.ascii_trim_whitespace(plain).cast(pa.float64()), None
    cells = pc.utf8_trim_whitespace(column)
    numeric = _matches(cells, _NUMBER[mark])
    first_text = _find(pc.or_(numeric, _matches(cells, _ABSENT.pattern)), False)
    cells = pc.if_else(numeric, cells, "nan")
    cells = pc.replace_substring_regex(cells, f"[{_OTHER_MARK[mark]}{_GROUPING_SIGNS}]", "")
    cells = pc.replace_substring(cells, ",", ".")
    cells = pc.replace_substring(cells, "−", "-")
    return cells.cast(pa.float64()), first_text


def find_marked_number(column: Any, marks: str) -> int | None:
    """Return the first row whose number holds one of `marks`, or None."""
    cells = pc.utf8_trim_whitespace(column)
    marked = pc.and_(_matches(cells, _ANY_NUMBER.pattern), _matches(cells, f".*[{marks}].*"))
    return _find(marked, True)


def _matches(cells: Any, pattern: str) -> Any:
    """Return the mask of the cells that match a pattern from start to end."""
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _find(mask: Any, value: bool) -> int | None:
    """Return the first row at which an Arrow mask has `value`, or None."""
    row: int = pc.index(mask, value).as_py()
    return None if row < 0 else row
