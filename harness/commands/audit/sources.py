"""Reading an adapter's source, to name the framework's function that a finding is about.

An *adapter* is the harness's plugin for one framework, and runs in a *worker* process. A *finding*
is an audit's question with its answer.
"""

import ast
from contextlib import suppress

from harness.run.worker_handle import Worker
from harness.wire.errors import Failure
from harness.wire.messages import ReadSource
from harness.wire.tasks import MethodTask


def audited_function(worker: Worker, method: str) -> str:
    """Return the name of the function that the adapter's `method` calls, or else `method`."""
    with suppress(Failure, SyntaxError):
        return delegated_function(worker.request(ReadSource(MethodTask(method)))) or method
    return method


def delegated_function(source: str) -> str | None:
    """Return what a method merely passes its operands to, such as "tf.matmul" or "a @ b".

    `source` is the method's text. None means that the method does more than that, so that no one
    function of the framework is responsible for its answer.
    """
    match _returned_expression(source):
        case ast.BinOp(left=ast.Name(), right=ast.Name()) as operation:
            return ast.unparse(operation)
        # A call, perhaps under a unary operator, as in `-f(x, y)`.
        case ast.Call(func=function) | ast.UnaryOp(operand=ast.Call(func=function)):
            name = ast.unparse(function).removeprefix("self.")
            # A name without a dot is a helper of the adapter's, not a function of the library.
            if "." in name and all(part.isidentifier() for part in name.split(".")):
                return name
    return None


def _returned_expression(source: str) -> ast.expr | None:
    """Return the expression in a function's final `return`, or None if it computes more than that.

    Docstrings, imports and `if` guards may come before the `return`.
    """
    match ast.parse(source).body:
        case [ast.FunctionDef(body=[*preamble, ast.Return(value=expression)]), *_]:
            if all(isinstance(line, ast.Expr | ast.Import | ast.If) for line in preamble):
                return expression
    return None
