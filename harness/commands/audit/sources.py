"""What an audit shows of an adapter's source: the function that it calls."""

import ast
from contextlib import suppress

from harness.run.workers import Worker
from harness.wire.errors import Failure
from harness.wire.messages import ReadSource, Task
from harness.workloads.cosine import WORKLOAD as COSINE


def audited_function(worker: Worker, method: str) -> str:
    with suppress(Failure, SyntaxError):
        return called_by(worker.request(ReadSource(Task(method)))) or method
    return method


def called_by(source: str) -> str | None:
    """The library's function, or the operator, that a method does no more than call."""
    match ast.parse(source).body[:1]:
        case [ast.FunctionDef(body=[*before, ast.Return(value=ast.expr() as value)])]:
            if any(not isinstance(line, ast.Expr | ast.Import | ast.If) for line in before):
                return None
        case _:
            return None
    match value:
        case ast.BinOp(left=ast.Name(), right=ast.Name()):
            return ast.unparse(value)
        case ast.Call(func=function) | ast.UnaryOp(operand=ast.Call(func=function)):
            path = ast.unparse(function).removeprefix("self.").split(".")
            return ".".join(path) if path[1:] and all(map(str.isidentifier, path)) else None
    return None


def has_cosine(worker: Worker) -> bool:
    """Otherwise its cosines are the scores of its search."""
    return not worker.description or COSINE.runs_in(worker.description)
