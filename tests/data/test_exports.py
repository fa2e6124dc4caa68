"""An ordinary export gives its matrix or a question, and some answer to that gives the matrix."""

import re
import shlex

import pytest

from harness.wire.errors import InputError
from tests.data.exports import annotated, attributes, export, late_repeat, word_counts

OFFER = r"--(columns|layout|header|labels|ignore|decimal) ('[^']*'|[,.]|[^\s;]+)"


def answers(rows, text, options, depth=3):
    """Every matrix that following the advice leads to."""
    try:
        return [rows(text, **options)]
    except InputError as error:
        offers = re.findall(OFFER, str(error)) if depth else []
    found = []
    for name, word in (offer for offer in offers if offer[0] not in options):
        value = shlex.split(word)[0]
        if name not in ("header", "labels") or value.isdigit():
            value = int(value) if name in ("header", "labels") else value
            found += answers(rows, text, options | {name: value}, depth - 1)
    return found


def needs_an_option(rows, text, matrix, options):
    """Check that a table gives its matrix, at once or after advice, and return which it was."""
    try:
        assert rows(text, **options) == matrix, text
    except InputError as error:
        assert matrix in answers(rows, text, options), f"{error}\n{text}"
        return True
    return False


@pytest.mark.parametrize("count", [200, pytest.param(600, marks=pytest.mark.thorough)])
def test_the_matrix_or_a_question_and_never_another_matrix(rows, count):
    asked = sum(needs_an_option(rows, *export(seed)) for seed in range(count))
    assert asked <= count / 10


@pytest.mark.parametrize("count", [150, pytest.param(400, marks=pytest.mark.thorough)])
def test_the_same_where_names_and_first_rows_mislead(rows, count):
    kinds = word_counts, annotated, attributes, late_repeat
    asked = sum(needs_an_option(rows, *export(seed, kinds)) for seed in range(count))
    assert asked <= count / 10


@pytest.mark.parametrize(
    ("text", "matrix", "said"),
    [
        (
            "id,user_id,movie_id,rating\n1,7,30,4.5\n2,7,20,3\n3,8,30,2\n",
            [[3, 4.5], [0, 2]],
            "rows from user_id, columns from movie_id, values from rating; ignored: id",
        ),
        ("user,item,time,score\n7,1,978300760,4\n8,2,978300761,3\n", [[4, 0], [0, 3]], ": time"),
        ("id,group_id,f1,f2\n1,5,0.5,2\n2,5,3,4\n", [[0.5, 2], [3, 4]], "ignored: group_id"),
        ("label,p0,p1\n7,0,255\n7,3,4\n", [[0, 255], [3, 4]], "ignored: label"),
        ("5.1,3.5,setosa\n4.9,3,setosa\n", [[5.1, 3.5], [4.9, 3]], "labels from column 3"),
        ("item_id,user_id,score\n1,7,4\n2,7,3\n", [[4], [3]], "rows from item_id"),
        ("user_id,item_id\n1,10\n1,20\n2,10\n", [[1, 1], [1, 0]], "1 for each pair"),
        ("source,target\nann,bob\nbob,cy\n", [[1, 0], [0, 1]], "rows from source"),
        ("ann\tbob\nbob\tcy\n", [[1, 0], [0, 1]], "rows from column 1"),
        ("# A graph\n# FromNodeId\tToNodeId\n0\t1\n0\t2\n", [[1, 1]], "1 for each pair"),
        ("user,item,rating,time,\na,x,5,1300000000,\nb,y,3,1300000001,see\n", [[5, 0], [0, 3]], ""),
        ("1 10\t3\n2 10\t4\n", [[3], [4]], ""),
        ("user,item,rating\nA Lee,x,5\nA\u00a0Lee,y,3\n", [[5, 3]], ""),
        ('"user" "item" "rating"\n"5" 7 1 4\n"2" 8 2 3\n', [[4, 0], [0, 3]], "rows from user"),
        (',text,vector\n0,red,"[0.5, 1]"\n1,blue,"[0, -2e0]"\n', [[0.5, 1], [0, -2]], "vector"),
        ('w;v\nred;"[ 0.5\n  1. ]"\nblue;[0. 2.]\n', [[0.5, 1], [0, 2]], "vectors from v"),
    ],
)
def test_every_column_gets_its_role(read, rows, text, matrix, said):
    assert rows(text) == matrix
    assert said in read(text).summary


@pytest.mark.parametrize(
    ("text", "matrix"),
    [
        ("user_id,item_id,unit price,qty\n1,5,2.5,3\n2,6,4,1\n", [[2.5, 0], [0, 4]]),
        ("".join(f"1,{n},5,{n + 60}\n" for n in range(6)), [[5] * 6]),
        ("1 2\n1 3\n2 3\n", [[1, 1], [0, 1]]),
        ("name,12,40,7\nAlpha,5.0,1.0,2.0\nBravo,1.0,4.5,3.0\n", [[5, 1, 2], [1, 4.5, 3]]),
        ("height,mass,age\n170,60,31\n170,72,45\n", [[170, 60, 31], [170, 72, 45]]),
        ("17,0.5,0.25\n4,1.5,2.5\n9,3.5,0.5\n", [[0.5, 0.25], [1.5, 2.5], [3.5, 0.5]]),
    ],
)
def test_two_readings_are_a_question(rows, refusal, text, matrix):
    assert re.search(OFFER, refusal(text))
    assert matrix in answers(rows, text, {})


def test_columns_takes_names_or_places(rows, refusal):
    text = "n,who,what\n3,7,1\n4,8,2\n"
    assert rows(text, columns="who,what,n") == rows(text, columns="2,3,1") == [[3, 0], [0, 4]]
    assert "n, who, what, or places from 1 to 3, not 'x'" in refusal(text, columns="who,x")
    assert "twice" in refusal(text, columns="who,2")


def test_the_corner_has_labels_and_the_summary_none(read):
    matrix = read("user,item,rating\nann\x1b,x,5\nbob,y,2.5\n")
    assert [line.split() for line in matrix.corner()] == [
        ["'x'", "'y'"],
        [r"'ann\x1b'", "5", "0"],
        ["'bob'", "0", "2.5"],
    ]
    assert "bob" not in matrix.summary
