"""Reading users' matrices from their files and arrays.

`read.py` is the way in: it tells the format and calls that format's reader. Formats that hold a
table (delimited text, workbooks, Parquet, JSON Lines) become a `Table`. `roles.py` then decides
what each column is for, and `interpret.py` builds the matrix.

An `InputError` raised in this package has no subject ("is cut off"), because `read.py` puts the
file's name in front of it.
"""
