"""Known matrices, written as pandas, R, Excel and SQL write them."""

import re

import numpy as np
import pandas as pd

IDS = [("user_id", "movie_id"), ("userId", "itemId"), ("user", "item"), ("customer_id", "book_id")]
STYLES = [
    {},
    {"sep": "\t"},
    {"sep": "|"},
    {"sep": ";", "decimal": ",", "lineterminator": "\r\n", "float_format": "%g"},  # Excel
    {"quoting": 2, "na_rep": "NA"},  # R
    {"float_format": "%g"},  # SQL
]
PLAIN_WORDS = re.findall(
    r"\w+",
    """about after again air animal answer back because bird body bread city cold country door earth
    family father field fire friend garden green hand home house just letter light little money
    morning mother music night paper people river road school small story street table think water
    white window winter world year young""",
)
# Words that are also names of ids, values, classes or times, or that spell a number or its lack.
LOADED_WORDS = re.findall(
    r"\w+",
    """book song user item movie film track artist customer product id index title rating stars
    score value count weight grade label class target time day date at source to from total all
    nan null none na infinity true 1990 10""",
)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def ids(rng, count, prefix):
    numbers = rng.choice(np.arange(1, pick(rng, [count + 1, 1000])), count, replace=False)
    return [f"{prefix}{n:04}" for n in numbers] if rng.random() < 0.3 else numbers.tolist()


def ratings(rng):
    """With NaN where there is none, and one at least in each row and column."""
    rows, columns = rng.integers(3, 12, 2)
    values = rng.integers(1, 11, (rows, columns)) / pick(rng, [1, 2])
    absent = rng.random(values.shape) < pick(rng, [0, 0.5])
    absent[np.arange(12) % rows, np.arange(12) % columns] = False
    user, item = pick(rng, IDS)
    labels = pd.Index(ids(rng, rows, "u"), name=user), pd.Index(ids(rng, columns, "m"), name=item)
    return pd.DataFrame(np.where(absent, np.nan, values), *labels)


def with_extras(rng, frame, extras):
    for name, cells in extras.items():
        if rng.random() < 0.25:
            frame.insert(pick(rng, [0, frame.shape[1], rng.integers(frame.shape[1])]), name, cells)
    return frame


def long(rng):
    wide, value = ratings(rng), pick(rng, ["rating", "score", "Rating", "amount", None])
    frame = wide.stack().dropna().rename(value).reset_index().sample(frac=1, random_state=rng)
    if not value:
        frame, wide = frame.iloc[:, :2].copy(), wide.where(wide.isna(), 1)
    elif value.lower() == "rating" and "user" in wide.index.name:
        frame = frame[rng.permutation(frame.columns)]
    count = len(frame)
    extras = {
        "id": rng.permutation(count) + 1,
        "timestamp": rng.integers(10**9, 2 * 10**9, count),
        "created_at": "2024-03-01 10:00:00",
        "comment": [pick(rng, ["good, I think", "", "top 10"]) for _ in range(count - 1)] + ["ok"],
        "spare": np.nan,
    }
    frame = with_extras(rng, frame, extras)
    return frame, rng.random() < 0.4, wide.sort_index().sort_index(axis=1).fillna(0), False


def pivoted(rng):
    wide = ratings(rng)
    wide.index.name = pick(rng, [wide.index.name] * 4 + ["film", "Kunde", None])
    return wide, True, wide.fillna(0), wide.isna().any(axis=None)


def dense(rng):
    rows, columns = rng.integers(3, 14), rng.integers(2, 8)
    values = pick(
        rng,
        [rng.normal(size=(rows, columns)).round(4)] * 3 + [rng.integers(0, 50, (rows, columns))],
    )
    words = ["height", "mass", "age", "width", "depth", "speed", "cost"]
    names = pick(rng, [[f"V{n + 1}" for n in range(columns)], words[:columns], None])
    frame = pd.DataFrame(values, rng.permutation(rows) if rng.random() < 0.5 else None, names)
    extras = {
        pick(rng, ["id", "doc_id"]): rng.permutation(1000)[:rows],
        "name": [f"item {n}" for n in range(rows)],
        "spare": np.nan,
    }
    frame = with_extras(rng, frame, extras) if names else frame
    return frame, rng.random() < 0.5, pd.DataFrame(values), False


def word_counts(rng):
    """A document-term table over real words, some of which are also names of ids or of no value."""
    plain = rng.choice(PLAIN_WORDS, pick(rng, [3, 6, 12, 30]), replace=False).tolist()
    words = plain + rng.choice(LOADED_WORDS, rng.integers(1, 5), replace=False).tolist()
    words = sorted(words) if rng.random() < 0.5 else rng.permutation(words).tolist()
    rows = rng.integers(4, 40)
    counts = rng.poisson(rng.uniform(0.3, 3, len(words)), (rows, len(words)))
    frame = pd.DataFrame(counts, columns=words)
    if rng.random() < 0.6:
        frame.index = pd.Index([f"doc{n}" for n in range(rows)], name=pick(rng, [None, "Blog"]))
    return frame, rng.random() < 0.8, pd.DataFrame(counts), False


def annotated(rng):
    """Samples' counts for each gene, after columns of words and numbers that describe the gene."""
    rows = rng.integers(5, 30)
    samples = pick(
        rng,
        [
            [f"sample{n}" for n in range(1, rng.integers(4, 9))],
            ["ctrl_a", "ctrl_b", "dose_a", "dose_b"],
            ["liver", "heart", "brain", "lung", "skin"],
        ],
    )
    counts = rng.integers(0, 90, (rows, len(samples)))
    annotation = {
        "reads": rng.integers(10**4, 10**5, rows),
        "symbol": [f"ABC{n}" for n in range(rows)],
        "chrom": [f"chr{n}" for n in rng.integers(1, 5, rows)],
        "start": rng.integers(10**4, 10**7, rows),
        "length": rng.integers(900, 5000, rows),
        "biotype": rng.choice(["coding", "other"], rows),
    }
    chosen = {name: cells for name, cells in annotation.items() if rng.random() < 0.5}
    if rng.random() < 0.5:
        chosen.pop("reads", None)  # no name tells that this one is annotation
    frame = pd.DataFrame({pick(rng, ["gene", "gene_id"]): [f"g{n}" for n in range(rows)]} | chosen)
    frame[samples] = counts
    return frame, False, pd.DataFrame(counts), False


def attributes(rng):
    """Ratings or bare pairs, joined with columns that describe the user or the item."""
    wide = ratings(rng)
    user, item = wide.index.name, wide.columns.name
    value = pick(rng, ["rating", "score", "amount", None])
    frame = wide.stack().dropna().rename(value).reset_index()
    if not value:
        frame, wide = frame.iloc[:, :2].copy(), wide.where(wide.isna(), 1)
    described = {
        "age": (user, rng.integers(18, 70, 12)),
        "city": (user, rng.choice(["Oslo", "Lima", "Pune"], 12)),
        "year": (item, rng.integers(1950, 2020, 12)),
        "price": (item, rng.integers(100, 2000, 12) / 100),
        "genre_id": (item, rng.integers(1, 4, 12)),
        "title": (item, np.array([f"Part {n}" for n in range(12)])),
    }
    for name in rng.choice(list(described), rng.integers(1, 4), replace=False):
        owner, cells = described[name]
        position = rng.integers(2, frame.shape[1] + 1)
        frame.insert(position, name, cells[pd.factorize(frame[owner])[0]])
    return frame, rng.random() < 0.3, wide.sort_index().sort_index(axis=1).fillna(0), False


def late_repeat(rng):
    """Ratings sorted so that one of the ids first repeats after more than a hundred rows."""
    shape = rng.integers(2, 4), rng.integers(110, 160)
    by_user = rng.random() < 0.5
    values = rng.integers(1, 11, shape if by_user else shape[::-1]) / 2
    user, item = pick(rng, [*IDS, ("userId", "Id"), ("id", "movie_id"), ("reviewer", "film_id")])
    wide = pd.DataFrame(
        values,
        pd.RangeIndex(1, values.shape[0] + 1, name=user),
        pd.RangeIndex(1, values.shape[1] + 1, name=item),
    )
    frame = wide.stack().rename(pick(rng, ["rating", "score"])).reset_index()
    frame = frame.sort_values([user, item] if by_user else [item, user])
    if rng.random() < 0.6:
        frame["timestamp"] = rng.integers(9 * 10**8, 10**9, len(frame))
    return frame, rng.random() < 0.3, wide, False


def export(seed, kinds=(long, long, pivoted, dense)):
    """Return a table's text, its matrix, and the options that only its owner could know."""
    rng = np.random.default_rng(seed)
    frame, index, matrix, has_gaps = pick(rng, kinds)(rng)
    text = frame.to_csv(index=index, **pick(rng, STYLES))
    return text, matrix.to_numpy(float).tolist(), {"missing": "zero"} if has_gaps else {}
