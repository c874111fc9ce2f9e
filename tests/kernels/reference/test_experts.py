"""The mixture-of-experts layer refuses weights that it would misread, whichever experts the tokens choose."""

import numpy as np
import pytest

from pte.core.errors import InvalidArgument, NotSupported
from pte.kernels.table import find_operator
from tests.data import recordings
from tests.kernels.reference.replay import run

NAME = "llama::quantized_moe_ffn.out"
# Three experts of 4 bits, with softmax scores.
SOUND = dict(zip(find_operator(NAME).arguments, recordings.load(recordings.FOLDER / "experts.npz")[0].arguments))


def call(**changes):
    return run(NAME, *(SOUND | changes).values())


@pytest.mark.parametrize(
    ("word", "value", "error", "words"),
    [
        (0, 0, InvalidArgument, "not packed by torchao"),
        (1, 3, NotSupported, "KleidiAI, whose layout is specific to the Arm processor"),
        (1, 4, NotSupported, "target='universal'"),
        (2, 8, InvalidArgument, "has 8 bits and weight_nbit is 4"),
        (3, 1, NotSupported, "no zero points or bias"),
        (4, 1, NotSupported, "no zero points or bias"),
        (6, 8, NotSupported, "target='universal'"),
    ],
)
def test_another_packing_is_refused_even_for_an_expert_that_no_token_chooses(word, value, error, words):
    packed = SOUND["packed_w2"].copy()
    packed[-1, :64].view("<i4")[word] = value
    with pytest.raises(error, match=f"packed_w2 .*{words}"):
        call(packed_w2=packed, x=SOUND["x"][:0])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"x": SOUND["x"][0]}, r"tokens \[64\] and a gate \[3, 64\] do not fit"),
        ({"packed_w13": SOUND["packed_w13"][:2]}, "a row for each of 3 experts"),
        ({"packed_w13": SOUND["packed_w13"][:, :-1]}, "needs 3,136 bytes for each expert, but has 3,135"),
        ({"packed_w13": SOUND["packed_w13"][:, :8]}, "must have packed bytes"),
        ({"group_size": 8}, "groups of 8, a multiple of 16"),
        ({"group_size": 64}, "32 columns must divide into groups of 64"),
        ({"num_activated_experts": 4}, "cannot choose 4 of 3 experts"),
        ({"score_func": "tanh"}, "got 'tanh'"),
        ({"expert_bias": np.ones(3, np.float32)}, "expert_bias must be empty"),
    ],
)
def test_arguments_that_do_not_fit_are_named(changes, words):
    with pytest.raises(InvalidArgument, match=words):
        call(**changes)
