"""Runs a lesson's file as `python FILE` would, and notes where it returns to the SDK or has a mistake."""

import ast
import logging
import os
import sys
import time
import traceback
from collections.abc import Callable
from difflib import get_close_matches
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

RETURNED_NONE = "The function ends here with None. Is a `return` missing?"
_NOTES = "__notes__"
# An endless loop must not fill the disk.
_MOST_NOTES = 50_000


def notes_file(code: Path) -> Path:
    """Returns the path of a lesson's notes. Each has a time, a process id, a line number and a remark."""
    return code.with_name(f".{code.stem}.mrtr-notes")


def run(name: str, *arguments: str) -> int:
    """Runs the file `name` in the current folder, and returns its exit code."""
    sys.argv = [name, *arguments]
    # Plain tracebacks, as where only `mcp` is installed.
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update({"__file__": name, _NOTES: _Notes(name)})
    try:
        tree = _Noting().visit(ast.parse(Path(name).read_bytes(), name))
        exec(compile(ast.fix_missing_locations(tree), name, "exec"), vars(module))
    except SystemExit as stop:
        if not isinstance(stop.code, int | None):
            print(stop.code, file=sys.stderr)
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename != name:
            trace = trace.tb_next
        traceback.print_exception(type(error), error, trace)
        return 1
    return 0


class _Notes:
    """Writes the notes. The lesson's code passes values through these methods, which change none."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._file = notes_file(Path(name).absolute())
        self._numbers = count()

    def handed_back(self, line: int, value: object) -> object:
        """Notes a `return` or `raise` that leaves the lesson's code."""
        caller = sys._getframe(1).f_back
        if not (caller and caller.f_code.co_filename == self._name) or isinstance(value, BaseException):
            self._write(line, RETURNED_NONE if value is None else "")
        return value

    def dropped(self, line: int, value: object) -> None:
        """Notes an `InputRequiredResult` that is made and never returned."""
        if type(value).__name__ == "InputRequiredResult":
            self._write(line, "This makes an InputRequiredResult and drops it. Is a `return` missing?")

    def called(self, keywords: tuple[tuple[int, str], ...], function: Any) -> object:
        """Notes a keyword that a Pydantic model, such as one of the SDK's types, would silently ignore."""
        is_model = isinstance(function, type) and hasattr(function, "model_fields")
        if is_model and function.model_config.get("extra") != "allow":
            fields = function.model_fields
            known = [*fields, *(field.alias for field in fields.values() if field.alias)]
            for line, keyword in keywords:
                if keyword not in known:
                    advice = [f" Did you mean `{close}`?" for close in get_close_matches(keyword, known, 1)]
                    self._write(line, f"{function.__name__} has no field `{keyword}`.{''.join(advice)}")
        return function

    def _write(self, line: int, remark: str) -> None:
        if next(self._numbers) < _MOST_NOTES:
            with self._file.open("a", encoding="utf-8") as file:
                file.write(f"{time.time()} {os.getpid()} {line} {remark}\n")


class _Noting(ast.NodeTransformer):
    """Puts the calls of `_Notes` into a lesson's code."""

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        self.generic_visit(node)
        _note_end(node.body)
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_Return(self, node: ast.Return) -> ast.AST | list[ast.stmt]:
        if not node.value:
            return _return_none(node)
        node.value = _through(_Notes.handed_back, node.lineno, self.visit(node.value))
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        node.exc = node.exc and _through(_Notes.handed_back, node.lineno, self.visit(node.exc))
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.value, ast.Call | ast.Await):
            node.value = _through(_Notes.dropped, node.lineno, node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if keywords := tuple((keyword.lineno, keyword.arg) for keyword in node.keywords if keyword.arg):
            node.func = _through(_Notes.called, keywords, node.func)
        return node


def _note_end(body: list[ast.stmt]) -> None:
    """Notes the last statement that runs before a function ends without a `return`."""
    last = body[-1]
    if isinstance(last, ast.If | ast.With | ast.AsyncWith):
        _note_end(last.body)
    if isinstance(last, ast.If) and last.orelse:
        _note_end(last.orelse)
    body += _return_none(last)


def _return_none(place: ast.stmt) -> list[ast.stmt]:
    """Returns a note and a bare `return`. They are two statements, as an async generator returns no value."""
    note = ast.Expr(_through(_Notes.handed_back, place.lineno, ast.copy_location(ast.Constant(None), place)))
    return [ast.copy_location(note, place), ast.copy_location(ast.Return(), place)]


def _through(method: Callable[..., object], known: Any, value: ast.expr) -> ast.expr:
    """Wraps an expression in a call of a `_Notes` method, which gets `known` as its first argument."""
    function = ast.Attribute(ast.Name(_NOTES, ast.Load()), method.__name__, ast.Load())
    return ast.copy_location(ast.Call(function, [ast.Constant(known), value], []), value)
