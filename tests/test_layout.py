"""Imports go from tasks to grammars to semiring, and reach only the engine's public names."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["semiring", "grammars", "tasks", "tests"]
PUBLIC_MODULES = {"drawing", "limits", "loglinear", "progress", "runs", "storage", "testing", "torch", "training"}


def engine_names(tree):
    """Each dotted name that a module imports, or reads from `semiring`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "semiring":
            yield f"semiring.{node.attr}"


def names_used_in(layer):
    files = sorted((ROOT / layer).rglob("*.py"))
    assert files
    return [
        (str(path.relative_to(ROOT)), name) for path in files for name in engine_names(ast.parse(path.read_bytes()))
    ]


def is_public(name):
    module, *rest = name.split(".")
    if rest and rest[0] in PUBLIC_MODULES:
        module += "." + rest.pop(0)
    return not rest or (len(rest) == 1 and rest[0] in importlib.import_module(module).__all__)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_go_one_way(layer):
    above = LAYERS[LAYERS.index(layer) + 1 :]
    assert [(path, name) for path, name in names_used_in(layer) if name.split(".")[0] in above] == []


@pytest.mark.parametrize("layer", ["grammars", "tasks"])
def test_only_public_names_of_the_engine_are_used(layer):
    used = [(path, name) for path, name in names_used_in(layer) if name.split(".")[0] == "semiring"]
    assert used
    assert [(path, name) for path, name in used if not is_public(name)] == []


def test_top_level_folders():
    folders = {path.name for path in ROOT.iterdir() if path.is_dir() and not path.name.startswith((".", "_"))}
    assert folders - {"dist"} == {*LAYERS, "docs"}


def test_no_module_is_a_grab_bag():
    assert [path for layer in LAYERS for path in (ROOT / layer).rglob("util*.py")] == []


def test_slow_libraries_are_not_imported_at_start_up():
    modules = ["grammars", *(f"tasks.cli.{name}" for name in ("dmv", "tag", "align", "decode", "parse"))]
    modules += [f"tasks.{name}" for name in ("dmv", "tagging", "alignment", "decoding", "parsing")]
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    slow = {"torch", "dask", "distributed", "matplotlib", "networkx", "rich", "sklearn", "hypothesis", "graphviz"}
    assert loaded & (slow | {"scipy.sparse", "scipy.optimize", "scipy.special"}) == set()


def test_the_readme_gives_the_test_command_that_ci_runs():
    (line,) = [line for line in (ROOT / ".ci" / "run").read_text().splitlines() if "bin/pytest" in line]
    assert line.removesuffix(" || exit") in (ROOT / "README.md").read_text("utf-8")
