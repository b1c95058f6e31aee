"""Tests and benchmarks share `tests.support`, and otherwise do not import each other."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def imported_names(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("tests", {"benchmarks"}), ("benchmarks", {"tests"}), ("tests/support", {"tests", "benchmarks"})],
)
def test_only_the_support_package_is_shared(folder, forbidden):
    files = list((ROOT / folder).rglob("*.py"))
    crossings = [
        f"{file.relative_to(ROOT)} imports {name}"
        for file in files
        for name in imported_names(file)
        if name.partition(".")[0] in forbidden and not f"{name}.".startswith("tests.support.")
    ]
    assert files and crossings == []
