"""Imports point one way, in the order that docs/architecture.md gives."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = {"agentltl_guard": ROOT / "agentltl_guard", "agentltl_guard.adapters": ROOT / "adapters"}
MODULES = {
    ".".join([package, *path.relative_to(folder).with_suffix("").parts]): path
    for package, folder in FOLDERS.items()
    for path in folder.rglob("*.py")
}


def test_no_module_imports_from_a_later_layer():
    rows = re.findall(r"^\| (\d+) \| (.*?) \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.MULTILINE)
    layer = {name: int(number) for number, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert layer.keys() == {module.split(".")[1] for module in MODULES}
    for module, path in MODULES.items():
        own = module.split(".")[1]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and not node.level and node.module.startswith("agentltl_guard"):
                for other in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    allowed = layer.get(other, 99) < layer[own] or other == own or {own, other} == {"runtime", "stores"}
                    assert allowed, f"{module} imports {other}"


def test_every_file_goes_into_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    assert set(settings["packages"]) == {module.rpartition(".")[0] for module in MODULES}
    packages, globs = {path.parent for path in MODULES.values()}, ["*.py", *settings["package-data"]["*"]]
    shipped = {path for package in packages for glob in globs for path in package.glob(glob)}
    assert shipped == {path for folder in FOLDERS.values() for path in folder.rglob("*.*") if path.suffix != ".pyc"}


def test_a_first_decision_loads_no_heavy_library():
    code = (
        "import sys; from agentltl_guard import Guard, Rule, Never; Guard([Rule('r', Never('a'))]).session().begin('b')"
    )
    loaded = subprocess.run([sys.executable, "-c", f"{code}; print(*sys.modules)"], capture_output=True, text=True)
    assert "agentltl_guard" in loaded.stdout.split()
    assert not {"pydantic", "lark", "ruamel.yaml", "rich", "structlog", "opentelemetry"} & set(loaded.stdout.split())
