"""The connectionist temporal classification loss."""

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import paced, require_room
from pte.kernels.operator import Family
from pte.kernels.reference.dims import checked_indices

family = Family("Sequence loss")


def _log_likelihood(log_probs: Array, labels: Array, blank: int) -> float:
    """The forward algorithm, over states that are the labels with a blank before, between and after them."""
    states = np.full(2 * len(labels) + 1, blank, np.int64)
    states[1::2] = labels
    may_skip = np.zeros(len(states), bool)
    may_skip[3::2] = labels[1:] != labels[:-1]
    # Two unreachable states in front make every shift a slice.
    alpha = np.full(len(states) + 2, -np.inf)
    alpha[2] = 0
    require_room(len(log_probs), len(states))
    for emissions in paced(log_probs[:, checked_indices(states, log_probs.shape[1])]):
        stay_or_step = np.logaddexp(alpha[2:], alpha[1:-1])
        alpha[2:] = np.logaddexp(stay_or_step, np.where(may_skip, alpha[:-2], -np.inf)) + emissions
    return float(np.logaddexp(alpha[-1], alpha[-2]))


@family.define("aten::_ctc_loss.out", "aten::_ctc_loss.Tensor_out")
def ctc_loss(
    log_probs: Array,
    targets: Array,
    input_lengths: Array | list[int],
    target_lengths: Array | list[int],
    blank: int,
    zero_infinity: bool,
) -> tuple[Array, None]:
    """The second out serves only the gradient, and the exporter applies `zero_infinity` afterwards."""
    rows = targets if targets.ndim == 2 else np.split(targets, np.cumsum(target_lengths))
    losses = np.empty(log_probs.shape[1])
    for i in paced(range(len(losses))):
        steps, count = int(input_lengths[i]), int(target_lengths[i])
        if not (0 <= steps <= len(log_probs) and 0 <= count <= len(rows[i])):
            raise InvalidArgument(f"sequence {i} does not have {steps} steps and {count} labels")
        losses[i] = -_log_likelihood(log_probs[:steps, i], rows[i][:count], blank)
    return losses, None
