"""What a header's names say about their columns. Each pattern is matched against a whole name."""

import re
from collections.abc import Sequence
from string import ascii_lowercase, digits

_USERS_AND_ITEMS = "user|item|movie|customer|product|book|film|song|track|artist"
_OTHER_ENTITIES = "visitor|reviewer|member|client|account|session|order|article|video|game|doc|node"

ID = re.compile(
    rf"(?i:(.*[-_ .])?(id|index)"  # id, user_id, Row Index
    rf"|({_USERS_AND_ITEMS})(id)?|({_OTHER_ENTITIES})id"  # user, userid, sessionid
    r"|isbn|asin|[ui]id|row labels)"
    r"|.*[a-z]I[dD]"  # movieId, reviewerID
)
# What pandas, R and SQL call the column that numbers the rows.
ROW_KEY = re.compile(r"(?i)id|index|row[_.]?(id|names?)|unnamed: 0.*|level_0")
# An id that is also a plain noun, and so may be a word whose uses are counted.
NOUN = re.compile(rf"(?i){_USERS_AND_ITEMS}")
# A column of words that can stand in for an id.
TITLE = re.compile(rf"(?i)title|({_USERS_AND_ITEMS})[-_ .]?(name|title)")
USER = re.compile(r"(?i).*user.*|uid")
# Whoever rates, buys or clicks. Their ids give the matrix its rows.
PERSON = re.compile(r"(?i).*(user|customer|visitor|reviewer).*|uid")
USER_OR_ITEM = re.compile(rf"(?i)({_USERS_AND_ITEMS}|isbn|asin|title).*|[ui]id")
# The first two names of an edge list, joined by a comma.
EDGE = re.compile(
    r"(?i)u,i|i,j|row,col(umn)?|from,to|source,target|src,dst|(node|id)_?1,(node|id)_?2"
)

RATING = re.compile(r"(?i)rating|stars")
QUALIFIED_RATING = re.compile(r"(?i).+rating")  # Book-Rating, avg_rating
VALUE = re.compile(r"(?i)rating|stars|score|value|weight|count|plays|overall|grade|tf_?idf")
TIME = re.compile(r"(?i)(.*[-_ .])?(time(stamp)?|date(time)?|day|ts|at)")
CLASS = re.compile(r"(?i)label|class|target")
# The column that names the rows of a table of genes: gene, Geneid, EntrezGeneID, transcript_id.
GENE = re.compile(r"(?i)(entrez|ensembl)?[-_ .]?(gene|transcript)[-_ .]?(id|name|symbol)?")
# What tables of genes say about each one beside its counts.
GENE_POSITION = re.compile(r"(?i)((gene|chrom)[-_ .]?)?(start|end|length)|pos(ition)?")
TOTAL = re.compile(r"(?i)grand total")
# A word as a tokeniser leaves it: apple, don't, 1990.
WORD = re.compile(r"[^\W\d_]+(['’-][^\W\d_]+)?|\d+")


def is_series(names: Sequence[str]) -> bool:
    """Return whether names run like V1 V2 V3, a b c or 10 25 31, as a matrix's columns do."""
    if len(names) < 2 or not all(names):
        return False
    stems = {name.rstrip(digits) for name in names}
    return len(stems) == 1 or "".join(names).lower() in ascii_lowercase
