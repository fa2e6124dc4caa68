"""The checks that decide whether an output is right, and name the likely cause when it is not.

A check has a `judge` method, which takes a call's outputs and returns an `Outcome`. Both are
defined in `outcome`. A *workload* is a computation to be timed, and a *case* is a workload at one
shape. A *cell* is one case as it is run by one framework or user's function, with one choice of
device, dtype and other settings. There are two families of checks.

Built-in workloads (docs/agreement.md). The harness knows the mathematics, so it computes a
reference in float64 and holds each element to a proven error bound. It also runs probes: extra
inputs that are made to expose one kind of fault. Start reading at `checks`.

    checks             the three checks of a matrix product: bound, exact probe, precision probe
    elements           their base class, which compares rows of an output with the reference
    products           the float64 reference for a product
    random_projection  which rows to check, when an output is too large to check whole
    bounds             the error bounds, and the probes' tolerances
    patterns           the probes' operands
    precision          how many significand bits a kernel used
    causes             the likely cause of a wrong output
    gradients          the checks of a backward pass
    neighbours         the check of a nearest-neighbour search

Users' functions (docs/ports.md). The harness does not know what these compute, so it takes the
user's reference, or the functions that agree with each other, as the truth. Start reading at
`cross_check`.

    cross_check        the default check: the functions are compared with each other
    accepting          the check by the user's `accept` rule instead
    bounded            the check by a workload file's `bound` function instead
    result_check       the check object that judges one cell's output
    sameness           whether two functions compute the same thing
    rounding           how far rounding may move each element of an output
    repeating          functions whose output is stale or random
    runs               a function's outputs on a case's inputs, in several precisions
    operands           those inputs, cast to another precision or slightly perturbed
    voting             which group of agreeing functions is taken as the truth
    faults, caveats    why a function lost that vote, and what to note of one that won
    cell_checks        the check that each function's cells then get
    result_parts       a result as named arrays
    alignment          how two results are lined up
    quoting            how a value is shown in a message
    comparison         the comparison of two results, element by element
    allowances         how far each element may be from the truth
    distances          how near two outputs are, row by row
    likeness           whether an output differs only in order, sign or scale
    remedies           which `accept` rule would pass an output that failed

For both families, `sketch` reduces an output to a few numbers, so that outputs from different
machines can be compared.
"""
