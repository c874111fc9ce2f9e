"""The files in a Core ML payload. They come first, and it ends with an index in JSON whose bytes are reversed."""

import json
from typing import Any

from pte.core.errors import InvalidProgram, NotSupported
from pte.core.record import record
from pte.format.payload import part_of
from pte.format.records import Extent
from pte.graph.payloads.site import CallSite

# With several methods, the payload only says where in the program's named data their shared archive is.
_REFERENCE = b"CMJR"
_MODEL_FOLDER = ("model.mlpackage", "Data", "com.apple.CoreML")
# An index lists about ten files.
_MAX_INDEX_BYTES = 1 << 16


@record(frozen=True)
class Package:
    """The model's protobuf, its weights, and the function to run with its arguments' names in the call's order."""

    model: Extent
    weights: Extent | None
    function: str
    inputs: list[str]
    outputs: list[str]


def read_package(payload: Extent, site: CallSite) -> Package:
    try:
        return _package(payload, site)
    except InvalidProgram:
        raise
    # JSON of the wrong form.
    except (json.JSONDecodeError, UnicodeError, LookupError, TypeError, AttributeError, RecursionError):
        raise InvalidProgram("the index of its files, or its metadata, is damaged") from None


def _package(payload: Extent, site: CallSite) -> Package:
    function = None
    if payload.size > len(_REFERENCE) and part_of(payload, 0, len(_REFERENCE), "").read() == _REFERENCE:
        reference = json.loads(bytes(payload.read()[len(_REFERENCE) :]))
        payload, function = site.named(reference["key"]), str(reference["functionName"])
    size = min(payload.size, _MAX_INDEX_BYTES)
    index = bytes(part_of(payload, payload.size - size, size, "the index").read())[::-1]
    nodes = json.JSONDecoder().raw_decode(index.decode("latin-1"))[0]["nodes"]
    if "model.mlmodelc" in nodes[-1]["children"]:
        raise NotSupported(
            "the Core ML payload is a compiled 'model.mlmodelc', which only Apple's runtime reads; "
            "export it again with model_type=MODEL_TYPE.MODEL"
        )
    metadata, model = _file(payload, nodes, "metadata.json"), _file(payload, nodes, *_MODEL_FOLDER, "model.mlmodel")
    if metadata is None or model is None:
        raise InvalidProgram("it lacks its model or its metadata")
    names = json.loads(bytes(metadata.read()))
    names = names if function is None else names["methods"][function]
    inputs, outputs = (list(map(str, names[side])) for side in ("inputNames", "outputNames"))
    weights = _file(payload, nodes, *_MODEL_FOLDER, "weights", "weight.bin")
    return Package(model, weights, function or "main", inputs, outputs)


def _file(payload: Extent, nodes: list[Any], *path: str) -> Extent | None:
    node = nodes[-1]
    for name in path:
        if name not in node["children"]:
            return None
        node = nodes[node["children"][name]]
    offset, size = node["dataRegion"]["offset"], node["dataRegion"]["size"]
    if not (type(offset) is type(size) is int and min(offset, size) >= 0):
        raise InvalidProgram(f"the place of {path[-1]} is damaged")
    return part_of(payload, offset, size, path[-1])
