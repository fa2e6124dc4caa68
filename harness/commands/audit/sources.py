"""What an audit shows of an adapter's source: the function that it calls, and its safe recipe."""

import ast
from contextlib import suppress

from harness.run.workers import Worker
from harness.wire.errors import Failure
from harness.wire.messages import ReadSource, WriteRecipe
from harness.wire.tasks import MethodTask
from harness.workloads.cosine import WORKLOAD as COSINE

ALL_PAIRS = "# cosine(x) gives the cosine of every pair of the rows of x."
SEARCH = "# cosine_topk(queries, cosine_index(rows), k) gives the k nearest rows and their cosines."
ATTACHED = "# These methods use their adapter's state, so they run only as a part of it."


def audited_function(worker: Worker, method: str) -> str:
    with suppress(Failure, SyntaxError):
        return called_by(worker.request(ReadSource(MethodTask(method)))) or method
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


def safe_recipe(worker: Worker) -> str | None:
    """As a script. None if the adapter has no cosine, or says that it is not safe."""
    if worker.description and not worker.description.any_scale:
        return None
    use, methods = (
        (ALL_PAIRS, ["cosine"]) if has_cosine(worker) else (SEARCH, ["cosine_index", "cosine_topk"])
    )
    with suppress(Failure):
        return f"{use}\n{worker.request(WriteRecipe(methods))}"
    with suppress(Failure):
        if code := "\n".join(
            filter(None, (worker.request(ReadSource(MethodTask(m))) for m in methods))
        ):
            return f"{ATTACHED}\n{code}"
    return None
