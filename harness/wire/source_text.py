"""Finding the source text of one function, for a run's results.

Nothing around the function is taken, because a neighbouring line may hold a password.
"""

import ast
import inspect
import linecache
import textwrap
from contextlib import suppress
from types import FunctionType
from typing import Any

from harness.wire.pickles import unwrapped


def source_of(function: Any) -> str:
    """Return a callable's source text, or "" if Python has not kept it, as at the prompt."""
    function = getattr(function, "func", function)  # the function inside a functools.partial
    # Look inside a bound method, and then inside any decorators.
    function = unwrapped(getattr(function, "__func__", function))
    if not inspect.isroutine(function):  # a model, or some other object that can be called
        function = getattr(type(function), "forward", type(function).__call__)
    if not inspect.isfunction(function):
        return ""
    with suppress(OSError, TypeError, SyntaxError):
        if function.__name__ == "<lambda>":
            return _lambda_text(function)
        return textwrap.dedent(inspect.getsource(function))
    return ""


def _lambda_text(function: FunctionType) -> str:
    """Return the text of a lambda alone, or of all on its line if they cannot be told apart.

    `inspect` would give the whole line, with whatever other arguments stand in it.
    """
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    lambdas = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            lambdas.append(node)
    if len(lambdas) > 1 and hasattr(code, "co_positions"):  # from Python 3.11
        # The code records the line and column at which each of its instructions starts. The right
        # lambda is the one that has an expression starting at every one of those positions.
        starts = {(line, column) for line, _, column, end in code.co_positions() if end}
        matches = [node for node in lambdas if starts and starts <= _expression_starts(node)]
        lambdas = matches[-1:]  # of nested lambdas, the innermost comes last
    segments = (ast.get_source_segment(text, node) for node in lambdas)
    return "".join(f"{segment}\n" for segment in segments)


def _expression_starts(node: ast.Lambda) -> set[tuple[int, int]]:
    """Return the line and column at which each expression inside a lambda starts."""
    expressions = (child for child in ast.walk(node) if isinstance(child, ast.expr))
    return {(child.lineno, child.col_offset) for child in expressions}
