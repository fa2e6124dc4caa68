"""Tables in which one column looks as if it had another's role."""

import pytest

from tests.data.test_exports import answers

RATINGS, VECTORS = [[5, 3], [4, 0]], [[0.1, 0.2, 0.5], [0.3, 0.4, 0.6]]
TRIPLES = (1, 10, 5), (1, 11, 3), (2, 10, 4)


def long(header, row):
    lines = (row.format(n=n, u=u, i=i, r=r) for n, (u, i, r) in enumerate(TRIPLES, 1))
    return "\n".join([*filter(None, [header]), *lines])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", '{{"user_id": {u}, "item_id": {i}, "rating": {r}, "genres": [1, {n}]}}'),
        ("reviewerID,asin,helpful,overall", 'A{u},B{i},"[0, {n}]",{r}'),
        ("user_id,movie_id,overall,count", "{u},{i},{r},4{i}"),
        ("doc_id,term_id,tfidf,count", "{u},{i},{r},4{i}"),
        ("user_id,movie_id,score,avg_rating", "{u},{i},{r},2.{i}"),
        ("user_id,movie_id,rating,predicted_rating", "{u},{i},{r},2.{n}"),
        ("visitor_id,product_id,rating,category_id", "{u},{i},{r},7"),
        ("student,course_id,grade,teacher_id", "{u},{i},{r},7{i}"),
    ],
)
def test_these_are_read(rows, header, row):
    assert rows(long(header, row)) == RATINGS


@pytest.mark.parametrize(
    ("text", "matrix"),
    [
        (long("review_id,reviewer,movie_id,rating", "{n},{u},{i},{r}"), RATINGS),
        (long("userId,title,rating,genreId", "{u},Film {i},{r},7"), RATINGS),
        (
            long("timestamp,visitorid,event,itemid", "143322133211{n},{u},view,{i}"),
            [[1, 1], [1, 0]],
        ),
        (long("id_1,id_2", "{u},{i}"), [[1, 1], [1, 0]]),
        (
            long("product_id,brand_id,price,rating", "{n},{u},1.5,{r}"),
            [[1.5, r] for r in (5, 3, 4)],
        ),
        ("apple,class,song,zoo\n0,1,1,2\n3,0,2,1", [[0, 1, 1, 2], [3, 0, 2, 1]]),
    ],
)
def test_these_are_read_or_asked_about(rows, text, matrix):
    assert matrix in answers(rows, text, {})


@pytest.mark.parametrize(
    "row",
    [
        '{},"[np.float32({}), np.float32({}), np.float32({})]"',
        '{},"({}, {}, {})"',
        '{},"[[{}, {}, {}]]"',
        '{},"{},{},{}"',
        "{},{} {} {}",
        "{}\t{},{},{}",
    ],
)
def test_a_list_in_any_spelling(rows, row):
    header = f"id{row[2]}embedding"
    assert rows("\n".join([header, *(row.format(n, *v) for n, v in enumerate(VECTORS))])) == VECTORS


def test_lists_give_way_to_a_table_on_request(rows):
    assert rows('w,h,box\n1.5,2,"[0.1, 9]"\n2.5,3,"[0.2, 8]"', layout="dense") == [
        [1.5, 2],
        [2.5, 3],
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("id,embedding\n1,<one>\n2,<two>\n3,<three>", "no id repeats"),
        ('a,b,c,box\n1.5,2,3,"[0.1, 9]"', "--key box"),
        ("11,25,31,47,58\n1,2,3,4,5\n5,4,3,2,1\n2,2,1,1,3", "--header 1"),
        ('{"columns":[0,1],"index":[0,1],"data":[[1,2],[3,4]]}', "one JSON document"),
        ("user,a,b,All\nx,1.0,3.0,2.0\ny,3.0,5.0,4.0\nAll,2.0,4.0,3.0", "totals"),
        ("1 2\n1 3\n2 3\n1 2", "more than one reading"),
    ],
)
def test_these_are_refused(refusal, text, said):
    assert said in refusal(text, missing="zero")


def test_several_lines_of_names_are_no_data(rows):
    text = ",rating,rating,rating\nmovieId,10,20,30\nuserId,,,\n1,5.0,,1.0\n2,,4.0,2.0"
    assert answers(rows, text, {"missing": "zero", "layout": "dense"}) == [[[5, 0, 1], [0, 4, 2]]]
