"""The rules for headers and columns, each on a table that an easier rule would misread."""

import re
from pathlib import Path

import pandas as pd
import pytest

from harness.data import columns, header, roles, wide
from harness.data.options import ReadOptions
from harness.data.read import from_array
from tests.data.test_exports import answers

# Five users rate four items each.
TRIPLES = [(user, item, 1 + user * item % 5) for user in range(1, 6) for item in range(11, 15)]
RATINGS = [[1 + user * item % 5 for item in range(11, 15)] for user in range(1, 6)]
COUNTS = [[0, 2, 1, 0, 3, 1], [1, 0, 0, 2, 1, 1], [4, 1, 0, 0, 1, 0], [0, 1, 2, 1, 0, 2]]


def long(names, row):
    """Write TRIPLES with a format for each row, which also has the row's number `n`."""
    lines = [row.format(n=n, u=u, i=i, r=r) for n, (u, i, r) in enumerate(TRIPLES)]
    return "\n".join([names, *lines])


def counted(names, row="doc{n},{counts}"):
    """Write COUNTS with a format for each row."""
    lines = [row.format(n=n, counts=",".join(map(str, counts))) for n, counts in enumerate(COUNTS)]
    return "\n".join([names, *lines])


@pytest.mark.parametrize(
    ("names", "row"),
    [
        ("userId,Id,rating,timestamp", "{u},{i},{r},97830{n:04}"),
        ("user_id,title,rating,helpful", "{u},Film {i},{r},{n}"),
        ("user_id,title,rating,genre", "{u},Film {i},{r},drama"),
        ("user_id,title,year,rating", "{u},Film {i},19{i},{r}"),
        ("user_id,product_id,title,rating", "{u},{i},Review {r},{r}"),
        ("user_id,age,movie_id,year,liked", "{u},3{u},{i},19{i},{r}"),
        ("user_id,weight,movie_id,score", "{u},7{u},{i},{r}"),
        ("order_id,user_id,product_id,quantity", "{u}00,{u},{i},{r}"),
        ("user_id,name,id,score", "{u},Film {i},{n},{r}"),
        ("id,source,target,weight", "{n},{u},{i},{r}"),
        ("review_id,reviewer,film,rating", "{n},{u},Film {i},{r}"),
        ("reviewer,movie_id,rating,helpful", "{u},{i},{r},1{n}"),
    ],
)
def test_ids_and_value_are_found_among_other_columns(rows, names, row):
    assert rows(long(names, row)) == RATINGS


def test_an_attribute_is_no_value(read, rows):
    text = long("user_id,movie_id,age", "{u},{i},3{u}")
    assert rows(text) == [[1] * 4] * 5
    assert "1 for each pair; ignored: age" in read(text).summary


def test_a_few_rows_do_not_prove_an_attribute(rows):
    text = "user_id,movie_id,age\n1,7,30\n1,8,30\n2,7,41\n"
    assert answers(rows, text, {}) == [[[30, 30], [41, 0]], [[1, 1], [1, 0]]]


def test_what_varies_only_in_the_last_row_is_seen(rows, monkeypatch):
    monkeypatch.setattr(columns, "_FIRST_ROWS", 4)
    text = long("user_id,movie_id,liked", "{u},{i},{u}") + "\n5,15,9"
    assert rows(text)[-1] == [5, 5, 5, 5, 9]


@pytest.mark.parametrize("word", ["book", "user", "id", "index", "nan", "None", "1990", "time"])
@pytest.mark.parametrize("position", [1, 3, 5])
def test_a_counted_word_is_data_whatever_it_is(read, word, position):
    words = ["wall", "pear", "salt", "moon", "fox"]
    words.insert(position, word)
    matrix = read(counted(",".join(["Blog", *words])))
    assert (matrix.column_labels, matrix.values.tolist()) == (words, COUNTS)


@pytest.mark.parametrize("kind", [int, float])
def test_counted_words_that_name_ids_and_a_rating(rows, kind):
    words = ["book", "song", "rating", "wall", "pear", "salt"]
    frame = pd.DataFrame(COUNTS, pd.Index(list("pqrs"), name="doc"), words, dtype=kind)
    assert rows(frame.to_csv()) == COUNTS


def test_a_class_at_the_edge_of_word_counts_is_a_question(rows):
    text = counted("doc,wall,pear,salt,moon,fox,class")
    assert answers(rows, text, {}) == [[row[:-1] for row in COUNTS], COUNTS]


def test_a_sorted_vocabulary_settles_that(rows):
    names, row = "doc,bat,cow,fox,moon,pear,salt,sand,{}", "doc{n},1,0,{counts}"
    counts = [[1, 0, *others] for others in COUNTS]
    assert rows(counted(names.format("target"), row)) == counts
    assert rows(counted(names.format("label"), row)) == [others[:-1] for others in counts]


@pytest.mark.parametrize(
    ("names", "row"),
    [
        ("gene,length,type,a1,b1,a2,b2,a3,b3", "g{n},1{n}50,coding,{counts}"),
        ("Geneid,Chr,Start,End,Strand,Length,u,v,w,x,y,z", "g{n},chr1,{n}1,{n}9,+,9,{counts}"),
        ("town,people,y1,y2,y3,y4,y5,y6", "t{n},{n}1000,{counts}"),
    ],
)
def test_annotation_is_ignored(rows, names, row):
    assert rows(counted(names, row)) == COUNTS


def test_what_may_be_annotation_is_a_question(rows):
    text = counted("name,age,town,a1,b1,a2,b2,a3,b3", "p{n},4,Oslo,{counts}")
    assert answers(rows, text, {}) == [COUNTS, [[4, *row] for row in COUNTS]]


def test_a_length_before_unlike_samples_is_a_question(rows):
    text = "gene,length,liver,heart,lung\ng1,4400,2,90,30\ng2,2900,1,70,35\n"
    assert answers(rows, text, {})[0] == [[2, 90, 30], [1, 70, 35]]


def test_a_few_documents_may_use_every_word(rows):
    text = "wall,pear,class,salt,moon,fox\n1,2,3,1,2,1\n2,1,1,4,1,3\n"
    assert rows(text) == [[1, 2, 3, 1, 2, 1], [2, 1, 1, 4, 1, 3]]


def test_a_number_in_a_comment_does_not_make_space_the_separator(rows):
    text = "user;date;item;note\na;2024-03-01 10:00;x;top 10\na;2024-03-01 11:00;y;ok\n"
    assert rows(text) == [[1, 1]]


def test_an_id_amid_a_series_makes_no_ratings(rows):
    assert [[3, 4], [3, 6]] in answers(rows, "V1,id,V2\n3,413,4\n3,593,6\n", {})


def test_measurements_on_both_sides_of_words_are_data(rows):
    text = "name,age,sex,height,income,children\nann,31,f,170,52000,1\nbob,45,m,181,48000,2\n"
    assert rows(text) == [[31, 170, 52000, 1], [45, 181, 48000, 2]]


def test_ignore_leaves_columns_out(read, rows, refusal):
    text = long("user_id,item_id,price,quantity", "{u},{i},{n}.5,{r}")
    assert rows(text, ignore="price") == rows(text, ignore="3") == RATINGS
    assert "ignored: price" in read(text, ignore="price").summary
    assert "--ignore takes user_id, item_id" in refusal(text, ignore="cost")
    frame = pd.DataFrame({"a": [1.5], "b": [2.0], "c": [3.0]})
    for array in (frame, frame.to_numpy()):
        assert from_array(array, "x", ReadOptions(ignore="2")).values.tolist() == [[1.5, 3]]


@pytest.mark.parametrize(
    ("heading", "rules"),
    [
        ("Where the data starts", header.RULES),
        ("Ratings or a table of numbers", roles.RULES),
        ("The columns of a table of numbers", wide.RULES),
    ],
)
def test_the_manual_lists_as_many_rules(heading, rules):
    manual = (Path(__file__).parents[2] / "docs" / "data-files.md").read_text(encoding="utf-8")
    section = manual.partition(f"# {heading}\n")[2].partition("\n#")[0]
    assert len(re.findall(r"(?m)^\d+\. ", section)) == len(rules)
