"""Numbers as people write them: decimal commas, grouped thousands, words for no value."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_GAPS = " '’\u00a0\u202f\u2009"
_OTHER = {".": ",", ",": "."}
# These patterns are run by both Python and Arrow.
_NUMBER = {
    mark: rf"[-+−]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_GAPS}][0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    for mark, other in _OTHER.items()
}
_ABSENT = r"(?i:|[-+]?(?:nan|inf|infinity)|na|n/a|#n/a|<na>|null|none|-|\?)"
_NO_VALUE = re.compile(_ABSENT)
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))
_ITEMS = r"\s*(?:np\.\w+\()?[-+]?\.?[0-9](?:[-+0-9.,eE\s]|nan|NaN|np\.\w+\(|\)(?=[,\]]))*+"
LIST = re.compile(rf"\[\[{_ITEMS}\]\]|[\[{{]{_ITEMS}[\]}}]|\([-+0-9.eE]+(?:, [-+0-9.eE]+)+\)")
_DECIMAL = r"-?[0-9]+\.[0-9]+(?:[eE][-+]?[0-9]+)?"
BARE_LIST = re.compile(rf"{_DECIMAL}(?:(?:, ?| ){_DECIMAL})+")
_TIME = re.compile(r"[0-9]{8}|[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}")
_WHOLE_FLOAT = re.compile(r"[0-9]+(\.[0-9]*)?([eE]\+[0-9]+)?")


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell))


def is_whole(cell: str) -> bool:
    return cell.isascii() and cell.isdigit()


def is_fraction(cell: str) -> bool:
    """A number written as a float, as 3.0 is."""
    return is_number(cell) and not is_whole(cell.lstrip("+-−"))


def is_text(cell: str) -> bool:
    """Not a number, nor a number with a sign such as % or $, nor a word for no value."""
    return not (is_number(cell.strip("%$€£¥() \u00a0")) or _NO_VALUE.fullmatch(cell))


def is_absent(cell: str) -> bool:
    return bool(_NO_VALUE.fullmatch(cell))


def is_list(cell: str) -> bool:
    return bool(LIST.fullmatch(cell) or BARE_LIST.fullmatch(cell))


def is_time(cell: str) -> bool:
    """Seconds since 1970, or a date."""
    return bool(_TIME.match(cell))


def is_word(cell: str) -> bool:
    """Text that is no value in another notation, as TRUE and 1.5 kg are."""
    return is_text(cell) and not re.match(r"(?i)(true|false)$|[-+]?[0-9]*[.,][0-9]", cell)


def are_ids(cells: Sequence[str], floats: bool = False) -> bool:
    """`floats` allows 7.0, as numpy.savetxt writes. Among text, 12E4 may be an id by chance."""
    odd = [cell for cell in cells if is_number(cell) and not is_whole(cell)]
    if floats and all(_WHOLE_FLOAT.fullmatch(cell) and float(cell) % 1 == 0 for cell in odd):
        return True
    return not odd or 10 * len(odd) < sum(map(is_text, cells))


def counts(cells: Sequence[str], start: int) -> bool:
    return list(cells) == [str(n) for n in range(start, start + len(cells))]


def proven_mark(column: Any) -> str | None:
    """The decimal mark, if some cell is a number with one mark and not with the other."""
    cells = pc.utf8_trim_whitespace(column)
    point, comma = (_matches(cells, _NUMBER[mark]) for mark in ".,")
    points, commas = (
        pc.sum(pc.and_not(*pair)).as_py() for pair in ((point, comma), (comma, point))
    )
    if not (points or commas):
        return None
    return "." if points >= commas else ","


def parse(column: Any, mark: str) -> tuple[Any, int]:
    """Float64 values, NaN where there is none, and the first row that holds text, or -1."""
    if mark == "." or not pc.any(pc.match_substring(column, ".")).as_py():
        plain = column if mark == "." else pc.replace_substring(column, ",", ".")
        with suppress(pa.ArrowInvalid):
            return plain.cast(pa.float64()), -1
        with suppress(pa.ArrowInvalid):
            return pc.ascii_trim_whitespace(plain).cast(pa.float64()), -1
    cells = pc.utf8_trim_whitespace(column)
    numeric = _matches(cells, _NUMBER[mark])
    first_text = pc.index(pc.or_(numeric, _matches(cells, _ABSENT)), False).as_py()
    cells = pc.replace_substring_regex(
        pc.if_else(numeric, cells, "nan"), f"[{_OTHER[mark]}{_GAPS}]", ""
    )
    cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-")
    return cells.cast(pa.float64()), first_text


def first_marked(column: Any, marks: str) -> int:
    """The first row whose number holds one of `marks`, or -1."""
    cells = pc.utf8_trim_whitespace(column)
    marked = pc.and_(_matches(cells, _ANY_NUMBER.pattern), _matches(cells, f".*[{marks}].*"))
    return int(pc.index(marked, True).as_py())


def _matches(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")
