"""What a header's names say about their columns. Each pattern is for a whole name."""

import re
from collections.abc import Sequence
from string import digits

_THINGS = "user|item|movie|customer|product|book|film|song|track|artist"
_OTHERS = "visitor|reviewer|member|client|account|session|order|article|video|game|doc|node"
ID = re.compile(
    rf"(?i:(.*[-_ .])?(id|index)|({_THINGS})(id)?|({_OTHERS})id"
    r"|isbn|asin|[ui]id|row labels)|.*[a-z]I[dD]"
)
THING = re.compile(rf"(?i)({_THINGS}|isbn|asin|title).*")
BARE = re.compile(rf"(?i){_THINGS}")
ROW_KEY = re.compile(r"(?i)id|index|row[_.]?(id|names?)|unnamed: 0.*|level_0")
EDGE = re.compile(
    r"(?i)u,i|i,j|row,col(umn)?|from,to|source,target|src,dst|(node|id)_?1,(node|id)_?2"
)
RATING = re.compile(r"(?i).*rating|stars")
VALUE = re.compile(r"(?i)rating|stars|score|value|weight|count|plays|overall|grade|tf_?idf")
TIME = re.compile(r"(?i)(.*[-_ .])?(time(stamp)?|date(time)?|day|ts|at)")
ASIDE = re.compile(r"(?i)label|class|target|grand total")


def is_series(names: Sequence[str]) -> bool:
    """Return whether names run like V1 V2 V3, a b c or 10 25 31, as a matrix's columns do."""
    if len(names) < 2 or not all(names):
        return False
    return len({name.rstrip(digits) for name in names}) == 1 or (
        "".join(names).lower() in "abcdefghijklmnopqrstuvwxyz"
    )
