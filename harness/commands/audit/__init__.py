"""The `audit` command, which tries the frameworks' built-in functions on inputs with known answers.

The frameworks keep their default settings. Each question, put to one contender on one device in one
dtype, gives one `Finding`. Start reading at `pipeline.py`.
"""
