"""What import-linter cannot hold."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import agentcron.core

CORE = Path(agentcron.core.__file__).parent
MODULES = {
    ".".join(["agentcron.core", *path.relative_to(CORE).with_suffix("").parts]): path
    for path in CORE.rglob("*.py")
    if path.name != "__init__.py"
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from [node.module, *(f"{node.module}.{name.name}" for name in node.names)]


def test_no_two_modules_share_a_name():
    names = Counter(path.stem for path in MODULES.values())
    assert [name for name, count in names.items() if count > 1] == []


def test_no_modules_import_each_other_even_inside_a_package():
    graph = {name: MODULES.keys() & set(imports_of(path)) for name, path in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_every_module_says_what_it_is_for():
    silent = [n for n, p in MODULES.items() if not ast.get_docstring(ast.parse(p.read_text()))]
    assert silent == []
