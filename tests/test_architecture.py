"""Imports run one way."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A folder or a file may import those before it.
LAYERS = """
    shadowing errors files terminal options cells scores prediction
    kernels ops modules text data model_file models pages tasks loading
    training distillation runs teaching api estimator cli __main__
""".split()  # noqa: SIM905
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


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_each_file_imports_only_what_lies_below_it(path):
    name, found = name_of(path), set(imports(path))
    if name.startswith("manual."):
        assert {each.split(".")[0] for each in found} <= {
            "manual",
            "numpy",
            "types",
            "typing",
            "collections",
        }
    elif name != "rnn_torch.__init__":  # which names everything, and imports it on first use
        ours = set(map(layer_of, found)) - {None}
        assert ours <= set(LAYERS[: LAYERS.index(layer_of(name)) + 1])


def test_training_touches_no_file_and_no_environment():
    for path in (ROOT / "rnn_torch/training").glob("*.py"):
        assert not {"os", "pathlib", "rnn_torch.files", "rnn_torch.terminal"} & set(imports(path))


def test_a_cell_knows_no_kernel_and_only_the_dispatcher_names_a_route():
    assert not any(name.startswith("rnn_torch") for name in imports(ROOT / "rnn_torch/cells.py"))
    routes = {f"rnn_torch.ops.{name}" for name in ("cpu", "gpu", "builtin")}
    for path in (ROOT / "rnn_torch/modules").glob("*.py"):
        assert not routes & set(imports(path)) and "kernels.cpu" not in path.read_text("utf-8")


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
