"""Reads a flatbuffer schema (.fbs): as much of that language as ExecuTorch's file formats use."""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Field:
    """`type` is as written, less any namespace. `default` is "" if none is given."""

    name: str
    type: str
    default: str
    attributes: str


@dataclass
class Schema:
    """A union has the name and the table of each member. An enum has its type, and its members' names by number."""

    root: str = ""
    identifier: str = ""
    tables: dict[str, list[Field]] = field(default_factory=dict)
    unions: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    enums: dict[str, tuple[str, dict[int, str]]] = field(default_factory=dict)


def read_schema(path):
    text = _text_of(path)
    schema = Schema(_last(r"root_type\s+(\w+)", text), _last(r'file_identifier\s+"(\w+)"', text))
    for keyword, name, stored, body in re.findall(r"\b(table|union|enum)\s+(\w+)\s*(?::\s*(\w+))?[^{]*{([^}]*)}", text):
        items = [item for item in re.sub(r"\s", "", body).split(";" if keyword == "table" else ",") if item]
        if keyword == "table":
            schema.tables[name] = [_field(name, item) for item in items]
        elif keyword == "union":
            schema.unions[name] = [(item.split(":")[0], item.split(":")[-1]) for item in items]
        else:
            schema.enums[name] = (stored, _numbered(items))
    return schema


def _text_of(path):
    text = re.sub(r"//[^\n]*|/\*.*?\*/", "", path.read_text("utf-8"), flags=re.DOTALL)
    return re.sub(r'include\s+"(.*?)"', lambda found: _text_of(path.parent / found[1]), text)


def _last(pattern, text):
    return ["", *re.findall(pattern, text)][-1]


def _field(table, text):
    found = re.fullmatch(r"(\w+):([^=(]+)(?:=([^(]+))?(?:\((.*)\))?", text)
    if not found:
        raise ValueError(f"cannot read the field {text!r} of {table}")
    name, type, default, attributes = found.groups("")
    return Field(name, re.sub(r"\w+\.", "", type), default, attributes)


def _numbered(items):
    members, number = {}, -1
    for item in items:
        name, _, given = item.partition("=")
        number = int(given, 0) if given else number + 1
        members[number] = name
    return members
