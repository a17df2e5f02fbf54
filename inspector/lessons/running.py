"""Runs a lesson's file as `python FILE` would, and notes each line at which it hands back to the SDK."""

import ast
import logging
import os
import sys
import time
import traceback
from itertools import count
from pathlib import Path
from types import ModuleType

_NOTE = "__note_line__"
# An endless loop must not fill the disk.
_MOST_NOTES = 50_000


def notes_file(code: Path) -> Path:
    """Each of its lines has a time, a process id and a line number. The wire stays as the code made it."""
    return code.with_name(f".{code.stem}.lines")


def run(name: str, *arguments: str) -> int:
    """`name` is a file in the current folder. Gives the exit code."""
    sys.argv = [name, *arguments]
    # Plain tracebacks, as where only `mcp` is installed.
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    notes, numbers = notes_file(Path(name).absolute()), count()

    def note(line: int, value: object) -> object:
        caller = sys._getframe(1).f_back
        is_helper = caller and caller.f_code.co_filename == name and not isinstance(value, BaseException)
        if not is_helper and next(numbers) < _MOST_NOTES:
            with notes.open("a") as file:
                file.write(f"{time.time()} {os.getpid()} {line}\n")
        return value

    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update({"__file__": name, _NOTE: note})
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


class _Noting(ast.NodeTransformer):
    def visit_Return(self, node: ast.Return) -> ast.Return:
        node.value = node.value and _noted(node.lineno, node.value)
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.Raise:
        node.exc = node.exc and _noted(node.lineno, node.exc)
        return node


def _noted(line: int, value: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(_NOTE, ast.Load()), [ast.Constant(line), value], []), value)
