"""Non-maximum suppression, which Core ML has as an operation."""

import numpy as np

from pte.core.dtypes import Array
from pte.core.scalar_type import ScalarType
from pte.kernels.allowance import paced
from pte.kernels.checks import Checks
from pte.kernels.operator import Family
from pte.kernels.shapes import Shaped
from pte.kernels.symbolic import Shape

family = Family("Suppression", internal=True)


def _kept_shape(checks: Checks, boxes: Shaped, scores: Shaped, *, most: int) -> Shape:
    checks.require(boxes.rank == scores.rank == 3 and most >= 0)
    checks.same(boxes.shape, (*scores.shape[:2], 4))
    return (boxes.shape[0], most)


@family.define("pte::suppress_overlaps", shape=_kept_shape, results=(ScalarType.INT64,), discontinuous=True)
def suppress_overlaps(
    boxes: Array, scores: Array, overlap: float, least_score: float, most: int, by_class: bool
) -> Array:
    """For each image, the indices of the boxes that no better one overlaps by more than that, best first, and then -1.

    A box is its centre's x and y, its width and its height. It has a score for each class, and the best one counts.
    """
    kept = np.full((len(boxes), most), -1)
    for row, image, table in zip(kept, boxes.astype(np.float32), scores):
        low, high, areas = image[:, :2] - image[:, 2:] / 2, image[:, :2] + image[:, 2:] / 2, image[:, 2:].prod(1)
        best, classes = table.max(1), table.argmax(1) * by_class
        left = np.argsort(-best, kind="stable")
        left = left[best[left] >= least_score]
        for place in paced(range(most)):
            if not left.size:
                break
            row[place], left = left[0], left[1:]
            box = row[place]
            shared = np.maximum(np.minimum(high[left], high[box]) - np.maximum(low[left], low[box]), 0).prod(1)
            left = left[~((shared / (areas[left] + areas[box] - shared) > overlap) & (classes[left] == classes[box]))]
    return kept
