import ast
from pathlib import Path

import traitveil

LAYERS = [
    {"cli", "service"},
    {"api"},
    {"report"},
    {"studies"},
    {"evaluation"},
    {"defences", "cloaking", "release"},
    {"attacks"},
    {"data"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}


def test_imports_point_down():
    root, upward = Path(traitveil.__file__).parent, set()
    for path in root.rglob("*.py"):
        name = path.relative_to(root)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("traitveil."):
                package = node.module.split(".")[1]
                if DEPTH.get(package, len(LAYERS)) < DEPTH.get(name.parts[0], 0):
                    upward.add((name.as_posix(), package))
    assert upward == set()
