"""Damage to a Core ML payload's protobuf, whose fields cannot be changed in place as a flatbuffer's can."""

import math
from collections import defaultdict

from pte.format.loaders import as_loader
from pte.format.records import Extent
from pte.graph.payloads.coreml.archive import read_package
from pte.graph.payloads.coreml.lifting import ROWS, STRUCTURAL
from pte.graph.payloads.coreml.messages import model_class
from tests.mil_writer import archive

_REALS = (0.0, -1.0, 0.5, 3.0, 1e-45, 1e9, 3e38, math.inf, -math.inf, math.nan)
_WHOLE = (0, 1, 2, 3, -1, -2, 5, 17, 256, 2**16, 2**31 - 1, -(2**31))


def is_archive(payload):
    return payload.endswith(b'"sedon"{')


def mutated_archive(payload, rng):
    package = read_package(Extent(as_loader(bytes(payload)), 0, len(payload)), None)
    model = model_class().FromString(bytes(package.model.read()))
    sites = defaultdict(list)
    _collect(model, sites)
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        # Half the time each field is as likely as any other, so that rare ones have their turn.
        (field,) = rng.choices(list(sites), list(map(len, sites.values())) if rng.random() < 0.5 else None)
        _change(rng.choice(sites[field]), field, rng.choice(sites[field]), rng)
    names = {"inputNames": package.inputs, "outputNames": package.outputs}
    return archive(model.SerializeToString(), bytes(package.weights.read()) if package.weights else b"", names)


def _collect(message, sites):
    """The messages that have each field. What only names an operation for a debugger is left out."""
    if message.DESCRIPTOR.name == "Attribute" and message.name == "name":
        return
    for field, value in message.ListFields():
        sites[field].append(message)
        if field.message_type:
            for inner in value if hasattr(value, "add") else [value]:
                _collect(inner, sites)


def _change(message, field, peer, rng):
    old, other = getattr(message, field.name), getattr(peer, field.name)
    if not hasattr(old, "extend"):
        if not field.message_type:
            setattr(message, field.name, _telling(field, old, other, rng))
        elif rng.random() < 0.2:
            message.ClearField(field.name)
        elif peer is not message:
            old.CopyFrom(type(other).FromString(other.SerializeToString()))
    elif not old or rng.random() < 0.1:
        old.extend(other[:1])
    elif field.message_type or rng.random() < 0.1:
        del old[rng.randrange(len(old))]
    else:
        at = rng.randrange(len(old))
        old[at] = _telling(field, old[at], rng.choice(other or old), rng)


def _telling(field, old, other, rng):
    """A neighbour, what another field of the kind holds, or a limit."""
    if isinstance(old, bool):
        return not old
    if isinstance(old, float):
        return rng.choice((-old, other, *_REALS))
    if isinstance(old, bytes):
        return rng.choice((other, old[1:], rng.randbytes(len(old)), b"\xff" * len(old)))
    if isinstance(old, str):
        return rng.choice((*ROWS, *STRUCTURAL)) if field.name == "kind" else other
    number = rng.choice((old + 1, old - 1, old * 2, old // 2, other, other, rng.choice(_WHOLE), rng.choice(_WHOLE)))
    return abs(number) if field.type == field.TYPE_UINT64 else max(min(number, 2**31 - 1), -(2**31))
