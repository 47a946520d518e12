"""A network's matrix products in int8.

The ranges of their inputs are measured once, here, or else for each token as it is read. ONNX Runtime's dynamic
quantisation measures each batch's, which makes a row's answer depend on the rows beside it.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from arnlu.models.onnx_graph import Graph
from arnlu.tasks.runtime import Floats
from arnlu.tokenization.tokens import Indices

_LARGEST_WEIGHT = 63  # with a full byte, x86 processors that lack VNNI overflow in their 16-bit sums
_HEADROOM = 1.1  # for values that the samples did not show
_ALPHA = 0.75  # the share of the inputs' spread that the weights take; MiniLM's states err twice as much at 0.5
_LARGEST_FLOAT_TABLE = 50_000_000  # weights; English encoders have fewer
_RUNTIME = "com.microsoft"

Products = list[tuple[ir.Node, Floats]]  # each with its weight


class _Quantised(NamedTuple):
    values: ir.Value
    scale: ir.Value
    zero: ir.Value


def save(model: ir.Model, path: Path, *, whole: bool = False) -> None:
    ir.save(model, path, external_data=None if whole else f"{path.name}.data")  # one protobuf file cannot pass 2 GB


def quantise(model: ir.Model, samples: Iterable[Indices], scratch: Path) -> None:
    """`samples` are typical inputs."""
    products = _products(model.graph)
    ranges = _ranges(model, list(products), samples, scratch)
    for number, ((source, readers), (least, most)) in enumerate(zip(products.items(), ranges, strict=True)):
        _Rewriter(model.graph, f"int8.{number}", readers).with_fixed_range(source, least, most)
    for number, lookup in enumerate(_large_lookups(model.graph)):
        _Rewriter(model.graph, f"int8.table{number}", [lookup]).with_rows_in_bytes()
    _finish(model)


def quantise_by_token(model: ir.Model) -> None:
    """For linear layers with no bias, as T5's are. Other products, such as those that give logits, stay in fp32."""
    layers = (node for node in model.graph if node.op_type == "Gemm" and len(node.inputs) == 2)
    for number, (source, readers) in enumerate(_products(layers).items()):
        _Rewriter(model.graph, f"int8.{number}", readers).with_range_of_each_token(source)
    _finish(model)


def _products(nodes: Iterable[ir.Node]) -> dict[ir.Value, Products]:
    """By the value that they read."""
    products: dict[ir.Value, Products] = {}
    for node in nodes:
        if (weight := _weight(node)) is not None and node.inputs[0] is not None:
            products.setdefault(node.inputs[0], []).append((node, weight))
    return products


def _large_lookups(nodes: Iterable[ir.Node]) -> Products:
    """Of a multilingual model's tokens, whose table would otherwise be most of the export."""
    tables = ((node, _constant(node.inputs[0])) for node in nodes if node.op_type == "Gather")
    return [(node, table) for node, table in tables if table is not None and table.size > _LARGEST_FLOAT_TABLE]


def _finish(model: ir.Model) -> None:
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


class _Rewriter:
    """Replaces the products that read one value. New nodes go before the first of them."""

    def __init__(self, graph: ir.Graph, name: str, products: Products) -> None:
        self._graph, self._name, self._products = graph, name, products
        self._first, _ = products[0]

    def with_fixed_range(self, source: ir.Value, least: Floats, most: Floats) -> None:
        # A few channels are far larger than the rest. As in SmoothQuant, most of that spread is moved into the weights.
        sizes = np.maximum(most, -least)
        weight_sizes = np.max([np.abs(weight).max(1) for _, weight in self._products], axis=0)
        shrink = np.maximum(sizes, np.median(sizes) + 1e-6) ** _ALPHA / np.maximum(weight_sizes, 1e-6) ** (1 - _ALPHA)
        low = _HEADROOM * min((least / shrink).min(), 0)
        high = _HEADROOM * max((most / shrink).max(), 1e-6)
        smooth = self._add("smooth", "Mul", source, self._constant("shrink", 1 / shrink))
        quantised = self._quantised(smooth, low, high)
        self._replace(
            [
                self._product(number, quantised, weight * shrink[:, None], *node.inputs[2:])
                for number, (node, weight) in enumerate(self._products)
            ]
        )

    def with_range_of_each_token(self, source: ir.Value) -> None:
        is_signed = getattr(source.producer(), "op_type", None) != "Relu"
        sizes = self._add("sizes", "Abs", source) if is_signed else source
        largest = self._add("largest", "ReduceMax", sizes, self._constant("axes", [-1], np.int64))
        size = self._add("size", "Max", largest, self._constant("least", 1e-12))
        quantised = self._quantised(self._add("scaled", "Div", source, size), -128 / 127 if is_signed else 0, 1)
        self._replace(
            [
                self._add(f"restored{number}", "Mul", self._product(number, quantised, weight), size)
                for number, (_, weight) in enumerate(self._products)
            ]
        )

    def with_rows_in_bytes(self) -> None:
        """For a lookup in a table, in place of a product. Each row has a scale."""
        ((node, table),) = self._products
        steps = np.maximum(np.abs(table).max(1, keepdims=True), 1e-12) / 127
        rows = self._add("rows", "Gather", self._constant("bytes", np.round(table / steps), np.int8), node.inputs[1])
        row_steps = self._add("row_steps", "Gather", self._constant("steps", steps), node.inputs[1])
        floats = self._add("floats", "CastLike", rows, row_steps)
        self._replace([self._add("scaled", "Mul", floats, row_steps)])

    def _quantised(self, values: ir.Value, low: float, high: float) -> _Quantised:
        step = (high - low) / 255
        scale, zero = self._constant("step", step), self._constant("zero", round(-low / step), np.uint8)
        return _Quantised(self._add("input", "QuantizeLinear", values, scale, zero), scale, zero)

    def _product(self, number: int, given: _Quantised, weight: Floats, *bias: ir.Value | None) -> ir.Value:
        steps = np.maximum(np.abs(weight).max(0), 1e-12) / _LARGEST_WEIGHT
        table = self._constant(f"weight{number}", np.round(weight / steps), np.int8)
        inputs = given.values, table, given.scale, self._constant(f"steps{number}", steps), given.zero, None, *bias
        return self._add(f"product{number}", "MatMulIntegerToFloat", *inputs, domain=_RUNTIME)

    def _replace(self, results: Sequence[ir.Value]) -> None:
        for (node, _), result in zip(self._products, results, strict=True):
            node.outputs[0].replace_all_uses_with(result, replace_graph_outputs=True)
            self._graph.remove(node, safe=True)

    def _constant(self, label: str, array: Any, dtype: Any = np.float32) -> ir.Value:
        tensor = ir.tensor(np.array(array, dtype, order="C"), name=f"{self._name}.{label}")
        value = ir.val(tensor.name, tensor.dtype, np.shape(array), const_value=tensor)
        self._graph.register_initializer(value)
        return value

    def _add(self, label: str, kind: str, *inputs: ir.Value | None, domain: str = "") -> ir.Value:
        name = f"{self._name}.{label}"
        node = ir.node(kind, inputs, domain=domain, name=name, outputs=[ir.Value(name=name)])
        self._graph.insert_before(self._first, node)
        return node.outputs[0]
