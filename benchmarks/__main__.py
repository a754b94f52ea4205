"""The one way in to the benchmarks: python benchmarks NAME [ARGUMENT...]. With no name, it lists them."""

import ast
import runpy
import sys
from pathlib import Path


def benchmarks() -> dict[str, str]:
    """Each script that can be run, with the first line of its docstring."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        source = path.read_text(encoding="utf-8")
        if '__name__ == "__main__"' in source and not path.stem.startswith("plain_"):
            found[path.stem] = (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
    return found


if __name__ == "__main__":
    known = benchmarks()
    if len(sys.argv) < 2 or sys.argv[1] not in known:
        lines = [f"  {name:<20}{about}" for name, about in known.items()]
        raise SystemExit("\n".join(["python benchmarks NAME [ARGUMENT...]", *lines]))
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
