"""Tables that fit two readings are asked about, and their ordinary look-alikes are not."""

import pytest

from tests.data.test_exports import answers

USERS = [17, 4, 52, 31, 8, 66, 23, 40]
SAMPLES = [[310, 12, 950], [0, 7, 4100], [520, 3, 1800], [95, 9, 2600]]


def one_rating_each(header, row):
    """Write a table in which each of USERS rates item 1 or 2, and return it with its matrix."""
    entries = [(user, 1 + n % 2, 20 + 7 * n) for n, user in enumerate(USERS)]
    lines = [row.format(u=user, i=item, v=value) for user, item, value in entries]
    matrix = [[value, 0] if item == 1 else [0, value] for _, item, value in sorted(entries)]
    return "\n".join([header, *lines]), matrix


def genes(header, row):
    """Write SAMPLES with a format for each row, which also has the row's number `n`."""
    lines = [row.format(n=n, s=",".join(map(str, counts))) for n, counts in enumerate(SAMPLES, 1)]
    return "\n".join([header, *lines])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("reviewer,movie_id,mark,text", "{u},{i},{v},good"),
        ("Kunde,Film,count,text", "{u},{i},{v},gut"),
        ("who,title,amount,helpful", "u{u:02},Part {i},{v},{u}"),
        ("user_id,page,count,text", "{u},p{i},{v},ok"),
    ],
)
def test_one_rating_for_each_user_is_a_question(rows, refusal, header, row):
    text, matrix = one_rating_each(header, row)
    assert "--layout dense" in refusal(text)
    assert matrix in answers(rows, text, {})


@pytest.mark.parametrize(
    ("header", "row", "width"),
    [
        ("city,country,population", "c{u},land {i},{v}", 1),
        ("name,sex,weight,height", "p{u},s{i},{v},1{u}", 2),
        ("user_id,country,score,age", "{u},land {i},{v},{u}", 2),
        ("name,artist,tempo,energy,loudness", "s{u},band {i},{v},0.{u},-{v}", 3),
    ],
)
def test_a_group_beside_each_label_is_no_item(read, header, row, width):
    text, _ = one_rating_each(header, row)
    assert read(text).values.shape == (len(USERS), width)


def test_a_number_may_be_an_attribute_where_no_id_repeats(rows):
    text = "user_id,movie_id,year\n1,7,1993\n2,8,1964\n"
    assert answers(rows, text, {}) == [[[1993, 0], [0, 1964]], [[1, 0], [0, 1]]]
    assert rows(text.replace("year", "score")) == [[1993, 0], [0, 1964]]


def test_a_column_that_most_pairs_lack_may_be_no_value(rows):
    text = "visitorid,itemid,transactionid\n1,7,\n1,8,4000\n2,7,\n2,9,\n"
    assert [[1, 1, 0], [1, 0, 1]] in answers(rows, text, {})


def test_a_word_that_counts_like_an_index_after_the_labels_is_a_question(rows):
    counts = [[0, 2, 0, 1], [1, 0, 0, 3], [2, 1, 4, 0], [3, 0, 1, 1]]
    lines = [f"doc{n}," + ",".join(map(str, row)) for n, row in enumerate(counts)]
    text = "\n".join(["Blog,index,wall,pear,salt", *lines])
    assert answers(rows, text, {}) == [[row[1:] for row in counts], counts]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("gene,liver,heart,lung,length", "g{n},{s},{n}200"),
        ("gene_id,liver,heart,lung,start,end", "g{n},{s},{n}200,{n}900"),
        ("Geneid,Length,liver,heart,lung", "g{n},{n}200,{s}"),
        ("probe,s1,s2,s3,length", "p{n},{s},{n}200"),
        ("gene,reads,liver,heart,lung", "g{n},{n}00000,{s}"),
    ],
)
def test_what_may_annotate_genes_is_a_question(rows, header, row):
    left_out, kept = answers(rows, genes(header, row), {})
    assert left_out == SAMPLES
    assert len(kept[0]) == header.count(",")


def test_a_length_among_measurements_is_data(read):
    assert read(genes("box,width,depth,mass,length", "b{n},{s},{n}200")).values.shape == (4, 4)


@pytest.mark.parametrize("person", ["CustomerID", "visitorid", "reviewerID"])
def test_customers_are_the_rows_as_users_are(rows, person):
    text = f"product_id,{person},rating\n7,1,5\n8,1,3\n9,1,2\n7,2,4\n"
    assert rows(text) == [[5, 3, 2], [4, 0, 0]]
