import gzip
import hashlib

import pytest
from scipy import sparse

PLAIN = "7,10,3\n7,25,4\n9,25,5\n9,31,0\n"
MATRIX = [[3, 4, 0], [0, 5, 0]]
FORMS = {
    "plain": PLAIN,
    "u.data": "9\t25\t5 \t881250949\n7\t10\t3\t891717742\n9\t31\t0\t878887116\n7\t25\t4\t880606923",
    "ratings.dat": PLAIN.replace("\n", ",978300760\n").replace(",", "::"),
    "any header": "who,what,stars\n" + PLAIN,
    "dates": "a,b,c,d\n" + PLAIN.replace("\n", ",2020-01-31 10:00\n"),
    "other order": "rating,movieId,userId\n3,10,7\n4,25,7\n5,25,9\n0,31,9\n",
    "frame index": ",user,item,score\n0,7,10,3\n1,7,25,4\n2,9,25,5\n3,9,31,0\n",
    "numbered header": "0,1,2\n" + PLAIN.replace("\n", ".0\n"),
    "reviews": "user,item,rating,text\n" + PLAIN.replace("\n", ',"good,\n""very"" 1 2 3"\n'),
    "spaces": PLAIN.replace(",", "   "),
    "padding": PLAIN.replace(",", " , "),
    "title": "Ratings of 2024\n\nu;i;r\n" + PLAIN.replace(",", ";").replace("\n", ",0;\r\n\r\n"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "BOM": PLAIN.encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix(read, form):
    matrix = read(FORMS[form])
    assert isinstance(matrix.values, sparse.csr_array)
    assert matrix.values.toarray().tolist() == MATRIX
    assert matrix.row_labels == ["7", "9"]
    assert matrix.summary.startswith("4 ratings: 2 rows × 3 columns, 66.7% filled")


def test_name_and_hash_are_the_files(read):
    matrix = read(FORMS["gzip"])
    assert (matrix.name, matrix.sha256) == ("data", hashlib.sha256(FORMS["gzip"]).hexdigest())


def test_latin_1_with_quotes_and_text_ids(read):
    text = '"User-ID";"ISBN";"Book-Rating"\n"Zoë";"034545104X";"5"\n"José";"0155061224";"2,5"\n'
    matrix = read(text.encode("latin-1"))
    assert matrix.values.toarray().tolist() == [[2.5, 0], [0, 5]]
    assert matrix.row_labels == ["José", "Zoë"]
    assert "José" not in matrix.summary


@pytest.mark.parametrize(
    "ids", [["2", "10", "100"], ["007", "7", "08"], ["NA", "nan", "null"], ["1", "9" * 30]]
)
def test_ids_keep_their_spelling_and_numeric_order(read, ids):
    matrix = read("user,item,rating\n" + "".join(f"{i},1,2\n" for i in reversed(ids)))
    assert matrix.row_labels == ids
    assert matrix.values.shape == (len(ids), 1)


def test_a_word_among_numeric_ids_is_announced(read):
    assert "text order" in read(PLAIN + "x,10,1\n").summary


def test_transpose_compares_items(read):
    matrix = read(PLAIN, transpose=True)
    assert isinstance(matrix.values, sparse.csr_array)
    assert matrix.values.toarray().tolist() == [[3, 0], [4, 5], [0, 0]]
    assert matrix.row_labels == ["10", "25", "31"]


def test_layout_dense_overrides_and_is_offered(read, rows):
    assert "--layout dense" in read(PLAIN).summary
    assert rows(PLAIN, layout="dense") == [[7, 10, 3], [7, 25, 4], [9, 25, 5], [9, 31, 0]]


@pytest.mark.parametrize("text", [PLAIN.replace("\n", ",1\n"), PLAIN.replace(",", ".0,")])
def test_what_may_be_either_is_refused(refusal, rows, text):
    assert "--columns 1,2,3 " in refusal(text) and "--layout dense" in refusal(text)
    assert rows(text, layout="ratings") == rows(text, columns="1,2,3") == MATRIX


def test_a_pair_rated_twice(refusal, rows):
    text = PLAIN + "\n7,25,1\n"
    assert "line 6 rates the same pair as line 2; --duplicates" in refusal(text)
    merged = [rows(text, duplicates=how)[0][1] for how in ("last", "mean", "sum")]
    assert merged == [1, 2.5, 5]


def test_a_missing_rating(refusal, read):
    text = "7,10,3\n7,25,\n9,25,5\n"
    assert "line 2, column 3 is empty; --missing" in refusal(text)
    assert [read(text, missing=how).values.nnz for how in ("zero", "drop")] == [3, 2]


def test_a_missing_id(refusal):
    assert "line 5, column 2 is empty" in refusal(PLAIN + "9,,1\n")


@pytest.mark.parametrize("last", ["", "007,3,1", "0x7,3,1", "9999999999,3,1", "31,3,0.5"])
def test_a_late_row_of_another_form_keeps_its_id_and_value(read, last):
    triples = [(str(user), item, user + item) for user in range(30, 0, -2) for item in range(9)]
    matrix = read("".join(f"{u},{i},{v}\n" for u, i, v in triples) + last)
    if last:
        triples.append((last.split(",")[0], 3, float(last.split(",")[2])))
    assert matrix.values.shape == (15 + bool(last), 9)
    assert all(matrix.values[matrix.row_labels.index(u), i] == v for u, i, v in triples)


def test_one_title_in_two_unicode_forms_is_one_item(read):
    matrix = read("user,title,rating\n1,Caf\u00e9,5\n2,Cafe\u0301,3\n2,Heat,4\n")
    assert matrix.column_labels == ["Caf\u00e9", "Heat"]
    assert matrix.values.toarray().tolist() == [[5, 0], [3, 4]]
    assert "letter case" not in matrix.summary


def test_one_title_in_two_letter_cases_is_two_items_and_a_note(read):
    matrix = read("user,title,rating\n1,Heat,5\n2,HEAT,3\n2,Up,4\n")
    assert matrix.column_labels == ["HEAT", "Heat", "Up"]
    assert "1 id kept apart only by letter case" in matrix.summary
