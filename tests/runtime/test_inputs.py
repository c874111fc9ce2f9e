"""What a call accepts."""

import array

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pte
from tests.builder import MethodBuilder
from tests.runtime.programs import doubling, floats, load, loaded


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def read_only(x):
    x.flags.writeable = False
    return x


FORMS = {
    "dlpack": OnlyDlpack,
    "buffer": memoryview,
    "tensor": pte.Tensor,
    "pointer": pte.TensorPtr.from_array,
    "evalue": pte.EValue,
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, -1)[..., ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "misaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "read-only": read_only,
    "subclass": np.ma.masked_array,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("planned", [True, False])
@pytest.mark.parametrize("dim_order", [None, (0, 2, 3, 1)])
def test_an_array_in_any_form_is_read_by_its_elements(form, planned, dim_order, backend):
    model = load(doubling(sizes=(2, 3, 4, 5), planned=planned, dim_order=dim_order), backend=backend)
    (doubled,) = model(FORMS[form](floats(2, 3, 4, 5)))
    assert type(doubled) is np.ndarray
    assert_array_equal(doubled, 2 * floats(2, 3, 4, 5), strict=True)


def test_a_standard_library_array_is_a_tensor(backend):
    assert load(doubling(sizes=(2,)), backend=backend)(array.array("f", [1, 2]))[0].tolist() == [2, 4]


@pytest.mark.parametrize("planned", [True, False])
def test_a_number_is_a_tensor_of_rank_zero_if_it_fits(planned, backend):
    model = load(doubling("int32", (), planned=planned), backend=backend)
    for number in (4, np.int32(4), np.array(4, np.int32)):
        assert_array_equal(model(number)[0], np.array(8, np.int32), strict=True)
    for number in (0.5, 2**40):
        with pytest.raises(pte.InvalidArgument, match=r"must be int32 \[\]"):
            model(number)


@pytest.mark.parametrize("planned", [True, False])
def test_a_dynamic_input_takes_each_size_up_to_its_bound(planned, backend):
    model = load(doubling(sizes=(4, 3), dynamic=True, planned=planned), backend=backend)
    for shape in ((4, 3), (2, 3), (2, 3), (0, 3), (3, 2), (4, 3)):
        assert_array_equal(model(floats(*shape))[0], 2 * floats(*shape), strict=True)


@pytest.mark.parametrize("planned", [True, False])
def test_bfloat16_takes_float32_or_ml_dtypes_and_gives_float32(planned, backend):
    model, x = load(doubling("bfloat16", planned=planned), backend=backend), floats(2, 3)
    rounded = x.astype(pytest.importorskip("ml_dtypes").bfloat16)
    for given in (x, rounded, pte.Tensor(rounded)):
        (doubled,) = model(given)
        assert_array_equal(doubled, 2 * rounded.astype(np.float32), strict=True)
        assert doubled.dtype.metadata is None
    with pytest.raises(pte.InvalidArgument, match="must be bfloat16"):
        model(np.ones((2, 3), np.uint16))


def test_inputs_go_by_keyword_or_by_position(backend):
    model, _ = loaded("keyword-inputs", backend)
    x, scale, shift = (floats(3, seed=seed) for seed in range(3))
    for outputs in (model(x, shift=shift, scale=scale), model(x, scale, shift=shift), model(x, scale, shift)):
        assert_allclose(outputs[0], x * scale - shift, atol=1e-6)
    with pytest.raises(pte.InvalidArgument, match="forward: argument 'shift' is missing"):
        model(x, scale=scale)
    with pytest.raises(pte.InvalidArgument, match="forward: unknown keyword 'gain'"):
        model(x, scale, shift, gain=x)


def test_inputs_go_in_the_containers_that_were_exported(backend):
    model, case = loaded("nested-inputs", backend)
    first, second, weight, *items, extra = case.calls[0].inputs
    case.check(model((first, second), {"items": items, "weight": weight}, extra=extra), case.calls[0])
    with pytest.raises(pte.InvalidArgument, match="'weight' is missing"):
        model((first, second), {"items": items}, extra=extra)


def test_an_input_named_out_is_an_input(backend):
    b = doubling()
    b.input_spec = "T2#0#1(T0(),D1#1('out':$))"
    assert_array_equal(load(b, backend=backend)(out=floats(2, 3))[0], 2 * floats(2, 3))


@pytest.mark.parametrize("form", ["buffer", "tensor", "evalue", "swapped", "fortran", "strided"])
def test_a_mutated_input_is_written_back(form, backend):
    model, _ = loaded("mutated-input", backend)
    x, y = floats(2, 3), floats(2, 3, seed=1)
    given = FORMS[form](x.copy())
    (doubled,) = model(given, y)
    assert_array_equal(doubled, 2 * (x + y))
    assert_array_equal(given.value if form == "evalue" else given, x + y)


def negating_in_place(planned):
    b = MethodBuilder(output_spec="$")
    x = b.input("float32", (3,), planned=planned)
    negated = b.call("aten::neg.out", x, out=b.tensor("float32", (3,)))
    b.output(b.call("aten::copy_", x, negated, False), negated)
    return b


@pytest.mark.parametrize("planned", [True, False])
def test_a_mutated_input_changes_once_or_if_read_only_not_at_all(planned, backend):
    model = load(negating_in_place(planned), backend=backend)
    for x, after in (
        (floats(3), -floats(3)),
        (read_only(floats(3)), floats(3)),
        (pte.TensorPtr.from_array(floats(3)), floats(3)),
    ):
        out = np.empty(3, np.float32)
        (result,) = model(x, out=out)
        assert result is out
        assert_array_equal([out, np.asarray(x)], [-floats(3), after])


def test_surplus_outputs_that_are_not_inputs_are_kept(backend):
    b = doubling()
    b.output_spec = "$"
    b.output(*b.inputs)
    assert_array_equal(load(b, backend=backend)(floats(2, 3)), [2 * floats(2, 3), floats(2, 3)])
