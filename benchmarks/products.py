"""A training step with arnlu's matrix products, beside the best that torch can be made to do in their place.

    python benchmarks/products.py ROWS ENCODER bf16|fp32|avx2 STEPS

prints CPU milliseconds a step. Run it with OMP_NUM_THREADS=1. "avx2" is fp32, with no wider instructions for anyone.
For the encoder t5, ROWS are dialogues.
"""

import os
import sys
import time

if "avx2" in sys.argv:
    os.environ |= {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}

from itertools import islice

import loops
import torch

from arnlu import registry
from arnlu.encoders.internals import bert, t5
from arnlu.ops import gateway, linear
from arnlu.records import read_rows
from arnlu.training.allocator import reusing_memory
from arnlu.training.plan import plan_epoch


class OneDnnLinear(torch.autograd.Function):
    """In fp32 torch multiplies with MKL. This makes it use oneDNN, as it does in bf16."""

    @staticmethod
    def product(left, right, bias=None):
        return torch.ops.mkldnn._linear_pointwise(left.contiguous(), right.T, bias, "none", [], "")

    @staticmethod
    def forward(ctx, inputs, weight, bias):
        ctx.save_for_backward(inputs, weight)
        return OneDnnLinear.product(inputs, weight.T, bias)

    @staticmethod
    def backward(ctx, upstream):
        inputs, weight = ctx.saved_tensors
        bias_gradient = upstream.sum(0) if ctx.needs_input_grad[2] else None
        return OneDnnLinear.product(upstream, weight), OneDnnLinear.product(upstream.T, inputs), bias_gradient


def stock(inputs, layer):
    return layer(inputs)


def through_onednn(inputs, layer):
    return OneDnnLinear.apply(inputs, layer.weight, layer.bias)


def use(multiply):
    def feed_forward(inputs, up, down):
        return multiply(torch.nn.functional.gelu(multiply(inputs, up)), down)

    linear.prefers_kernel = multiply is linear.linear
    bert.linear = t5.linear = multiply
    bert.gelu_feed_forward = linear.gelu_feed_forward if multiply is linear.linear else feed_forward


@reusing_memory()
def main(source, encoder, precision, steps):
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    if precision == "avx2":
        gateway.simd_level = gateway.SIMD_NAMES.index("AVX2")
    rows = [{"intent": str(row.number % 7), **row.fields} for row in islice(read_rows(source), 3200)]
    settings = {"task": "dst", "own_states": 0} if encoder == "t5" else {"method": "paper"}
    loop, examples = loops.training_loop(rows, settings, registry.find("encoder", encoder)(None), dtype=dtype)
    plan = plan_epoch([example.size for example in examples], loop.settings.batch_size, 0, 0)
    plan.sort(key=lambda batch: examples[batch[0]].size)
    batches = [plan[int((rank + 0.5) * len(plan) / int(steps))] for rank in range(int(steps))]

    # oneDNN makes code for each new number of tokens. A repeat of the batch shows the most that padding could save.
    contenders = {"arnlu": linear.linear, "torch": stock}
    if precision == "bf16":
        contenders["torch, shape seen before"] = stock
    else:
        contenders |= {"oneDNN": through_onednn, "oneDNN, shape seen before": through_onednn}
    seconds = dict.fromkeys(contenders, 0.0)
    loop.step([examples[index] for index in batches[-1]], 0.5)
    for batch in batches:
        use(linear.linear)
        loop.step([examples[index] for index in batch], 0.5)  # so that none of them pays for tokenising
        for name, multiply in contenders.items():
            use(multiply)
            started = time.process_time()
            loop.step([examples[index] for index in batch], 0.5)
            seconds[name] += time.process_time() - started
    for name, total in seconds.items():
        print(f"{name}: {1000 * total / len(batches):.0f} ms, {total / seconds['arnlu']:.2f} times arnlu's")


if __name__ == "__main__":
    main(*sys.argv[1:])
