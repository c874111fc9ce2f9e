"""Layers, reductions and linear algebra name what is wrong with their arguments."""

import re

import numpy as np
import pytest

from pte.core.errors import InvalidArgument
from tests.kernels.reference.replay import run


def ones(*shape):
    return np.ones(shape, np.float32)


IMAGE, GATES, TABLE, SINGULAR = ones(1, 2, 4, 4), ones(1, 2, 4), ones(3, 2), ones(2, 2)
BAG_OPTIONS = (False, 0, False, None, False, -1)
PLAIN = ([1], [0], [1], False, [0], 1)

REFUSALS = [
    ("aten::sum.IntList_out", (TABLE, [2], False, None), "dim 2 is out of range"),
    ("aten::amax.out", (ones(2, 0), [1], False), "empty dim"),
    ("aten::argmin.out", (ones(0), None, False), "empty dim"),
    ("aten::topk.values", (TABLE, 3, 1, True, True), "k = 3 is out of range for a dimension of size 2"),
    ("aten::kthvalue.values", (TABLE, 0, 1, False), "k = 0 is out of range"),
    ("aten::glu.out", (TABLE, 0), "cannot be halved"),
    ("aten::native_layer_norm.out", (TABLE, [3], None, None, 1e-5), "must end in [3]"),
    ("aten::mm.out", (TABLE, TABLE), "[3, 2] and [3, 2] cannot be multiplied"),
    ("aten::bmm.out", (ones(1, 2, 2), ones(3, 2, 2)), "cannot be multiplied"),
    ("aten::convolution.out", (IMAGE, ones(1, 3, 1, 1), None, *PLAIN), "does not fit weights [1, 3, 1, 1]"),
    ("aten::convolution.out", (IMAGE, ones(1, 2, 5, 5), None, *PLAIN), "a window of 5 does not fit"),
    ("aten::max_pool2d_with_indices.out", (IMAGE, [2], [0], [0], [1], False), "stride must be at least 1"),
    ("aten::avg_pool2d.out", (IMAGE, [2], [], [0], False, True, 0), "must not be 0"),
    ("aten::adaptive_max_pool2d_backward.grad_input", (IMAGE, IMAGE, np.full(IMAGE.shape, 16)), "index 16"),
    ("aten::fractional_max_pool2d.output", (IMAGE, [2], [4], ones(1, 2, 2) / 2), "cannot place 4 windows"),
    ("aten::upsample_nearest2d.vec_out", (IMAGE, None, [0.1, 1.0]), "cannot be resized to [0, 4]"),
    ("aten::grid_sampler_2d.out", (IMAGE, ones(2, 1, 1, 2), 0, 0, False), "does not fit an input"),
    ("aten::pixel_shuffle.out", (IMAGE, 2), "do not fill blocks of 2x2"),
    ("aten::histc.out", (TABLE * np.inf, 4, 0, 0), "cannot divide the range"),
    ("aten::bincount.out", (np.array([1, -1]), None, 0), "got -1"),
    ("aten::_embedding_bag.out", (TABLE, np.array([-1]), np.array([0]), *BAG_OPTIONS), "index -1"),
    ("aten::_embedding_bag.out", (TABLE, np.array([1]), np.array([0, 2]), *BAG_OPTIONS), "from 0 to 1"),
    ("aten::embedding_renorm.out", (TABLE, np.array([3]), 1.0, 2.0), "index 3"),
    ("aten::_ctc_loss.out", (ones(2, 1, 3), np.array([[3]]), [2], [1], 0, False), "index 3"),
    ("aten::linalg_inv_ex.inverse", (SINGULAR, True), "singular (found at row 2)"),
    ("aten::cholesky.out", (SINGULAR, False), "not positive definite"),
    ("aten::lu_unpack.out", (SINGULAR, np.array([0, 2]), True, True), "out of range"),
    ("aten::_linalg_det.result", (TABLE,), "expected square matrices"),
    ("aten::_linalg_svd.U", (TABLE * np.nan, False, True, None), "NaN or infinity"),
    ("quantized_decomposed::embedding_byte.out", (TABLE, ones(3), None, 0, 255, np.array([-1])), "index -1"),
    ("quantized_decomposed::quantize_per_channel.out", (TABLE, ones(2), ones(2), 0, 0, 255, 0), "3 channels"),
    ("llama::gated_delta_rule.out", (IMAGE, IMAGE, IMAGE, ones(1, 2, 4, 1), GATES, IMAGE), "decays of shape"),
    ("llama::gated_delta_rule.out", (ones(1, 3, 4, 4), IMAGE, IMAGE, GATES, GATES, IMAGE), "queries of shape"),
    ("llama::gated_delta_rule.out", (IMAGE, IMAGE, IMAGE, GATES, GATES, ones(1, 1, 4, 4)), "a state of shape"),
    ("llama::fast_hadamard_transform.out", (ones(12),), "power of two"),
    ("preprocess::tile_crop.out", (IMAGE[0], 3), "tiles of 3"),
]


@pytest.mark.parametrize(("name", "arguments", "message"), REFUSALS, ids=[name for name, *_ in REFUSALS])
def test_bad_arguments_are_refused_with_the_cause(name, arguments, message):
    with pytest.raises(InvalidArgument, match=re.escape(message)):
        run(name, *arguments)
