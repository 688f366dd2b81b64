"""Imports point one way: between layers, in the order that docs/architecture.md gives, and between files."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = {"agentltl_guard": ROOT / "agentltl_guard", "agentltl_guard.adapters": ROOT / "adapters"}
FILES = {
    ".".join([package, *path.relative_to(folder).with_suffix("").parts]).removesuffix(".__init__"): path
    for package, folder in FOLDERS.items()
    for path in folder.rglob("*.py")
}


def imported_by(module):
    """Wherever the import stands: at the top, in a function, or under TYPE_CHECKING."""
    path = FILES[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    found = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{source}.{alias.name}" for alias in node.names)
            found.update(name if name in FILES else source for name in names)
    return found & FILES.keys() - {module}


def top_name(module):
    return [*module.split("."), "__init__"][1]


def test_no_module_imports_from_a_later_layer():
    rows = re.findall(r"^\| (\d+) \| (.*?) \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.MULTILINE)
    layer = {name: int(number) for number, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert layer.keys() == set(map(top_name, FILES))
    upwards = [
        f"{module} imports {other}"
        for module in FILES
        for other in imported_by(module)
        if layer[top_name(other)] > layer[top_name(module)]
    ]
    assert upwards == []


def test_no_files_import_each_other_in_a_circle():
    order = TopologicalSorter({module: imported_by(module) for module in FILES}).static_order()
    assert set(order) == FILES.keys()


def test_a_first_decision_loads_no_heavy_library():
    code = (
        "import sys; from agentltl_guard import Guard, Rule, Never; Guard([Rule('r', Never('a'))]).session().begin('b')"
    )
    loaded = subprocess.run([sys.executable, "-c", f"{code}; print(*sys.modules)"], capture_output=True, text=True)
    assert "agentltl_guard" in loaded.stdout.split()
    assert not {"pydantic", "lark", "yaml", "rich", "structlog", "opentelemetry"} & set(loaded.stdout.split())
