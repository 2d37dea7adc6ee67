"""Imports run one way: down the table in the contributors' page."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import gpdenoise

PACKAGE = Path(gpdenoise.__file__).parent
PAGE = Path(__file__).parents[1] / "docs" / "contributing.md"


def depths():
    cells = re.findall(r"^\| (`.*?) \|", PAGE.read_text("utf-8"), re.MULTILINE)
    return {
        name: depth
        for depth, cell in enumerate(cells)
        for name in re.findall(r"`(\w+)(?:/|\.py)`", cell)
    }


def imported(path):
    """The top-level names in the package that a module imports, inside functions too."""
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = ""
            if isinstance(node, ast.ImportFrom):
                prefix = resolve_name("." * node.level + (node.module or ""), package) + "."
            for alias in node.names:
                root, *rest = (prefix + alias.name).split(".")
                assert root != "training", f"{path} imports what is not installed"
                if root == "gpdenoise":
                    yield rest[0] if rest else "api"  # the package itself stands for its API


def test_imports_run_down_the_table():
    depth = depths()
    paths = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})
    owners = {path: Path(path.relative_to(PACKAGE).parts[0]).stem for path in paths}
    assert set(depth) == set(owners.values()), "the table must name each package and module"
    wrong = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path, owner in owners.items()
        for name in imported(path)
        if name != owner and depth.get(name, depth["api"]) <= depth[owner]
    ]
    assert not wrong
