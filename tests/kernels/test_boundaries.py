"""Only an operator's schema knows the order of its arguments, and only the table how its name is spelled."""

import ast
import importlib
import re
from pathlib import Path

import pytest

from pte.accel.cpu import lowering
from pte.graph.handlers import Handlers
from pte.kernels.signatures import keyword_names, positional_names
from pte.kernels.table import find_operator
from tests.kernels.samples import OPERATORS

ROOT = Path(__file__).parents[2]
FOLDERS = ("accel", "tools", "pte/graph", "pte/compiler", "pte/runtime")
SOURCES = [path for folder in FOLDERS for path in sorted((ROOT / folder).rglob("*.py"))]
TEXT_METHODS = {"startswith", "endswith", "removeprefix", "removesuffix", "partition", "rpartition", "split", "find"}


def faults(source):
    def is_operator_name(node):
        return bool(re.search(r"(node|operator|layer|reader|call)\.(name|canonical)$", ast.unparse(node)))

    def is_part_of_a_name(node):
        return isinstance(node, ast.Constant) and isinstance(node.value, str) and "::" in node.value

    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Subscript) and re.search(r"(^rest|(?<!^self)\.args)$", ast.unparse(node.value)):
            if re.search(r"^-?\d|:", ast.unparse(node.slice)):
                yield ast.unparse(node)
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
            container = node.comparators[0]
            is_bare_name = isinstance(container, ast.Name) and container.id == "name"
            if is_operator_name(container) or (is_part_of_a_name(node.left) and is_bare_name):
                yield ast.unparse(node)
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in TEXT_METHODS:
            takes_a_name_apart = is_operator_name(node.func.value) or any(
                is_part_of_a_name(n) for a in node.args for n in ast.walk(a)
            )
            if takes_a_name_apart:
                yield ast.unparse(node)


def tables():
    for path in SOURCES:
        if "Handlers()" in path.read_text(encoding="utf-8"):
            parts = path.relative_to(ROOT).with_suffix("").parts
            module = importlib.import_module(".".join(parts if parts[0] == "pte" else ("pte", *parts)))
            yield from ((module, table) for table in vars(module).values() if isinstance(table, Handlers))


@pytest.mark.parametrize(
    "line",
    [
        "node.args[2]",
        "layer.args[1:3]",
        "rest[-1]",
        "'log' in builder.node.name",
        "'::quantize' in name",
        "node.operator.name.endswith('.int')",
        "name.startswith(('a::', 'b::'))",
    ],
)
def test_each_kind_of_fault_is_seen(line):
    assert list(faults(line))


def test_no_argument_is_taken_by_number_and_no_name_by_its_parts():
    found = {str(path.relative_to(ROOT)): list(faults(path.read_text(encoding="utf-8"))) for path in SOURCES}
    assert {path: lines for path, lines in found.items() if lines} == {}


def test_our_code_knows_an_operator_by_the_first_name_in_its_definition():
    """A pattern or a lowering that names another overload would never match."""
    names = {name for _, table in tables() for name in table.by_name}
    for path in SOURCES:
        if "payloads" not in path.parts:
            names |= set(re.findall(r'"(\w+::[\w.]+)"', path.read_text(encoding="utf-8")))
    by_the_files_name = {"executorch_prim::et_view.default"}
    assert [name for name in names - by_the_files_name if OPERATORS[name].canonical != name] == []


def test_each_parameter_of_a_handler_has_an_argument_or_a_default():
    handlers = [(function, OPERATORS[name]) for _, table in tables() for name, function in table.by_name.items()]
    handlers += [(f, o) for o in OPERATORS.values() for f in (o.shape, o.decomposition, o.cost) if f]
    for function, operator in handlers:
        needed = len(positional_names(function)) - 1 - len(function.__defaults__ or ())
        keywords = set(keyword_names(function)) - set(function.__kwdefaults__ or ())
        assert needed <= len(operator.arguments) and keywords <= set(operator.arguments), (function, operator.name)
        assert not any(isinstance(hint, str) for hint in function.__annotations__.values()), function


def test_each_cpu_lowering_is_listed_under_its_operators_family():
    for module, table in tables():
        package, _, name = module.__name__.rpartition(".")
        if package == lowering.__name__:
            families = {operator.family for operator in OPERATORS.values() if table.find(operator)}
            assert families == set(lowering.FAMILIES[name].split()), name


def test_a_file_cannot_name_an_internal_operator():
    internal = [name for name, operator in OPERATORS.items() if operator.internal]
    assert "pte::check" in internal and not any(map(find_operator, internal))
    assert all(OPERATORS[name].internal for name in OPERATORS if name.startswith("pte::"))
