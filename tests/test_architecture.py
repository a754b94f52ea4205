import ast
from pathlib import Path

import quadrat

# From the top. A package may import itself and the layers after it, but not the others in its layer.
LAYERS = [
    "__main__",
    "cli",
    "app",
    "__init__ sklearn",
    "api",
    "biomass species cover",
    "task",
    "reports",
    "learn",
    "run",
    "vision",
    "io",
    "messages",
    "errors",
    "version",
]
DEPTHS = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}


def test_imports_point_down():
    root, upward = Path(quadrat.__file__).parent, []
    for path in root.rglob("*.py"):
        own = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("quadrat.")
            if is_ours and (other := node.module.split(".")[1]) != own and DEPTHS[other] <= DEPTHS[own]:
                upward.append((path.name, node.module))
    assert not upward
