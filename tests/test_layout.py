"""Rules of the layout that import-linter can't hold."""

import ast
import re

import pytest

from support.needs import PROJECT

PACKAGE = PROJECT / "daemon/taxastream"
SQL = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|CREATE|PRAGMA|COMMIT|ROLLBACK)\b")


def files_with(wanted):
    sources = {path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}
    return {name for name, text in sources.items() if any(map(wanted, ast.walk(ast.parse(text))))}


@pytest.mark.parametrize(("pattern", "owner"), [(SQL, "store/"), (re.compile("COMMIT"), "store/database.py")])
def test_sql_has_one_owner(pattern, owner):
    found = files_with(lambda node: isinstance(node, ast.Constant) and pattern.search(str(node.value)))
    assert {name[: len(owner)] for name in found} == {owner}


def test_one_file_touches_the_private_parts_of_faust():
    def is_private_of_another(node):
        private = isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.startswith("__")
        return private and node.attr != "_replace" and ast.unparse(node.value) not in ("self", "other", "broker")

    assert {name for name in files_with(is_private_of_another) if name.startswith("kafka/")} == {
        "kafka/faust_adapter.py"
    }
