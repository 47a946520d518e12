"""The losses in plain torch: the definition that the kernels are checked against, and the path for other devices."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity


def cosine_loss(matrices: Sequence[Tensor], index: Tensor | None, margin: float, scale: float) -> Tensor:
    """`scale` times the sum of the terms. Each term has two rows (a pair) or three (a triplet).

    With no `index`, term i takes row i of each matrix. Otherwise `index[i]` lists its rows: one from each matrix,
    or all from the only one.
    """
    rows = [matrix.to(torch.promote_types(matrix.dtype, torch.float32)) for matrix in matrices]
    if index is not None:
        rows = [rows[role % len(rows)][index[:, role]] for role in range(index.shape[1])]
    distance = 1 - cosine_similarity(rows[0], rows[1])
    if len(rows) == 2:
        return scale * distance.sum()
    return scale * torch.relu(margin + distance - (1 - cosine_similarity(rows[0], rows[2]))).sum()
