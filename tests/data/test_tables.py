import io

import numpy as np
import pandas as pd
import pytest

TABLE = [[1.5, -2], [1234.5, 0.25]]
FORMS = {
    "bare": "1.5,-2\n1234.5,0.25",
    "labels": "name,a,b\nNew York,1.5,-2\nApollo 13,1234.5,0.25\n",
    "id column": "id,a,b\n17,1.5,-2\n4,1234.5,0.25\n",
    "R": '"V1" "V2"\n"1" 1.5 -2\n"2" 1234.5 0.25\n',
    "decimal commas": "a;b\n1,5;-2\n1234,5;0,25\n",
    "point groups": "1,5;-2\n1.234,5;0,25\n",
    "space groups": "1,5\t−2\n1\u00a0234,5\t0,25\n",
    "comma groups": '1.5,-2\n"1,234.5",0.25\n',
    "aligned": "    1.5    -2\n 1234.5  0.25 \n",
    "titles": "sep=;\nReport;\nYear;2024;final\n;\na;b\n1,5;-2\n;\n1234,5;0,25\n",
    "sentence": "Run 3 of 2024\n1.5 -2\n1234.5 0.25\n",
    "comments": "# made by hand\n# a b\n1.5 -2\n# more to come\n1234.5 0.25\n",
    "some trailing": "1.5,-2,,\n1234.5,0.25\n",
    "padded quotes": '"1.5", "-2"\n"1234.5", "0.25"\n',
    "short UTF-8": "1.5,−2\n1234.5,0.25\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix(rows, form):
    assert rows(FORMS[form]) == TABLE


@pytest.mark.parametrize("width", [2, 3, 4, 7])
@pytest.mark.parametrize("index", [False, None, list("vwxyz"), [9, 3, 5, 1, 2]])
@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "quoting": 1}])
def test_data_frames_come_back_exactly(read, width, index, named, style):
    values = np.random.default_rng(width).normal(size=(5, width))
    frame = pd.DataFrame(values, index or None, list("abcdefg"[:width]) if named else None)
    matrix = read(frame.to_csv(index=index is not False, **style))
    np.testing.assert_array_equal(matrix.values, values, strict=True)
    assert matrix.row_labels == (None if index is False else list(map(str, frame.index)))


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (3, 1), (150, 3), (2, 3000)])
@pytest.mark.parametrize("delimiter", " ,\t")
def test_savetxt_comes_back_exactly(rows, shape, delimiter):
    values, file = np.random.default_rng(0).normal(size=shape), io.StringIO()
    np.savetxt(file, values, delimiter=delimiter)
    assert rows(file.getvalue()) == values.tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2,3\n", [[1, 2, 3]]),
        ("1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("1,2,3,4\n5,6,7,8\n", [[1, 2, 3, 4], [5, 6, 7, 8]]),
        ("-1,2,3\n4,5,6\n", [[-1, 2, 3], [4, 5, 6]]),
        (",0,1,2\n0,5,6,7\n1,8,9,4\n", [[5, 6, 7], [8, 9, 4]]),
        ("name,a,b\nann,1,2\nbob,3,4\n", [[1, 2], [3, 4]]),
        ("100 200\n300 400\n", [[100, 200], [300, 400]]),
        ("score\n4\n5\n", [[4], [5]]),
        ("sep=,\nscore\n4\n5\n", [[4], [5]]),
    ],
)
def test_whole_numbers_that_are_not_ratings(rows, text, expected):
    assert rows(text) == expected


@pytest.mark.parametrize(
    ("text", "cause", "options", "expected"),
    [
        ("0,1\n2,3\n", "line 1 may be a header", {"header": 0}, [[0, 1], [2, 3]]),
        ("0,1\n2,3\n", "--header 1", {"header": 1}, [[2, 3]]),
        ("n,2019,2020\nx,1,2.5\n", "--header 1", {"header": 1}, [[1, 2.5]]),
        (
            "u,5,8\n1,0.5,2\n2,1,3\n",
            "--header 1",
            {"header": 1},
            [[0.5, 2], [1, 3]],
        ),
        ("1.234;5\n", "line 1, column 1 is '1.234'", {"decimal": ","}, [[1234, 5]]),
        ("1,234;5\n", "--decimal", {"decimal": ","}, [[1.234, 5]]),
        ("1,234;5\n", "--decimal", {"decimal": "."}, [[1234, 5]]),
        ("x\n1,5\n2,25\n", "--separator", {"separator": ";"}, [[1.5], [2.25]]),
        ("1.5,2\n,3\n", "line 2, column 1 is empty", {"missing": "zero"}, [[1.5, 2], [0, 3]]),
        ("NaN,NA\n1,3\n", "line 1, column 1 is 'NaN'", {"missing": "drop"}, [[1, 3]]),
        ("1,2\n\n3,1e999\n", "line 3, column 2", {"missing": "drop"}, [[1, 2]]),
        ("n,a,b\nx,,\ny,1,2.5\n", "line 2, column 2", {"missing": "zero"}, [[0, 0], [1, 2.5]]),
        ('a\n1.5\n""\n', "line 3", {"missing": "zero"}, [[1.5], [0]]),
        ("a,b,1.5,2\n", "--labels", {"labels": 2}, [[1.5, 2]]),
    ],
)
def test_the_message_names_what_settles_it(refusal, rows, text, cause, options, expected):
    assert cause in refusal(text)
    assert rows(text, **options) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1.5,2,3\n4,5,6\n7,8", "line 3 has 2 fields where others have 3"),
        ("1.5,2\n4,5,6\n7,8,9\n", "line 1 has 2 fields"),
        ("a,1.5\nb,5,6\nc,8,9\n", "line 1 has 2 fields"),
        ("1.5,2\n3,4\n5,6,7\n", "line 3 has 3 fields"),
        ("1.5,x\n3,4\n", "line 1, column 2 is 'x'"),
        ("x,2\n3,4\n5,6\n", "line 1, column 1 is 'x'"),
        ("a,b\nx,y\n1,2\n", "line 2"),
        ("a\nabout 1\n2\n", "line 2"),
        ("5%,2\n6%,4\n", "line 1, column 1 is '5%'"),
        ("1.5;2,5\n3.5;4\n", "line 1, column 2 is '2,5'"),
        ("a,b\n1,5,2,5\n", "line 1 has 2 names"),
        ('user,item,rating,text\n1,2,3,"open\n4,5,6,x\n', "line 2 has an open quote"),
        ("1.5,2\n" * 500 + "3,\x1b[0m\n", "line 501, column 2"),
        ("n,a,b\nx,1.5,2\ny,2,3\nTotal,3.5,5\n", "line 4 holds totals"),
        ("a,b\n", "no rows of numbers"),
    ],
)
def test_a_faulty_row_is_named_and_never_skipped(refusal, text, cause):
    assert cause in refusal(text)


@pytest.mark.parametrize("top", ["", "9 2\n"])
@pytest.mark.parametrize("end", ["\n", " \n", "\r\n"])
@pytest.mark.parametrize("first", range(9))
def test_word_vectors(read, top, end, first):
    words = ["nan", "null", '"', "#", "1990", ",", "日本", "a\u00a0b", ". . ."]
    words = words[first:] + words[:first]
    matrix = read(top + "".join(f"{word} {i}.5 -0.25{end}" for i, word in enumerate(words)))
    assert matrix.row_labels == words
    assert matrix.values.tolist() == [[i + 0.5, -0.25] for i in range(9)]


def test_word_vectors_that_are_cut_off(refusal, rows):
    text = "3 2\na 1.5 2\nb 3 4\n"
    assert "declares 3 vectors and holds 2" in refusal(text)
    assert rows(text, header=1) == [[1.5, 2], [3, 4]]


def test_layout_vectors_takes_numbers_as_words(read):
    assert read("1990 0.5\n2000 1.5\n", layout="vectors").row_labels == ["1990", "2000"]


@pytest.mark.parametrize(
    ("word", "encoding", "option"),
    [
        ("€uro", "cp1252", None),
        ("Éa", "utf-8", None),
        ("日本", "utf-32", None),
        ("мир", "cp1251", "cp1251"),
        ("мир", "utf-16-le", "utf-16-le"),
    ],
)
def test_encodings(read, word, encoding, option):
    assert read(f"{word},1.5,2\n".encode(encoding), encoding=option).row_labels == [word]


def test_a_wrong_encoding_is_refused(refusal):
    assert "is not utf-8 text" in refusal("é,1.5\n".encode("latin-1"), encoding="utf_8")


def test_transposed_rows_take_the_header(read):
    matrix = read(FORMS["labels"], transpose=True)
    assert (matrix.row_labels, matrix.values.tolist()) == (["a", "b"], [[1.5, 1234.5], [-2, 0.25]])
    assert matrix.values.flags.c_contiguous


@pytest.mark.parametrize("kind", [int, float])
def test_a_pivot_tables_ids_are_not_data(read, refusal, kind):
    values = np.array([[3, 0, 1], [0, 5, 2], [4, 4, 0], [1, 0, 0]], kind)
    text = pd.DataFrame(values, pd.Index([7, 9, 12, 40], name="u"), [10, 25, 31]).to_csv()
    assert "--header 1 skips it" in refusal(text)
    matrix = read(text, header=1)
    assert matrix.values.tolist() == values.tolist()
    assert list(matrix.row_labels) == ["7", "9", "12", "40"]


@pytest.mark.parametrize("start", [0, 1])
def test_a_column_that_counts_the_rows_is_not_taken_for_data_unasked(rows, refusal, start):
    text = "sample,a,b\n" + "".join(f"{start + n},0.5,1.5\n" for n in range(10))
    assert "--labels 1 leaves it out" in refusal(text)
    assert rows(text, labels=1)[0] == [0.5, 1.5]
    assert rows(text, labels=0)[0] == [start, 0.5, 1.5]
