"""Imports run one way."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A package may import those before it. `teaching` draws on all but the API and the CLI.
LAYERS = ["errors", "files", "terminal", "options", "kernels", "text", "data", "prediction"]
LAYERS += ["fused", "modules", "training", "teaching", "api", "cli", "__main__"]
FILES = sorted(path for name in ("rnn_torch", "manual") for path in (ROOT / name).rglob("*.py"))


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def imports(path):
    """Every dotted name that the file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]


@pytest.mark.parametrize("path", [p for p in FILES if p.name != "__init__.py"], ids=name_of)
def test_each_file_imports_only_what_lies_below_it(path):
    package, layer = name_of(path).split(".")[:2]
    found = [name.split(".") for name in imports(path)]
    outside = {parts[0] for parts in found}
    if package == "manual":
        assert outside <= {"manual", "numpy", "typing", "collections"}
        return
    ours = {parts[1] for parts in found if parts[0] == "rnn_torch" and parts[1:]} - {"__version__"}
    assert ours <= set(LAYERS[: LAYERS.index(layer) + 1])
    if LAYERS.index(layer) < LAYERS.index("fused") and "triton" not in path.name:
        assert "torch" not in outside
    if layer in ("fused", "modules"):
        assert ours <= {"kernels", "fused", "modules"}


def test_there_is_no_cycle():
    names = {name_of(path): path for path in FILES}
    graph = {name: names.keys() & set(imports(path)) for name, path in names.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(names)
