"""Native RMS norm, caches and attention over them equal the reference kernels, call after call."""

import numpy as np
import pytest

import pte
from tests.accel import quantized
from tests.accel.norms import rms_norm
from tests.accel.tracing import TAILS, THREADS, Net, assert_close, assert_native, native_models, needs_engine, programs

pytestmark = needs_engine


class Decoder:
    """One layer's attention. It takes a position, queries, keys, values and perhaps a mask, and shows its caches."""

    def __init__(self, net, length, masking, is_fused, size=None):
        self.net, self.length, self.masking = net, length, masking
        self.batch, self.key_heads, self.size = net.pick(1, 1, 2), net.pick(1, 2, 3), size or net.pick(*TAILS, 130)
        self.heads = self.key_heads * net.pick(1, 3, 2, 7)
        start = net.integer("aten::_local_scalar_dense", net.input([1], "int64", (0, 1)))
        query, *new = (net.input(shape) for shape in self.shapes(net.varying(length)))
        mask = net.input([net.varying(length), length]) if masking == "mask" else None
        caches = [net.state(net.elements(new[0].shape)) for _ in "kv"]
        options = (mask, 0.0, masking == "causal", net.pick(None, 0.3))
        if is_fused:
            result = net.call("llama::sdpa_with_kv_cache.out", query, *new, *caches, start, 1, *options)
        else:
            for rows, cache in zip(new, caches):
                net.call("llama::update_cache.out", rows, cache, start)
            result = net.call("llama::custom_sdpa.out", query, *caches, start, *options)
        self.program = net.program(result, *(net.call("neg", cache) for cache in caches))

    def shapes(self, count):
        return [[self.batch, count, heads, self.size] for heads in (self.heads, self.key_heads, self.key_heads)]

    def inputs(self, start, count):
        arrays = [np.int64([start]), *map(self.net.elements, self.shapes(count))]
        if self.masking == "mask":
            bias, is_hidden = self.net.elements([count, self.length]), self.net.elements([count, self.length], "bool")
            is_hidden[:, self.net.number(0, self.length - 1)] = False
            arrays.append(np.where(is_hidden, np.float32(-np.inf), bias))
        return arrays

    def check(self, spans, threads):
        models, reference = native_models(self.program, threads), pte.load(self.program, backend="reference")
        for start, count in spans:
            inputs = self.inputs(start, count)
            expected = reference(*inputs)
            for label, model in models.items():
                for got, wanted, tolerance in zip(model(*inputs), expected, (1e-5, 0, 0), strict=True):
                    assert_close(got, wanted, tolerance, f"{label}, {count} positions from {start}")
        for model in models.values():
            assert_native(model)


@programs(20)
def test_rms_norm_is_one_step(net):
    net.maybe_specials(np.nan, 0.0, 1e4)
    input = net.operand([*net.shape(0, 2), net.pick(*TAILS[1:], 576, 4099)])
    result = net.call("mul", *[rms_norm(net, input), net.weight(input.shape[-1])][:: net.pick(1, -1)])
    steps = net.check(result, tolerance=2e-6)
    assert any({"aten::mean.out", "aten::rsqrt.out", "aten::mul.out"} <= set(step.operators) for step in steps)


def test_rms_norm_that_threads_share():
    net = Net()
    net.check(rms_norm(net, net.input([net.varying(130), 577])), tolerance=2e-6)


@programs(12)
def test_update_cache_writes_only_its_rows(net):
    dtype, length = net.pick("float32", "int8", "float16", "int64"), net.pick(2, 9, 20)
    batch, count, heads, size = net.pick(1, 2), net.number(1, length), net.pick(1, 3), net.pick(*TAILS)
    cache = net.state(net.elements([batch, length, heads, size], dtype))
    start = net.integer("aten::_local_scalar_dense", net.input([1], "int64", (0, length - count + 1)))
    net.call("llama::update_cache.out", net.operand([batch, net.size(count), heads, size], dtype), cache, start)
    net.check(net.call("clone", cache, None))


@pytest.mark.parametrize("masking", ["causal", "mask", "none"])
@pytest.mark.parametrize("is_fused", [False, True])
@programs(5)
def test_prefill_then_decoding(net, masking, is_fused):
    length = net.pick(*TAILS[4:])
    first = net.number(1, length - 3)
    second = net.number(1, length - first - 2)
    spans = [(0, first), (first, 1), (first + 1, second), (first + second + 1, 1), (length - 1, 1), (0, length), (0, 1)]
    Decoder(net, length, masking, is_fused).check(spans, [net.pick(*THREADS)])


@pytest.mark.parametrize("masking", ["causal", "mask"])
@programs(1)
def test_attention_that_threads_share(net, masking):
    Decoder(net, 150, masking, net.flag(), size=64).check([(0, 101), (101, 1), (102, 47), (149, 1)], THREADS)


@pytest.mark.parametrize("masking", ["causal", "mask"])
@pytest.mark.parametrize("is_fused", [False, True])
def test_a_position_past_the_cache_is_an_error_that_leaves_it_untouched(masking, is_fused):
    decoder = Decoder(Net(), 8, masking, is_fused, size=5)
    for model in native_models(decoder.program, [1]).values():
        inputs = decoder.inputs(2, 3)
        before = model(*inputs)
        for start, count in [(8, 1), (6, 3), (1, 8), (-1, 2), (2**40, 1), (2**63 - 1, 2), (-(2**63), 1)]:
            with pytest.raises(pte.InvalidArgument, match=f"{count} positions from {start} do not fit .* length 8"):
                model(*decoder.inputs(start, count))
        for got, wanted in zip(model(*inputs), before, strict=True):
            assert_close(got, wanted, 0)


@programs(8)
def test_a_ring_cache_takes_rows_at_any_places(net):
    dtype, length = net.pick("float32", "int8", "float16"), net.pick(2, 9)
    batch, count, heads, size = net.pick(1, 2), net.size(1, 3, 11), net.pick(1, 3), net.pick(*TAILS)
    cache = net.state(net.elements([batch, length, heads, size], dtype))
    rows, places = net.operand([batch, count, heads, size], dtype), net.operand([batch, count], "int64", (0, length))
    net.call("llama::update_cache_with_indices.out", rows, cache, 0, places)
    net.check(net.call("clone", cache, None))


@pytest.mark.parametrize("place", [-1, 4])
def test_a_place_outside_a_ring_cache_is_an_error_that_leaves_it_untouched(place):
    net, rows = Net(), np.ones((1, 2, 1, 3), np.float32)
    cache = net.state(np.zeros((1, 4, 1, 3), np.float32))
    net.call(
        "llama::update_cache_with_indices.out", net.input(rows.shape), cache, 0, net.input([1, 2], "int64", (0, 4))
    )
    for model in native_models(net.program(net.call("clone", cache, None)), [1]).values():
        assert_native(model)
        with pytest.raises(pte.InvalidArgument, match=f"index {place} is out of range"):
            model(rows, np.int64([[0, place]]))
        assert model(rows, np.int64([[3, 1]]))[0][0, :, 0, 0].tolist() == [0, 1, 0, 1]


@programs(8)
def test_attention_over_an_int8_cache(net):
    """New rows are quantized and stored as the exporter's cache does it, with their scales and zero points."""
    batch, count, length = net.pick(1, 2), net.size(1, 2, 7), net.pick(7, 19, 40)
    key_heads, size, is_heads_first = net.pick(1, 2), net.pick(*TAILS), net.number(0, 2) == 0
    start = net.integer("aten::_local_scalar_dense", net.input([1], "int64", (0, length - count + 1)))

    def quantized_rows(heads):
        floats = net.operand([batch, count, heads, size])
        ranges = quantized.call(net, "choose_qparams_per_token_asymmetric", floats, quantized.INT8, outs=2)
        elements = quantized.call(net, "quantize_per_token", floats, *ranges, -128, 127, quantized.INT8)
        return elements, quantized.cast(net, ranges[1], "int8"), quantized.cast(net, ranges[0], "float32")

    def cached(rows):
        shape, dtype = [batch, length, *rows.shape[2:]], rows.example.dtype
        cache = net.state(net.elements(shape, dtype) / 100 if dtype == "float32" else net.elements(shape, dtype))
        net.call("llama::update_cache.out", rows, cache, start)
        return cache

    operands = [quantized_rows(key_heads * net.pick(1, 3)), *(map(cached, quantized_rows(key_heads)) for _ in "kv")]
    q, k, v = (
        [net.call("permute_copy", part, [0, 2, 1, 3]) if is_heads_first else part for part in parts]
        for parts in operands
    )
    mask = net.pick(None, None, net.input([count, length]))
    options = (start, mask, 0.0, mask is None and net.flag(), net.pick(None, 0.3))
    arguments = (q[0], k[0], v[0], *options, *q[1:], *k[1:], *v[1:], is_heads_first)
    net.check(net.call("llama::custom_quantized_sdpa.out", *arguments), k[0], v[2], tolerance=2e-5)


@programs(6)
def test_attention_ignores_what_the_cache_holds_past_the_last_query(net):
    count, start, size = net.pick(1, 2, 7, 13), net.number(0, 20), net.pick(*TAILS)
    caches = net.elements([2, 1, 40, 2, size])
    caches[:, :, start + count :] = np.nan
    query = net.operand([1, count, net.pick(2, 6), size])
    result = net.call("llama::custom_sdpa.out", query, *map(net.state, caches), start, None, 0.0, net.flag(), None)
    assert np.isfinite(result.example).all()
    net.check(result, tolerance=1e-5)


@programs(15)
def test_a_few_queries_that_share_their_keys(net):
    count, group = net.pick((1, 3), (1, 4), (1, 5), (2, 2), (3, 1), (5, 1))
    size, start = net.pick(64, 128, 80), net.number(0, 60)
    caches = net.elements([2, 1, 70, 2, size])
    query = net.operand([1, count, 2 * group, size])
    result = net.call("llama::custom_sdpa.out", query, *map(net.state, caches), start, None, 0.0, net.flag(), None)
    net.check(result, tolerance=1e-5)
