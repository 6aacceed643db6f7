"""capsnb uses other libraries through their public names alone."""

import ast
from pathlib import Path

import capsnb

NAMED_TUPLES = {"_replace"}  # public, despite its name


def test_no_private_attribute_of_another_object_is_used():
    reached = []
    for path in Path(capsnb.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)} | NAMED_TUPLES
        own |= {
            node.attr for node in attributes if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
        }
        private = [node for node in attributes if node.attr.startswith("_") and not node.attr.startswith("__")]
        reached += [f"{path.name}:{node.lineno} {node.attr}" for node in private if node.attr not in own]
    assert not reached
