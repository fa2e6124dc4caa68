"""The statistics that turn timed samples into ratios, verdicts and gates. Nothing here does I/O.

    estimates   a typical time for each cell, and a confidence interval for the ratio of two cells
    verdicts    whether one cell is faster than another, and the ranks within a case
    gate        whether --fail-slower fails a run
    drift       how a cell's speed changed between two runs, with the machine's drift removed
    projection  how long a slow loop would take, from the time of its first iterations

docs/timing.md explains the method.
"""
