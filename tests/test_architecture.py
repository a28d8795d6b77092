"""Imports run one way."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A package may import those before it. `teaching` draws on all but the API and the CLI.
LAYERS = [
    "shadowing",
    "errors",
    "files",
    "terminal",
    "options",
    "kernels",
    "text",
    "data",
    "model_file",
]
LAYERS += ["models", "pages", "tasks", "loading"]
LAYERS += [
    "modules.words",
    "modules.pooling",
    "modules.cells",
    "fused",
    "modules",
    "training",
    "teaching",
    "api",
    "estimator",
    "cli",
    "__main__",
]
FILES = sorted(path for name in ("rnn_torch", "manual") for path in (ROOT / name).rglob("*.py"))


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def layer_of(name):
    return next((layer for layer in LAYERS if f"{name}.".startswith(f"rnn_torch.{layer}.")), None)


def imports(path):
    """Every dotted name that the file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]


@pytest.mark.parametrize("path", [p for p in FILES if p.name != "__init__.py"], ids=name_of)
def test_each_file_imports_only_what_lies_below_it(path):
    package, layer = name_of(path).split(".")[0], layer_of(name_of(path))
    found = [name.split(".") for name in imports(path)]
    outside = {parts[0] for parts in found}
    if package == "manual":
        assert outside <= {"manual", "numpy", "typing", "collections"}
        return
    ours = {layer_of(".".join(parts)) for parts in found if parts[0] == "rnn_torch"} - {None}
    ours -= {"modules"} if "modules.cells" in ours else set()  # `from modules import cells`
    assert ours <= set(LAYERS[: LAYERS.index(layer) + 1])
    late = "gpu" in path.parts or path.name == "network.py"  # the second only for its nn.Module
    if LAYERS.index(layer) < LAYERS.index("modules.words") and not late:
        assert "torch" not in outside
    if layer.startswith(("fused", "modules")):
        assert all(other.startswith(("kernels", "fused", "modules")) for other in ours)


@pytest.mark.parametrize("path", [p for p in FILES if p.name != "internals.py"], ids=name_of)
def test_private_names_of_other_libraries_stand_in_the_internals_files(path):
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    ours = {"_replace", "_asdict", "_fields"}  # a named tuple's are public
    ours |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    ours |= {
        node.attr
        for node in nodes
        if isinstance(getattr(node, "ctx", 0), ast.Store) and hasattr(node, "attr")
    }
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    used |= {part for name in imports(path) for part in name.split(".")}
    assert {name for name in used - ours if name[0] == "_" and name[-1] != "_"} == set()


def test_there_is_no_cycle():
    names = {name_of(path): path for path in FILES}
    graph = {name: names.keys() & set(imports(path)) for name, path in names.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(names)
