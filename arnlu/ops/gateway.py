"""The only place where a tensor's address crosses into the extension, and so where it is checked.

A raw pointer fails in silence: `hidden[:, 0]` read as if contiguous gives a wrong loss and no error.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from arnlu import _core
from arnlu.ops.hardware import to_device

DTYPES = {torch.float32: 0, torch.bfloat16: 1, torch.float16: 2}
SIMD_NAMES = ("baseline", "AVX2", "AVX-512")
simd_level = _core.BEST_SIMD  # tests lower it to reach the other code paths

# Above this many slots, the CUDA backward pass is given them sorted and no longer scans them for each row.
MOST_SCANNED_SLOTS = 4096


def check(matrices: Sequence[Tensor], index: Tensor | None) -> None:
    """Shapes, dtypes and devices: all that can be known without reading a tensor, and so also when compiling."""
    first = matrices[0]
    shape, dtype, device = first.shape, first.dtype, first.device
    if len(shape) != 2 or not dtype.is_floating_point:
        raise ValueError(f"Expected floating-point vectors of shape (rows, dim), got {dtype} of shape {tuple(shape)}.")
    for other in matrices[1:]:
        if other.shape != shape and (index is None or other.ndim != 2 or other.shape[1] != shape[1]):
            raise ValueError(f"The vectors' shapes do not match: {tuple(shape)} and {tuple(other.shape)}.")
        if other.dtype != dtype or other.device != device:
            raise ValueError(f"The vectors do not match: {dtype} on {device}, and {other.dtype} on {other.device}.")
    arity = len(matrices) if index is None else index.shape[-1]
    if arity not in (2, 3) or len(matrices) not in (1, arity):
        raise ValueError(
            f"A term has two rows or three, from one matrix or one each; got {arity} from {len(matrices)}."
        )
    if index is not None and (index.ndim != 2 or index.dtype != torch.int64):
        raise ValueError(f"Expected int64 row numbers in two dimensions, got {index.dtype} in {index.ndim}.")


def checked_index(matrices: Sequence[Tensor], index: Tensor) -> Tensor:
    """`index`, contiguous and on the vectors' device, once its row numbers are known to be in range."""
    device = matrices[0].device
    if len(index) and index.is_cpu:
        numbers = index.numpy()
        for role, matrix in enumerate(matrices):
            column = numbers if len(matrices) == 1 else numbers[:, role]
            if column.min() < 0 or column.max() >= len(matrix):
                raise IndexError(
                    f"Row numbers run from {column.min()} to {column.max()}, but there are {len(matrix)} rows."
                )
    elif len(index):
        if index.device != device:
            raise ValueError(f"The row numbers are on {index.device}, and the vectors on {device}.")
        # Reading them here would wait for the device. The kernels, for their part, skip a row that is out of range.
        for role, matrix in enumerate(matrices):
            rows = index if len(matrices) == 1 else index[:, role]
            torch._assert_async(((rows >= 0) & (rows < len(matrix))).all(), "a row number is out of range")
    return to_device(index, device).contiguous()


def cosine_forward(
    matrices: Sequence[Tensor], index: Tensor | None, margin: float, scale: float
) -> tuple[Tensor, Tensor]:
    """The loss, and what the backward pass needs of each term."""
    matrices, index = _readable(matrices, index)
    first = matrices[0]
    loss = first.new_empty((), dtype=torch.float32)
    saved = loss.new_empty(((first if index is None else index).shape[0], _core.SAVED_FLOATS))
    _launch(first, _core.cosine_forward, _problem(matrices, index, saved, scale), margin, loss.data_ptr())
    return loss, saved


def cosine_backward(
    upstream: Tensor,
    saved: Tensor,
    matrices: Sequence[Tensor],
    index: Tensor | None,
    scale: float,
    wanted: Sequence[bool],
) -> list[Tensor | None]:
    matrices, index = _readable(matrices, index)
    first = matrices[0]
    terms = (first if index is None else index).shape[0]
    for tensor, shape in ((upstream, ()), (saved, (terms, _core.SAVED_FLOATS))):
        if tensor.shape != shape or tensor.dtype != torch.float32 or tensor.device != first.device:
            raise ValueError("The backward pass was not given what the forward pass saved.")
    upstream, saved = upstream.resolve_neg(), saved.contiguous()
    gradients = [
        matrix.new_empty(matrix.shape) if want else None for matrix, want in zip(matrices, wanted, strict=True)
    ]
    order = sorted_slots(index, len(matrices)) if index is not None and index.is_cuda else None
    _launch(
        first,
        _core.cosine_backward,
        _problem(matrices, index, saved, scale),
        upstream.data_ptr(),
        [0 if gradient is None else gradient.data_ptr() for gradient in gradients],
        0 if order is None else order.data_ptr(),
    )
    return gradients


def sorted_slots(index: Tensor, matrices: int) -> Tensor | None:
    """The slots in order of their gradient rows, as csrc/kernels/cosine.h numbers both; None if they are few."""
    if index.numel() <= MOST_SCANNED_SLOTS:
        return None
    return (index * matrices + torch.arange(matrices, device=index.device)).flatten().argsort(stable=True)


def takes(*tensors: Tensor) -> bool:
    """Whether the kernels for training on the CPU can read these."""
    readable = all(tensor.is_cpu and tensor.dtype in DTYPES and tensor.numel() for tensor in tensors)
    return readable and not torch.compiler.is_compiling()


def dropout(values: Tensor, rate: float, seed: int) -> Tensor:
    if not values.is_cpu or values.dtype not in DTYPES or not 0 <= rate < 1:
        raise ValueError(f"No dropout kernel for {values.dtype} on {values.device} at a rate of {rate}.")
    values = values.resolve_neg().contiguous()
    result = values.new_empty(values.shape)
    _launch(
        values, _core.dropout, DTYPES[values.dtype], values.data_ptr(), result.data_ptr(), values.numel(), rate, seed
    )
    return result


def attention(
    inputs: Sequence[Tensor], upstream: Tensor | None, bounds: Tensor, heads: int, rate: float, seed: int
) -> list[Tensor]:
    """From queries, keys and values: the attended values or, given `upstream`, the three gradients."""
    queries, keys, values = (tensor.resolve_neg().contiguous() for tensor in inputs)
    # The forward pass has no upstream gradient, and the queries, which have its shape, stand in for the checks.
    output_gradient = queries if upstream is None else upstream.resolve_neg().contiguous()
    edges = bounds.long().contiguous().numpy()
    tokens, dim = keys.shape
    lengths = edges[1:] - edges[:-1]
    if not (
        keys.dtype in DTYPES
        and all(tensor.is_cpu and tensor.dtype == keys.dtype for tensor in (queries, keys, values, output_gradient))
        and queries.shape == keys.shape == values.shape == output_gradient.shape
        and edges.ndim == 1
        and (edges[0], edges[-1]) == (0, tokens)
        and min(heads, dim, lengths.min()) > 0
        and dim % heads == 0
        and max(lengths.max(), dim // heads) <= _core.LARGEST_ATTENTION
        and 0 <= rate < 1
    ):
        raise ValueError(f"No attention kernel for {heads} heads on {tuple(keys.shape)}, in windows of {lengths}.")
    shaped_like = [queries] if upstream is None else [queries, keys, values]
    results = [tensor.new_empty(tensor.shape) for tensor in shaped_like]
    _launch(
        keys,
        _core.attention,
        [queries.data_ptr(), keys.data_ptr(), values.data_ptr(), edges.ctypes.data],
        len(lengths),
        heads,
        dim // heads,
        DTYPES[keys.dtype],
        rate,
        seed,
        0 if upstream is None else output_gradient.data_ptr(),
        [result.data_ptr() for result in results],
    )
    return results


def has_product(precision: torch.dtype) -> bool:
    return precision in (torch.float32, torch.bfloat16) and _core.has_product(simd_level, precision == torch.bfloat16)


def product(
    left: Tensor,
    right: Tensor,
    precision: torch.dtype,
    *,
    bias: Tensor | None = None,
    gains: Tensor | None = None,
    gelu_slopes: Tensor | None = None,
    row_sums: Tensor | None = None,
) -> Tensor:
    """`(left @ right + bias) * gains` for fp32 matrices, with the factors rounded to `precision`.

    With `gelu_slopes`, the result is put through GELU, whose derivatives are written there. `row_sums` receives
    those of `left`.
    """
    (rows, depth), (right_depth, columns) = left.shape, right.shape
    if depth != right_depth or precision not in (torch.float32, torch.bfloat16):
        raise ValueError(f"No product kernel for {tuple(left.shape)} by {tuple(right.shape)} in {precision}.")
    left, right = _factor(left), _factor(right)
    result = left.new_empty((rows, columns))
    _launch(
        left,
        _core.product,
        (left.data_ptr(), rows, depth, *left.stride()),
        (right.data_ptr(), columns, depth, *reversed(right.stride())),
        precision == torch.bfloat16,
        result.data_ptr(),
        _address(bias, (columns,)),
        _address(row_sums, (rows,)),
        _address(gelu_slopes, (rows, columns)),
        _address(gains, (rows, columns)),
    )
    return result


def _factor(matrix: Tensor) -> Tensor:
    """A matrix that is transposed, or a slice of another, is read in place."""
    if not matrix.is_cpu or matrix.dtype != torch.float32 or not matrix.numel():
        raise ValueError(f"No product kernel for {matrix.dtype} of shape {tuple(matrix.shape)} on {matrix.device}.")
    return matrix if 1 in matrix.stride() and not matrix.is_neg() else matrix.resolve_neg().contiguous()


def _address(tensor: Tensor | None, shape: tuple[int, ...]) -> int:
    if tensor is None:
        return 0
    if _dense(tensor, shape) is not tensor:
        raise ValueError(f"Expected a contiguous tensor of shape {shape}.")
    return tensor.data_ptr()


def residual_norm_forward(
    update: Tensor, residual: Tensor, weight: Tensor, bias: Tensor, epsilon: float, rate: float, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, then the normalised rows and their scales, which the backward pass needs."""
    rows, dim = residual.shape
    update, residual = _dense(update, (rows, dim), update.dtype), _dense(residual, (rows, dim))
    weight, bias = _dense(weight, (dim,)), _dense(bias, (dim,))
    output, normalised, scales = torch.empty_like(residual), torch.empty_like(residual), residual.new_empty(rows)
    problem = _norm_problem(weight, normalised, scales, update.dtype, rate, seed)
    inputs = update.data_ptr(), residual.data_ptr(), bias.data_ptr()
    _launch(residual, _core.residual_norm_forward, problem, *inputs, epsilon, output.data_ptr())
    return output, normalised, scales


def residual_norm_backward(
    upstream: Tensor, normalised: Tensor, scales: Tensor, weight: Tensor, dtype: torch.dtype, rate: float, seed: int
) -> list[Tensor]:
    """The gradients of the update, which is of `dtype`, and of the residual, the weight and the bias."""
    rows, dim = normalised.shape
    upstream, normalised = _dense(upstream, (rows, dim)), _dense(normalised, (rows, dim))
    scales, weight = _dense(scales, (rows,)), _dense(weight, (dim,))
    update_gradient, residual_gradient = torch.empty_like(upstream, dtype=dtype), torch.empty_like(upstream)
    block_sums = upstream.new_zeros(math.ceil(rows / _core.NORM_BLOCK_ROWS), 2, dim)
    problem = _norm_problem(weight, normalised, scales, dtype, rate, seed)
    outputs = update_gradient.data_ptr(), residual_gradient.data_ptr(), block_sums.data_ptr()
    _launch(upstream, _core.residual_norm_backward, problem, upstream.data_ptr(), *outputs)
    return [update_gradient, residual_gradient, *block_sums.sum(0)]


def _norm_problem(
    weight: Tensor, normalised: Tensor, scales: Tensor, dtype: torch.dtype, rate: float, seed: int
) -> tuple[Any, ...]:
    if dtype not in DTYPES or not 0 <= rate < 1:
        raise ValueError(f"No LayerNorm kernel for {dtype} with dropout at a rate of {rate}.")
    return weight.data_ptr(), normalised.data_ptr(), scales.data_ptr(), *normalised.shape, DTYPES[dtype], rate, seed


def _dense(tensor: Tensor, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
    """`tensor` made contiguous, once it is known to be on the CPU and of this shape and type."""
    if not tensor.is_cpu or tensor.dtype != dtype or tensor.shape != shape:
        given = f"{tensor.dtype} of shape {tuple(tensor.shape)} on {tensor.device}"
        raise ValueError(f"Expected {dtype} of shape {shape} on the CPU, got {given}.")
    return tensor.resolve_neg().contiguous()


def _readable(matrices: Sequence[Tensor], index: Tensor | None) -> tuple[list[Tensor], Tensor | None]:
    check(matrices, index)
    first = matrices[0]
    if first.dtype not in DTYPES or not (first.is_cpu or first.is_cuda):
        raise ValueError(f"No kernel for {first.dtype} on {first.device}.")
    # Rows may be any distance apart, so `hidden[:, 0]` is read in place. Within a row, elements must be adjacent.
    rows = [
        matrix if matrix.stride(1) == 1 and not matrix.is_neg() else matrix.resolve_neg().contiguous()
        for matrix in matrices
    ]
    return rows, None if index is None else checked_index(matrices, index)


def _problem(matrices: Sequence[Tensor], index: Tensor | None, saved: Tensor, scale: float) -> tuple[Any, ...]:
    first = matrices[0]
    layouts = [(matrix.data_ptr(), matrix.stride(0), matrix.shape[0]) for matrix in matrices]
    if index is None:
        address = 0
        terms, arity = first.shape[0], len(matrices)
    else:
        # An empty tensor's address is null, which would mean "no index". With no terms, nothing is read from it.
        address = index.data_ptr() or 8
        terms, arity = index.shape
    return layouts, address, terms, first.shape[1], arity, DTYPES[first.dtype], saved.data_ptr(), scale


def _launch(like: Tensor, kernel: Callable[..., None], *arguments: Any) -> None:
    if like.is_cpu:
        kernel((-1, simd_level, torch.get_num_threads()), *arguments)
        return
    with torch.cuda.device(like.device):
        kernel((like.device.index, 0, torch.cuda.current_stream().cuda_stream), *arguments)
