"""Saying in words what each of a run's workloads computes. The words come from docstrings.

A *workload* is a computation that is timed, such as matmul. *Plain functions* are those that the
user passed to `harness.compare`, with no workload file.
"""

import ast
from collections.abc import Iterator
from importlib.resources import files

from harness.analysis.serving import is_of_models
from harness.analysis.wording import Statement
from harness.model.results import Results

_MODULE = ""  # the key of a module's own docstring, among those of its functions


def describe_workloads(results: Results) -> Iterator[Statement]:
    """Yield a statement for each workload of the run, with the workload's name as its topic.

    A workload is built in, or defined in a file of the user's, or made of plain functions.
    """
    # The inputs with no shape are code, and not data. They are needed because a user's workload
    # file may have the same name as a built-in one.
    user_files = {file.name for file in results.inputs if file.shape is None}
    built_in_files = {file.name: file for file in files("harness.workloads").iterdir()}
    for workload in dict.fromkeys(cell.workload for cell in results.cells):
        file_name = f"{workload}.py"
        if is_of_models(results):
            description = (
                "One call of your model on a batch, in evaluation mode, with no gradients."
            )
        elif file_name in built_in_files and file_name not in user_files:
            # The file is read, not imported, so that writing a report needs no NumPy.
            source = built_in_files[file_name].read_text("utf-8")
            description = _docstring_summaries(source)[_MODULE]
        elif results.sources.get(file_name):
            description = _describe_user_file(file_name, results.sources[file_name])
        else:
            description = _describe_plain_functions(workload, results)
        yield Statement(workload, description)


def _describe_user_file(file_name: str, source: str) -> str:
    """Describe a workload file by its docstring, and its shape by that of its `inputs` function."""
    summaries = _docstring_summaries(source)
    computation = summaries.get(_MODULE, f"Defined in {file_name}.")
    shape = summaries.get("inputs", "The shape is what its inputs() is given.")
    return f"{computation} {shape}"


def _describe_plain_functions(workload: str, results: Results) -> str:
    """Describe a workload by the docstrings of the contenders' functions, one on each line."""
    lines = ["Your own functions. The shape is that of their input."]
    for contender in results.contenders:
        source = contender.code.get(workload, "")
        for function_name, summary in _docstring_summaries(source).items():
            line = f"{function_name}: {summary}"
            if line not in lines:
                lines.append(line)
    return "\n".join(lines)


def _docstring_summaries(source: str) -> dict[str, str]:
    """Return the first paragraph of the module's docstring and of each top-level function's.

    The keys are `_MODULE` and the functions' names. Anything without a docstring is left out.
    """
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError):  # a lambda's source is only part of a line
        return {}
    docstrings = {_MODULE: ast.get_docstring(module)}
    for node in module.body:
        if isinstance(node, ast.FunctionDef):
            docstrings[node.name] = ast.get_docstring(node)
    return {name: _first_paragraph(text) for name, text in docstrings.items() if text}


def _first_paragraph(docstring: str) -> str:
    """Return the docstring's first paragraph on one line, with a full stop if it lacks one."""
    paragraph = docstring.partition("\n\n")[0]
    line = " ".join(paragraph.split())
    return line if line.endswith((".", "?", "!")) else f"{line}."
