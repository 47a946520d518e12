"""The public losses. Throughout, d(a, b) = 1 - cos(a, b), and the loss is a float32 scalar (float64 for float64)."""

from functools import reduce
from typing import Literal

import torch
from torch import Tensor

from arnlu.ops import fused, gateway, reference
from arnlu.ops.devices import has_kernels

Reduction = Literal["mean", "sum"]


def triplet_cosine_loss(anchor: Tensor, positive: Tensor, negative: Tensor, margin: float = 0.5) -> Tensor:
    """The mean over the batch of max(0, margin + d(anchor, positive) - d(anchor, negative)); zero if it is empty.

    Args:
        anchor: Vectors of shape (batch, dim).
        positive: For each anchor, a vector to draw it towards.
        negative: For each anchor, a vector to push it from.
        margin: How much nearer than the negative the positive must be for a loss of zero.

    >>> east, north = torch.tensor([[1.0, 0.0]]), torch.tensor([[0.0, 1.0]])
    >>> triplet_cosine_loss(east, north, east, margin=0.5)
    tensor(1.5000)
    """
    return _cosine_loss([anchor, positive, negative], None, 3, margin, "mean")


def indexed_triplet_cosine_loss(vectors: Tensor, triplets: Tensor, margin: float = 0.5) -> Tensor:
    """`triplet_cosine_loss` on rows of one matrix, which are not copied.

    Args:
        vectors: Of shape (rows, dim).
        triplets: Of shape (count, 3): the row numbers of each anchor, positive and negative.
        margin: How much nearer than the negative the positive must be for a loss of zero.

    >>> indexed_triplet_cosine_loss(torch.eye(2), torch.tensor([[0, 1, 0], [0, 0, 1]]), margin=0.5)
    tensor(0.7500)
    """
    return _cosine_loss([vectors], triplets, 3, margin, "mean")


def paired_cosine_loss(
    left: Tensor, right: Tensor, pairs: Tensor | None = None, reduction: Reduction = "mean"
) -> Tensor:
    """The mean or the sum of d(left row, right row) over the pairs; zero if there are none.

    Args:
        left: Vectors of shape (rows, dim).
        right: Likewise. Without `pairs`, row i is paired with row i of `left`.
        pairs: Row numbers of shape (count, 2). `left` and `right` may then differ in rows, as do a batch's gold spans
            and those of them that survived in the ASR text.
        reduction: "mean" or "sum".

    >>> paired_cosine_loss(torch.eye(2), torch.tensor([[0.0, 3.0]]), torch.tensor([[0, 0], [1, 0]]), reduction="sum")
    tensor(1.)
    """
    return _cosine_loss([left, right], pairs, 2, 0.0, reduction)


def _cosine_loss(matrices: list[Tensor], index: Tensor | None, arity: int, margin: float, reduction: str) -> Tensor:
    if reduction not in ("mean", "sum"):
        raise ValueError(f'reduction must be "mean" or "sum", not {reduction!r}.')
    if index is not None:
        if index.ndim != 2 or index.shape[1] != arity:
            raise ValueError(f"Expected row numbers of shape (count, {arity}), got {tuple(index.shape)}.")
        index = index.long() if index.dtype == torch.int32 else index
    dtype = matrices[0].dtype
    if matrices[-1].dtype != dtype or matrices[len(matrices) // 2].dtype != dtype:  # as autocast can leave them
        dtype = reduce(torch.promote_types, [matrix.dtype for matrix in matrices])
        matrices = [matrix.to(dtype) for matrix in matrices]
    first = matrices[0]
    terms = (first if index is None else index).shape[0] if first.ndim else 0
    # Dividing afterwards keeps a symbolic batch size out of the op's arguments.
    divide_later = reduction == "mean" and torch.compiler.is_compiling()
    scale = 1 / max(terms, 1) if reduction == "mean" and not divide_later else 1.0

    if dtype in gateway.DTYPES and has_kernels(first.device):
        loss = fused.cosine_loss(matrices, index, margin, scale)
    else:
        gateway.check(matrices, index)
        if index is not None and not torch.compiler.is_compiling():
            index = gateway.checked_index(matrices, index)
        loss = reference.cosine_loss(matrices, index, margin, scale)
    return loss / max(terms, 1) if divide_later else loss
