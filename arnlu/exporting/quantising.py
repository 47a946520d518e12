"""An encoder's matrix products in int8.

The ranges of their inputs are measured once, here. ONNX Runtime's dynamic quantisation measures each batch's, which
makes a row's answer depend on the rows beside it.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from arnlu.models.onnx_graph import Graph
from arnlu.tasks.runtime import Floats
from arnlu.tokenization.tokens import Indices

_LARGEST_WEIGHT = 63  # with a full byte, x86 processors that lack VNNI overflow in their 16-bit sums
_HEADROOM = 1.1  # for values that the samples did not show
_ALPHA = 0.75  # the share of the inputs' spread that the weights take; MiniLM's states err twice as much at 0.5
_RUNTIME = "com.microsoft"


def save(model: ir.Model, path: Path, *, whole: bool = False) -> None:
    ir.save(model, path, external_data=None if whole else f"{path.name}.data")  # one protobuf file cannot pass 2 GB


def quantise(model: ir.Model, samples: Iterable[Indices], scratch: Path) -> None:
    """`samples` are typical inputs."""
    products: dict[ir.Value, list[tuple[ir.Node, Floats]]] = {}
    for node in model.graph:
        if (weight := _weight(node)) is not None and node.inputs[0] is not None:
            products.setdefault(node.inputs[0], []).append((node, weight))
    ranges = _ranges(model, list(products), samples, scratch)
    for number, ((source, readers), (least, most)) in enumerate(zip(products.items(), ranges, strict=True)):
        _rewrite(model.graph, f"int8.{number}", source, readers, least, most)
    model.opset_imports[_RUNTIME] = 1
    RemoveUnusedNodesPass()(model)


def _constant(value: ir.Value | None) -> Any:
    return None if value is None or value.const_value is None else value.const_value.numpy()


def _weight(node: ir.Node) -> Floats | None:
    """Of a plain linear layer, as (inputs, outputs)."""
    weight = _constant(node.inputs[1]) if node.op_type in ("Gemm", "MatMul") else None
    options = {name: attribute.value for name, attribute in node.attributes.items()}
    is_plain = not options.get("transA") and options.get("alpha", 1) == options.get("beta", 1) == 1
    if weight is None or weight.ndim != 2 or not is_plain or any(_constant(bias) is None for bias in node.inputs[2:]):
        return None
    oriented: Floats = weight.T if options.get("transB") else weight
    return oriented


def _ranges(model: ir.Model, values: list[ir.Value], samples: Iterable[Indices], scratch: Path) -> list[Floats]:
    """The least and the most of each value's channels."""
    outputs = list(model.graph.outputs)
    model.graph.outputs[:] = values
    save(model, scratch / "ranges.onnx")
    model.graph.outputs[:] = outputs
    session = Graph(scratch / "ranges.onnx", threads=0).session
    ranges: dict[int, Floats] = {}
    for ids in samples:
        for index, seen in enumerate(session.run(None, {"input_ids": ids})):
            seen = seen.reshape(-1, seen.shape[-1])
            seen = np.concatenate([seen, ranges[index]]) if index in ranges else seen
            ranges[index] = np.stack([seen.min(0), seen.max(0)])
    return list(ranges.values())


def _rewrite(
    graph: ir.Graph, name: str, source: ir.Value, products: list[tuple[ir.Node, Floats]], least: Floats, most: Floats
) -> None:
    def constant(label: str, array: Any, dtype: Any = np.float32) -> ir.Value:
        tensor = ir.tensor(np.array(array, dtype, order="C"), name=f"{name}.{label}")
        value = ir.val(tensor.name, tensor.dtype, np.shape(array), const_value=tensor)
        graph.register_initializer(value)
        return value

    def add(before: ir.Node, label: str, kind: str, *inputs: ir.Value | None, domain: str = "") -> ir.Value:
        node = ir.node(kind, inputs, domain=domain, name=f"{name}.{label}", outputs=[ir.Value(name=f"{name}.{label}")])
        graph.insert_before(before, node)
        return node.outputs[0]

    # A few channels are far larger than the rest. As in SmoothQuant, most of that spread is moved into the weights.
    sizes = np.maximum(most, -least)
    weight_sizes = np.max([np.abs(weight).max(1) for _, weight in products], axis=0)
    shrink = np.maximum(sizes, np.median(sizes) + 1e-6) ** _ALPHA / np.maximum(weight_sizes, 1e-6) ** (1 - _ALPHA)
    low = _HEADROOM * min((least / shrink).min(), 0)
    high = _HEADROOM * max((most / shrink).max(), 1e-6)
    step = (high - low) / 255
    scale, zero = constant("step", step), constant("zero", round(-low / step), np.uint8)
    first, _ = products[0]
    smooth = add(first, "smooth", "Mul", source, constant("shrink", 1 / shrink))
    small = add(first, "input", "QuantizeLinear", smooth, scale, zero)
    for number, (node, weight) in enumerate(products):
        weight = weight * shrink[:, None]
        steps = np.maximum(np.abs(weight).max(0), 1e-12) / _LARGEST_WEIGHT
        table = constant(f"weight{number}", np.round(weight / steps), np.int8)
        inputs = small, table, scale, constant(f"steps{number}", steps), zero, None, *node.inputs[2:]
        product = add(node, f"product{number}", "MatMulIntegerToFloat", *inputs, domain=_RUNTIME)
        node.outputs[0].replace_all_uses_with(product, replace_graph_outputs=True)
        graph.remove(node, safe=True)
