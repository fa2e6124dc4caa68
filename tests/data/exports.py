"""Known matrices, written as pandas, R, Excel and SQL write them."""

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


def export(seed):
    """The text, its matrix, and the options that only its owner could know."""
    rng = np.random.default_rng(seed)
    frame, index, matrix, has_gaps = pick(rng, [long, long, pivoted, dense])(rng)
    text = frame.to_csv(index=index, **pick(rng, STYLES))
    return text, matrix.to_numpy(float).tolist(), {"missing": "zero"} if has_gaps else {}
