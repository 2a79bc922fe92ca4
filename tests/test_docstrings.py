"""Every module, class and public function says what it is for."""

import ast

from tests.support import ROOT

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def undocumented(node):
    """Yield the classes, and the public functions and methods, that have no docstring."""
    for child in ast.iter_child_nodes(node):
        is_public = isinstance(child, FUNCTIONS) and not child.name.startswith("_")
        if is_public and any(
            "setter" in ast.dump(d) or "overload" in ast.dump(d) for d in child.decorator_list
        ):
            continue
        if (is_public or isinstance(child, ast.ClassDef)) and not ast.get_docstring(child):
            yield child
        if not isinstance(child, FUNCTIONS):
            yield from undocumented(child)


def test_the_check_finds_a_bare_method():
    tree = ast.parse('class _A:\n "A."\n def run(self): ...\n def _own(self): ...')
    assert [each.name for each in undocumented(tree)] == ["run"]


def test_every_module_class_and_public_function_has_a_docstring():
    lacking = []
    for path in sorted((ROOT / "negotiator").rglob("*.py")):
        tree, name = ast.parse(path.read_text()), path.relative_to(ROOT)
        lacking += [] if ast.get_docstring(tree) else [str(name)]
        lacking += [f"{name}:{each.lineno} {each.name}" for each in undocumented(tree)]
    assert not lacking, "\n".join(lacking)
