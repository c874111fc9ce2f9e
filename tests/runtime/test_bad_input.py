"""Each mistake raises the matching error, which says how to mend it, and leaves the method usable."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pte
from tests.builder import MethodBuilder, data_bytes
from tests.cases import PROGRAMS, read_case
from tests.runtime.programs import doubling, floats, load, loaded

CNN = (PROGRAMS / "cnn.pte").read_bytes()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (CNN[:20], "short"),
        (CNN[: len(CNN) // 2], "short"),
        (CNN[:-1], "short"),
        (b"PK\3\4" + bytes(100), "(?i)zip"),
        (b"version https://git-lfs.github.com/spec/v1\n" + bytes(100), "git lfs pull"),
        (data_bytes({"key": b"1"}), "ptd"),
    ],
    ids=["empty", "header", "half", "last-byte", "zip", "pointer", "weights"],
)
def test_a_file_that_is_not_a_whole_program_is_refused(data, message):
    for open_it in (pte.load, pte.Program.load):
        with pytest.raises(pte.InvalidProgram, match=message):
            open_it(data)


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(pte.AccessFailed, match=r"absent\.pte"):
        pte.load(tmp_path / "absent.pte")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([np.ones((3, 16, 16))], "forward: input 0 must be float32 [1, 3, 16, 16], got float64 [3, 16, 16]"),
        ([floats(1, 3, 16, 17)], "forward: input 0 must be float32 [1, 3, 16, 16], got float32 [1, 3, 16, 17]"),
        ([floats(1, 1, 16, 16)], "got float32 [1, 1, 16, 16]"),
        ([np.ones((1, 3, 16, 16))], "got float64 [1, 3, 16, 16]; convert it with .astype('float32')"),
        ([np.ones((1, 3, 16, 16), object)], "got object"),
        ([None], "must be a float32 [1, 3, 16, 16] array, got NoneType"),
        (["cat.png"], "got str"),
        ([[1.0]], "got list"),
        ([], "forward takes 1 input, got 0"),
        ([floats(1, 3, 16, 16)] * 2, "forward takes 1 input, got 2"),
    ],
)
def test_a_wrong_input_is_described(inputs, message, backend):
    model, case = loaded("cnn", backend)
    with pytest.raises(pte.InvalidArgument, match=re.escape(message)) as caught:
        model(*inputs)
    assert caught.value.code == 0x12
    case.run(model)


@pytest.mark.parametrize("name", ["backward", None, floats(2)], ids=["text", "none", "array"])
def test_an_unknown_method_is_refused_with_the_known_ones(name):
    model, case = loaded("add", "auto")
    for ask in (model.execute, model.explain, model.method_meta):
        with pytest.raises(pte.InvalidArgument, match="it has 'forward'"):
            ask(name)
    case.run(model)


def test_a_shape_past_its_bound_names_the_dimension_and_the_bound(backend):
    model, case = loaded("dynamic-sequence", backend)
    tokens = np.ones((1, 25), np.int64)
    with pytest.raises(pte.InvalidArgument, match=r"forward: input 0 .* dimension 1 is 25, past its bound of 24"):
        model(tokens, tokens)
    case.run(model)


def test_a_result_past_its_bound_names_the_dimension_and_the_bound(backend):
    b = MethodBuilder()
    x = b.input("float32", (4,), dynamic=True)
    b.output(b.call("aten::cat.out", [x, x], 0, out=b.tensor("float32", (6,), dynamic=True)))
    model = load(b, backend=backend)
    with pytest.raises(pte.InvalidArgument, match=r"forward: aten::cat.out: dimension 0 .*is 8, past its bound of 6"):
        model(floats(4))
    assert_array_equal(model(floats(3))[0], np.tile(floats(3), 2))


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("dynamic-sequence", [np.ones((1, 5), np.int64), np.ones((1, 7), np.int64)]),
        ("dynamic-batch", [floats(3, 7)]),
        ("dynamic-image", [floats(1, 2, 16, 16)]),
        ("dynamic-image", [floats(1, 3, 0, 0)]),
    ],
)
def test_sizes_within_their_bounds_that_do_not_fit_together_are_refused(name, inputs, backend):
    model, case = loaded(name, backend)
    with pytest.raises(pte.InvalidArgument, match=r"^forward: "):
        model(*inputs)
    case.run(model)


@pytest.mark.parametrize("token", [50, -1, 2**32, -(2**63)])
def test_a_token_out_of_range_never_wraps(token, backend):
    model, case = loaded("encoder", backend)
    tokens, mask = case.calls[0].inputs
    with pytest.raises(pte.InvalidArgument, match=f"forward: aten::embedding.out: .*{token}.* 50"):
        model(np.full_like(tokens, token), mask)
    case.run(model)


@pytest.mark.parametrize("name", ["kv-cache", "kv-cache-in-place"])
@pytest.mark.parametrize("position", [6, -7, 2**32])
def test_a_position_out_of_range_writes_nothing(name, position, backend):
    model, case = loaded(name, backend)
    with pytest.raises(pte.InvalidArgument, match=str(position)):
        model(floats(1, 1, 4), np.array([position], np.int64))
    assert not any(cache.any() for cache in model.state.values())
    case.run(model)


@pytest.mark.parametrize("scalars", [(5, 0.5, True), (4, 0.6, True), (4, 0.5, 1), (4.0, 0.5, True)])
def test_a_scalar_must_be_the_one_that_was_exported(scalars, backend):
    model, case = loaded("scalars", backend)
    with pytest.raises(pte.InvalidArgument, match="the value that it was exported with"):
        model(floats(3), *scalars)
    case.run(model)


def calling(operator, name):
    b = MethodBuilder(name)
    b.output(b.call(operator, b.input("float32", (1,)), out=b.tensor("float32", (1,))))
    return b


def test_the_missing_operators_of_all_methods_are_reported_at_load(backend):
    message = "no kernel for 'my::one.out', 'my::two.out'; supply each as a NumPy function with operators={"
    with pytest.raises(pte.OperatorMissing, match=re.escape(message)):
        load(doubling(), calling("my::one.out", "first"), calling("my::two.out", "second"), backend=backend)


def weighted(key, name):
    b = MethodBuilder(name)
    b.output(b.external(key, "float32", (2,)))
    return b


def test_the_missing_weights_of_all_methods_are_reported_at_load(backend):
    methods = doubling(), weighted("one", "first"), weighted("two", "second")
    with pytest.raises(pte.InvalidExternalData, match=r"'one', 'two' are external, .* data="):
        load(*methods, backend=backend)
    with pytest.raises(pte.InvalidExternalData, match=r"the weights 'two' are external, .* data="):
        load(*methods, backend=backend, data=data_bytes({"one": floats(2)}))


def test_one_of_two_data_files_is_not_enough(backend):
    case = read_case("external-weights-split")
    with pytest.raises(pte.InvalidExternalData, match=r"bias.* data="):
        pte.load(case.path, backend=backend, data=case.data[1])


@pytest.mark.parametrize(
    ("entry", "message"),
    [(floats(3), r"must be float32 \[2\]"), (np.ones(2), "has float64"), (b"1234", "need 8 bytes")],
)
def test_weights_that_do_not_fit_are_refused_at_load(entry, message, backend):
    with pytest.raises(pte.InvalidExternalData, match=message):
        load(doubling(), weighted("one", "first"), backend=backend, data=data_bytes({"one": entry}))


def lowered(name):
    b = MethodBuilder(name)
    b.output(b.delegate("QnnBackend", b"model", b.input("float32", (1,)), out=b.tensor("float32", (1,))))
    return b


def test_a_method_that_needs_an_absent_backend_blocks_no_other(backend):
    model = load(lowered("decode"), doubling(name="encode"), backend=backend)
    with pytest.raises(pte.NotFound, match=r"decode: .*'QnnBackend'"):
        model.execute("decode", floats(1))
    assert_array_equal(model.execute("encode", floats(2, 3))[0], 2 * floats(2, 3))
    assert model.state_dict() == {}


@pytest.mark.parametrize("name", ["forward", "decode"])
def test_a_program_of_which_nothing_can_run_is_refused_at_load(name):
    with pytest.raises(pte.NotFound, match="'QnnBackend'"):
        load(lowered(name))


@pytest.mark.parametrize("options", [{"backend": "gpu"}, {"threads": 0}, {"threads": True}, {"verification": "full"}])
def test_a_wrong_option_is_named_at_load(options):
    with pytest.raises(pte.InvalidArgument, match=f"{next(iter(options))} must"):
        load(doubling(name="encode"), **options)


def test_an_absent_engine_is_refused_only_if_it_is_asked_for(no_engine):
    assert pte.available_backends() == ["reference"]
    with pytest.raises(pte.NotSupported, match="the test took it away"):
        load(doubling(name="encode"), backend="native")


def test_another_methods_payload_is_read_when_it_is_used_or_the_whole_file_is_verified(backend):
    damaged = MethodBuilder("damaged")
    damaged.output(damaged.delegate("XnnpackBackend", bytes(100), out=damaged.tensor("float32", (1,))))
    model = load(doubling(), damaged, backend=backend)
    with pytest.raises(pte.InvalidProgram, match="damaged: XNNPACK payload"):
        model.execute("damaged")
    with pytest.raises(pte.InvalidProgram, match="damaged: XNNPACK payload"):
        load(doubling(), damaged, backend=backend, verification=pte.ProgramVerification.INTERNAL_CONSISTENCY)
