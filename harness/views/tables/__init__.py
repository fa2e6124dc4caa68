"""The functions that build the reports' tables, in one module for each subject.

A table that has nothing to say about a run is returned with no rows, and the views skip it. Columns
that are empty in every row are dropped too, so a function lists all the columns that could apply.
"""
