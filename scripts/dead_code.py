"""Lists the Python, template macros and CSS classes that nothing uses, and fails if there are any.

Use by a test does not count. The argument is the checkout to look at; by default, this one.
"""

import ast
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from jinja2 import Environment, nodes
from vulture import Vulture
from vulture.core import Item

# These hand what they decorate to whatever calls it.
REGISTERING = ["@router.*", "@RULES.add", "@define_try", "@*.checks", "@pytest.fixture", "@pytest.hookimpl"]
# We set these on a library's objects, and the library reads them.
SETTINGS = [
    "capture_signals",
    "row_factory",
    "should_exit",
    "text_factory",
    "tool_choice",
    "EntityDeclHandler",
    "StartElementHandler",
]
# Filters that take an attribute's name as text.
BY_NAME = ("map", "selectattr", "rejectattr", "sort", "groupby", "sum", "join", "unique")


def unused_python(root: Path, templates: list[nodes.Template]) -> Iterator[str]:
    vulture = Vulture(ignore_names=SETTINGS, ignore_decorators=REGISTERING)
    vulture.scavenge([root / "inspector"])
    if vulture.exit_code:
        yield "vulture could not read every file"
    vulture.used_names.update(name for template in templates for name in _attributes_read(template))
    for item in vulture.get_unused_code():
        path = item.filename.relative_to(root)
        if not (_is_offered(path, item) or _overrides_a_library(root, path, item)):
            yield f"{path}:{item.first_lineno}: {item.message}"


def _attributes_read(template: nodes.Template) -> Iterator[str]:
    yield from (node.attr for node in template.find_all(nodes.Getattr))
    for node in template.find_all(nodes.Filter):
        if node.name in BY_NAME:
            given = (*node.args, *(keyword.value for keyword in node.kwargs))
            yield from (str(value.value) for value in given if isinstance(value, nodes.Const))


def _is_offered(path: Path, item: Item) -> bool:
    """The library's public names are there for its users, and hooks for pytest."""
    part = path.with_suffix("").parts[1]
    if part == "__init__":
        return item.name in ("__getattr__", "__dir__")
    if part == "api":
        return item.typ != "unreachable_code" and not item.name.startswith("_")
    return part.startswith("pytest_plugin") and item.name.startswith("pytest_")


def _overrides_a_library(root: Path, path: Path, item: Item) -> bool:
    """A library calls such a method, and also decides its parameters."""
    for owner in ast.parse((root / path).read_bytes()).body:
        if not (isinstance(owner, ast.ClassDef) and owner.bases):
            continue
        for member in owner.body:
            if name := _declaring(member, item):
                module = import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__"))
                bases = getattr(module, owner.name).__mro__
                return any(
                    name in vars(base) for base in bases if not base.__module__.startswith("inspector")
                )
    return False


def _declaring(member: ast.stmt, item: Item) -> str:
    """The member's name, if the item is that member or one of its parameters."""
    if not member.lineno <= item.last_lineno <= (member.end_lineno or 0):
        return ""
    if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
        parameters = (node.arg for node in ast.walk(member.args) if isinstance(node, ast.arg))
        return member.name if item.name in (member.name, *parameters) else ""
    return item.name


def unused_macros(templates: list[nodes.Template]) -> Iterator[str]:
    used = {node.name for template in templates for node in template.find_all(nodes.Name)}
    used |= {node.attr for template in templates for node in template.find_all(nodes.Getattr)}
    for template in templates:
        for macro in template.find_all(nodes.Macro):
            if macro.name not in used:
                yield f"templates: unused macro '{macro.name}'"


def unused_styles(root: Path) -> Iterator[str]:
    """A class may come from a view or a script, so any mention of its name counts."""
    sources = (
        *root.glob("templates/**/*.html"),
        *root.glob("static/**/*.js"),
        *root.glob("inspector/**/*.py"),
    )
    text = "\n".join(path.read_text("utf-8") for path in sources)
    words = set(re.findall(r"[\w-]+", text))
    # A template may put a name together, as in class="field-{{ widget }}".
    starts = tuple(re.findall(r'class="[^"]*?([\w-]+-)\{\{', text))
    starts += ("cm-",)  # So does the editor, for each kind of token.
    for path in sorted(root.glob("static/*.css")):
        selectors = re.findall(r"([^{}]*)\{", re.sub(r"(?s)/\*.*?\*/", "", path.read_text("utf-8")))
        for name in sorted(set(re.findall(r"\.([a-z][\w-]*)", " ".join(selectors))) - words):
            if not name.startswith(starts):
                yield f"{path.relative_to(root)}: unused class '{name}'"


def main(root: Path) -> int:
    sys.path.insert(0, str(root))
    templates = [Environment().parse(path.read_text("utf-8")) for path in root.glob("templates/**/*.html")]
    found = [*unused_python(root, templates), *unused_macros(templates), *unused_styles(root)]
    print("\n".join(found) or "No dead code.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent.parent).resolve()))
