"""Damage that knows a file's structure, so that much of it gets past the reader and into the kernels."""

import math
import struct
from collections import defaultdict
from contextlib import suppress
from functools import cache

from pte.format.flatbuffer import STRING, Scalar, Table
from pte.kernels.table import operators
from tests.fuzz.anatomy import Field, item_of
from tests.fuzz.mil_mutation import is_archive, mutated_archive
from tests.fuzz.surgery import NoRoom, add_table, add_vector, replace_segment, set_fields

_REALS = (0.0, -0.0, 1.0, -1.0, 0.5, 3.0, 1e-45, 1e-20, 1e4, 1e9, 1e19, 3e38, -3e38, math.inf, -math.inf, math.nan)
_LARGE = (17, 255, 256, 1000, 2**12, 2**16, 2**20, 2**24, 2**28, 2**31 - 1, 2**31, 2**32, 2**40, 2**62, 2**63 - 1)
_WORDS = ("", "forward", "none", "tanh", "floor", "XnnpackBackend", "MPSBackend", "$", "[1,{}]", "{0}", "\x1b\0é")
# What decides shapes, and so addresses.
_SIZES = ("Tensor.sizes", "Tensor.dims", "Int.value", "View.sizes", "Reshape.sizes")
_SIZES += ("VulkanTensor.dims", "VulkanInts.items", "Range.least", "Range.most", "Ints.values")
_ARGUMENTS = ("Int.value", "Double.value", "Bool.value", "VulkanInt.value", "IntArgument.value", "FloatArgument.value")
_INDICES = ("KernelCall.args", "DelegateCall.args", "TensorList.items", "IntList.items", "Method.outputs")
_INDICES += ("VulkanCall.args", "VulkanValues.items", "VulkanGraph.outputs")


def mutated(anatomy, rng):
    """The file with one change or a few."""
    archives = [(row, anatomy.data[start : start + size]) for row, start, size in anatomy.segments]
    archives = [(row, payload) for row, payload in archives if is_archive(payload)]
    while True:
        mutator = _Mutator(anatomy, rng)
        changes = rng.choices(list(_CHANGES), list(_CHANGES.values()), k=rng.choice((1, 1, 1, 2, 2, 4)))
        if archives and rng.random() < 0.8:
            row, payload = rng.choice(archives)
            replace_segment(mutator.data, row, mutated_archive(payload, rng))
            changes = []
        for change in changes:
            with suppress(NoRoom):
                change(mutator)
        if mutator.data != anatomy.data:
            return bytes(mutator.data)


class _Mutator:
    def __init__(self, anatomy, rng):
        self.anatomy, self.rng, self.data = anatomy, rng, bytearray(anatomy.data)

    def number(self):
        self._change(self.anatomy.numbers)

    def plumbing(self):
        self._change(self.anatomy.plumbing)

    def argument(self):
        """Zero, which most paddings and axes are, is not stored, so these are reached as fields."""
        if labels := [label for label in _ARGUMENTS if label in self.anatomy.fields]:
            self._field(*self._pick({label: self.anatomy.fields[label] for label in labels}))

    def field(self):
        self._field(*self._pick(self.anatomy.fields))

    def absence(self):
        _, field = self._pick(self.anatomy.fields)
        set_fields(self.data, field.row, {field.slot: None})

    def link(self):
        """An offset leads to another thing of its kind."""
        label, link = self._pick(self.anatomy.links)
        target = self.anatomy.target(self.rng.choice(self.anatomy.links[label]))
        self._write(link, _packed(target - link, "I"))

    def size_throughout(self):
        """One size becomes another wherever it stands, so that the tensors still fit together."""
        anatomy, rng = self.anatomy, self.rng
        sites = [site for label in _SIZES for site in anatomy.numbers.get(label, ())]
        if sites:
            chosen = rng.choice(sites)
            old = anatomy.read(chosen.at, chosen.code)
            new = rng.choice((0, 0, 1, 1, old - 1, old // 2, old + 1, 2 * old, rng.choice(_LARGE)))
            self._replace(sites, old, new)

    def number_throughout(self):
        label, site = self._pick(self.anatomy.numbers)
        old = self.anatomy.read(site.at, site.code)
        self._replace(self.anatomy.numbers[label], old, self._telling(old, site.code, label))

    def operand(self):
        """An index names what another does, which is more often of the right kind than a neighbour is."""
        if sites := [site for label in _INDICES for site in self.anatomy.numbers.get(label, ())]:
            site, other = self.rng.choices(sites, k=2)
            self._write(site.at, _packed(self.anatomy.read(other.at, other.code), site.code))

    def dynamism(self):
        """Exact sizes become bounds, under which more arguments agree with them."""
        fields = self.anatomy.fields.get("Tensor.dynamism", ())
        dynamism = self.rng.choice((1, 1, 1, 2))
        for field in self.rng.sample(fields, min(len(fields), self.rng.choice((1, 2, 12)))):
            set_fields(self.data, field.row, {field.slot: _packed(dynamism, "b")})

    def reshape(self):
        """A tensor gets another rank or order, with sizes and dim order that agree."""
        if fields := [field for field in self.anatomy.fields.get("Tensor.sizes", ()) if field.slot == 2]:
            field, rng = self.rng.choice(fields), self.rng
            sizes = self._rearranged(self._elements(field, "i"), lambda: rng.choice((0, 1, 1, 1, 2)))
            order = rng.sample(range(len(sizes)), len(sizes)) if rng.random() < 0.4 else range(len(sizes))
            changes = {2: self._vector(field, sizes, "i"), 3: self._vector(field, order, "B")}
            set_fields(self.data, field.row, changes)

    def operator(self):
        """Mostly for one that takes as many arguments."""
        if rows := self.anatomy.rows.get("Operator"):
            row = self.rng.choice(rows)
            fields = [Field(row, slot, STRING) for slot in (0, 1)]
            old = operators().get(".".join(bytes(self._elements(field, "B")).decode() for field in fields))
            alike = old and self.rng.random() < 0.85
            name = self.rng.choice(_names_by_arity()[len(old.arguments)] if alike else sorted(operators()))
            parts = (self._vector(fields[0], part.encode(), "B") for part in name.partition(".")[::2])
            set_fields(self.data, row, dict(enumerate(parts)))

    def noise(self):
        rng = self.rng
        self._write(rng.randrange(len(self.data) - 8), rng.choice((rng.randbytes(rng.randint(1, 8)), b"\xff" * 4)))

    def _pick(self, collection):
        """Half the time each label is as likely as any other, so that rare fields have their turn."""
        labels = [label for label, sites in collection.items() if sites]
        weights = [len(collection[label]) for label in labels] if self.rng.random() < 0.5 else None
        (label,) = self.rng.choices(labels, weights)
        return label, self.rng.choice(collection[label])

    def _change(self, collection):
        label, site = self._pick(collection)
        self._write(site.at, _packed(self._telling(self.anatomy.read(site.at, site.code), site.code, label), site.code))

    def _replace(self, sites, old, new):
        for site in sites:
            if self.anatomy.read(site.at, site.code) == old:
                self._write(site.at, _packed(new, site.code))
        for site in self.anatomy.numbers.get("Method.arena_sizes", ()):
            self._write(site.at, _packed(self.anatomy.read(site.at, "q") * 8 + 2**18, "q"))

    def _field(self, label, field):
        kind, rng = field.kind, self.rng
        if isinstance(kind, Scalar):
            old = self.anatomy.read(field.at, kind.code) if field.at else 0
            content = _packed(self._telling(old, kind.code, label), kind.code)
        elif isinstance(kind, Table):
            numbers = [k if isinstance(k, Scalar) else None for k in kind.kinds]
            values = [k and _packed(rng.choice((0, 1, self._telling(0, k.code, ""))), k.code) for k in numbers]
            content = add_table(self.data, field.row.end, values)
        elif kind is STRING:
            content = self._vector(field, rng.choice(_WORDS).encode(), "B")
        elif isinstance(item := item_of(kind), Scalar):
            elements = self._rearranged(self._elements(field, item.code), lambda: self._telling(0, item.code, label))
            content = self._vector(field, elements, item.code)
        else:
            content = self._vector(field, (), "I")
        set_fields(self.data, field.row, {field.slot: content})

    def _elements(self, field, code):
        at = field.at and self.anatomy.target(field.at)
        return list(struct.unpack_from(f"<4x{at and self.anatomy.read(at, 'I')}{code}", self.anatomy.data, at))

    def _vector(self, field, elements, code):
        return add_vector(self.data, field.row.end, b"".join(_packed(e, code) for e in elements), len(elements))

    def _rearranged(self, elements, another):
        rng = self.rng
        at = rng.randint(0, len(elements))
        before, after = elements[:at], elements[at:]
        shuffled, many = rng.sample(elements, len(elements)), [another()] * rng.choice((2, 5, 9, 17, 70))
        return rng.choice((before, before + after[1:], [*before, another(), *after], shuffled, before + many + after))

    def _telling(self, old, code, label):
        """A neighbour, what another field of the kind holds, or a limit."""
        rng = self.rng
        peer = rng.choice(self.anatomy.numbers.get(label) or [None])
        other = self.anatomy.read(peer.at, peer.code) if peer and peer.code == code else old
        if code == "?":
            return not old
        if code in "fd":
            return rng.choice((-old, other, *_REALS))
        top = 2 ** (8 * struct.calcsize(code) - 1)
        near = (old + 1, old - 1, old + 2, old + 4, old * 2, old // 2, -old, other, other, other, 0, 1, 2, -1)
        far = (top, top - 1, rng.choice(_LARGE), rng.choice(_LARGE), rng.choice(_LARGE), -rng.choice(_LARGE))
        return rng.choice((*near, *far, rng.randrange(12), rng.randrange(12), rng.randrange(100)))

    def _write(self, at, content):
        self.data[at : at + len(content)] = content


_CHANGES = {
    _Mutator.number: 20,
    _Mutator.argument: 16,
    _Mutator.field: 16,
    _Mutator.size_throughout: 12,
    _Mutator.operator: 8,
    _Mutator.operand: 8,
    _Mutator.dynamism: 6,
    _Mutator.reshape: 6,
    _Mutator.number_throughout: 5,
    _Mutator.plumbing: 5,
    _Mutator.absence: 3,
    _Mutator.link: 3,
    _Mutator.noise: 3,
}


def _packed(number, code):
    if code in "fd":
        return struct.pack(f"<{code}", number)
    size = struct.calcsize(code)
    return (int(number) % 256**size).to_bytes(size, "little")


@cache
def _names_by_arity():
    names = defaultdict(list)
    for name, operator in sorted(operators().items()):
        names[len(operator.arguments)].append(name)
    return names
