"""What a header's names say about their columns. Each pattern is for a whole name."""

import re
from collections.abc import Sequence
from string import digits

_THINGS = "user|item|movie|customer|product|book|film|song|track|artist"
ID = re.compile(
    rf"(?i:(.*[-_ .])?(id|index)|({_THINGS})(id)?|isbn|asin|[ui]id|row labels)|.*[a-z]I[dD]"
)
THING = re.compile(rf"(?i)({_THINGS}|isbn|asin).*")
ROW_KEY = re.compile(r"(?i)id|index|row[_.]?(id|names?)|unnamed: 0.*|level_0")
EDGE = re.compile(r"(?i)u,i|i,j|row,col(umn)?|from,to|source,target|src,dst|node_?1,node_?2")
RATING = re.compile(r"(?i).*rating|stars")
VALUE = re.compile(r"(?i)score|value|weight|count|plays")
TIME = re.compile(r"(?i)(.*[-_ .])?(time(stamp)?|date(time)?|day|ts|at)")
ASIDE = re.compile(r"(?i)label|class|target|grand total")


def is_series(names: Sequence[str]) -> bool:
    """Such as V1 V2 V3, a b c or 10 25 31, which name the columns of a matrix."""
    if len(names) < 2 or not all(names):
        return False
    return len({name.rstrip(digits) for name in names}) == 1 or (
        "".join(names).lower() in "abcdefghijklmnopqrstuvwxyz"
    )
