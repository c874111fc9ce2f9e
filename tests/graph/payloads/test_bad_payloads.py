"""A payload that is damaged, or for another backend, is refused with an error that says so."""

import random

import pytest

import pte
from pte.format.loaders import BufferDataLoader
from pte.format.program import ProgramFile
from pte.graph.calls import resolve
from tests.graph.payloads.checking import PAYLOADS, normal
from tests.payload_writer import NONE, Mps, Xnnpack, per_tensor


def load(program, backend="auto"):
    pte.Program.load(program).load_method("forward", backend=backend)


def layer(columns=4, input=0, outputs=3, kind=2, **weight):
    p = Xnnpack()
    p.input((2, columns))
    p.node(kind, input, p.constant(normal(3, 4), **weight), NONE, p.output((2, outputs)))
    return p


@pytest.mark.parametrize("backend", ["reference", "auto"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"columns": 5}, r"node 0 \(FullyConnected\): .* sizes \[2, 5\], \[3, 4\]"),
        ({"input": 9}, "value 9 does not exist"),
        ({"input": 2}, "value 2 is read before any node writes it"),
        ({"outputs": 4}, r"argument 1 has sizes \[2, 4\], but the payload gives it \[2, 3\]"),
        ({"kind": 200}, "unknown kind of node 200"),
        ({"sizes": (30, 4)}, "constant 1 needs 480 bytes, but only 48 are stored"),
        ({"datatype": 99}, "unknown datatype 99"),
        ({"datatype": 3}, "quantization of value 1 does not fit"),
        ({"datatype": 3, "quantization": per_tensor(0, 0)}, "has the scale 0.0"),
        ({"datatype": 3, "quantization": per_tensor(1, 300)}, "int8 cannot have the zero point 300"),
    ],
)
def test_a_fault_is_named(fault, message, backend):
    with pytest.raises(pte.InvalidProgram, match=f"forward: XNNPACK payload: .*{message}"):
        load(layer(**fault).program(), backend)


def test_a_payload_that_is_cut_short_is_refused():
    product = Mps()
    product.node(9, product.input((2,)), product.constant(normal(2)), product.output((2,)))
    for p in (layer(), product):
        whole = p.payload()
        load(p.program(whole))
        for size in range(0, len(whole), 5):
            with pytest.raises(pte.InvalidProgram):
                load(p.program(whole[:size]))


@pytest.mark.parametrize(
    "name", ["classifier-int8", "linear-int4-group", "pools-xnnpack", "shapes-mps", "convolutions-mps"]
)
def test_a_changed_byte_gives_no_exception_but_ours(name):
    sound = (PAYLOADS / f"{name}.pte").read_bytes()
    payloads = [delegate.payload for delegate in ProgramFile(BufferDataLoader(sound)).method("forward").delegates]
    rng = random.Random(0)
    refused = 0
    for _ in range(60):
        payload, damaged = rng.choice(payloads), bytearray(sound)
        damaged[payload.offset + rng.randrange(0, payload.size, 4)] = rng.choice([0, 1, 2, 3, 255])
        try:
            load(damaged, "reference")
        except (pte.InvalidProgram, pte.InvalidExternalData, pte.NotSupported):
            refused += 1
    assert refused


def test_lifting_reads_no_weights():
    class Recording(BufferDataLoader):
        def load(self, offset, size):
            reads.append(range(offset, offset + size))
            return super().load(offset, size)

    reads = []
    file = ProgramFile(Recording((PAYLOADS / "linear-int4-group.pte").read_bytes()))
    nodes = [node for call in resolve(file.method("forward"), {}, file.named_data)[1] for node in call.subgraph.nodes]
    extents = [e for node in nodes for value in node.reads() if value.constant for e in value.constant.extents()]
    assert len(extents) == 3  # Elements, scales and bias.
    assert not any(extent.offset in read for extent in extents for read in reads)


@pytest.mark.parametrize("backend", ["MLXBackend", "QnnBackend", "EthosUBackend", "OpenvinoBackend", "CudaBackend"])
def test_another_backend_is_named_with_the_way_to_export_again(backend):
    p = layer()
    p.backend = backend
    with pytest.raises(pte.NotFound, match=f"'{backend}'.*portable.*XnnpackPartitioner"):
        load(p.program())
