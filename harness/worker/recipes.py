"""An adapter's methods as plain functions, with all that they need, for a reader to paste."""

import ast
import inspect
import sys
import textwrap
from typing import Any

from harness.wire import messages
from harness.wire.errors import Failure
from harness.worker.adapters import method
from harness.worker.state import State


class NeedsAdapter(Exception):
    """The code uses something that source cannot stand for, such as an open device."""


def recipe(state: State, request: messages.WriteRecipe) -> str:
    script = Script({cls.__module__.partition(".")[0] for cls in type(state.adapter).__mro__})
    try:
        for name in request.methods:
            script.define(name, method(state.adapter, name))
    except (NeedsAdapter, AttributeError, OSError, SyntaxError, TypeError) as error:
        raise Failure("unsupported", f"it cannot stand alone: {error}") from None
    return script.text()


class Script:
    def __init__(self, homes: set[str]) -> None:
        self.homes = homes - {"builtins"}
        """The packages whose code is copied. That of any other is imported."""
        self.values: dict[str, Any] = {}
        self.imports: list[str] = []
        self.constants: list[str] = []
        self.definitions: list[str] = []

    def text(self) -> str:
        top = ("\n".join(lines) for lines in (sorted(self.imports, reverse=True), self.constants))
        parts = ["\n\n".join(filter(None, top)), *self.definitions]
        return "\n\n\n".join(filter(None, parts)) + "\n"

    def is_free_for(self, name: str, value: Any) -> bool:
        known = self.values.get(name, value)
        return known is value or (type(known) is type(value) and bool(known == value))

    def define(self, name: str, value: Any) -> None:
        if not (_writable(value) and self.is_free_for(name, value)):
            raise NeedsAdapter(name)
        if name in self.values:
            return
        self.values[name] = value
        if inspect.ismodule(value):
            self.imports.append(_renamed(f"import {value.__name__}", value.__name__, name))
        elif _is_literal(value):
            self.constants.append(f"{name} = {value!r}")
        elif (home := value.__module__ or "").partition(".")[0] in self.homes:
            self.definitions.append(self._copied(name, value))
        elif getattr(sys.modules.get(home), own := value.__name__, None) is value:
            self.imports.append(_renamed(f"from {home} import {own}", own, name))
        else:
            raise NeedsAdapter(name)

    def _copied(self, name: str, value: Any) -> str:
        tree = ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]
        if not isinstance(tree, ast.FunctionDef | ast.ClassDef):
            raise NeedsAdapter(name)
        tree.name, outside = name, dict(vars(sys.modules[value.__module__]))
        if isinstance(tree, ast.FunctionDef):
            outside |= inspect.getclosurevars(inspect.unwrap(value)).nonlocals
            ast.fix_missing_locations(WithoutAnnotations().visit(tree))
            if inspect.ismethod(value):
                unbinding = WithoutSelf(self, tree, value.__self__)
                unbinding.visit(tree)
                outside |= unbinding.attributes
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        for each in sorted((used - _assigned(tree)) & outside.keys()):
            self.define(each, outside[each])
        return ast.unparse(tree)


class WithoutAnnotations(ast.NodeTransformer):
    """They name the adapter's types, which a reader does not have."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.Assign([node.target], node.value) if node.value else ast.Pass()


class WithoutSelf(ast.NodeTransformer):
    """Turns `self.torch.linalg` into `torch.linalg`, and notes what `torch` then is."""

    def __init__(self, script: Script, function: ast.FunctionDef, owner: object) -> None:
        self.script, self.owner, self.me = script, owner, function.args.args.pop(0).arg
        self.attributes: dict[str, Any] = {}
        for line in [*function.body]:  # `tf = self.tf` would become `tf = tf`
            name, _, value = ast.unparse(line).partition(" = ")
            if value == f"{self.me}.{name}" and inspect.ismodule(getattr(owner, name)):
                function.body.remove(line)
                self.attributes[name] = getattr(owner, name)
        self.locals = _assigned(function)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in (self.me, "super"):
            raise NeedsAdapter(node.id)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        first, *path = ast.unparse(node).split(".")
        if first != self.me or not all(part.isidentifier() for part in path):
            return self.generic_visit(node)
        value = self.owner
        while path and isinstance(node.ctx, ast.Load):
            value = getattr(value, name := path.pop(0))
            if _writable(value):
                while name in self.locals or not self.script.is_free_for(name, value):
                    name += "_"
                self.attributes[name] = value
                return ast.parse(".".join([name, *path]), mode="eval").body
        raise NeedsAdapter(ast.unparse(node))


def _assigned(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return stored | {node.arg for node in nodes if isinstance(node, ast.arg)}


def _writable(value: Any) -> bool:
    named = callable(value) and hasattr(value, "__name__")
    return inspect.ismodule(value) or named or _is_literal(value)


def _is_literal(value: Any) -> bool:
    try:
        return type(ast.literal_eval(repr(value))) is type(value)
    except (SyntaxError, ValueError):
        return False


def _renamed(line: str, own: str, name: str) -> str:
    return line if own == name else f"{line} as {name}"
