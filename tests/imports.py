"""Which of boxcap's modules a module imports, read from its source."""

import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent
# These run the stages and report mistakes. They cannot change an output.
PLUMBING = ("src/boxcap/pipeline/", "src/boxcap/errors.py")


def imported_by(file):
    for node in ast.walk(ast.parse((ROOT / file).read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("boxcap."):
            yield f"src/{node.module.replace('.', '/')}.py"


def closure(*files):
    found, todo = set(), list(files)
    while todo:
        file = todo.pop()
        if file not in found and not file.startswith(PLUMBING):
            found.add(file)
            todo += imported_by(file)
    return found
