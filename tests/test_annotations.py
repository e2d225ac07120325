"""Since Python 3.14 annotations are evaluated late, when a field named like its type has taken the type's place."""

import ast
from pathlib import Path

HARNESS = Path(__file__).parents[1] / "harness"


def hidden_types(definition):
    fields = [statement for statement in definition.body if isinstance(statement, ast.AnnAssign)]
    methods = [statement for statement in definition.body if isinstance(statement, ast.FunctionDef)]
    used = {node.id for field in fields for node in ast.walk(field.annotation) if isinstance(node, ast.Name)}
    return used & {*(field.target.id for field in fields), *(method.name for method in methods)}


def test_no_member_hides_a_type_of_its_class():
    classes = {
        f"{path.name} {node.name}": hidden_types(node)
        for path in HARNESS.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ClassDef)
    }
    assert classes
    assert {name: hidden for name, hidden in classes.items() if hidden} == {}
