"""Puts the CUDA kernels, compiled for host threads, behind the gateway in place of the CPU ones."""

import ctypes
import os
import subprocess
from ctypes import c_float, c_int, c_int64, c_void_p
from pathlib import Path

import torch

from arnlu.ops import gateway

ROOT = Path(__file__).parents[2]


class Problem(ctypes.Structure):
    _fields_ = [
        *[("data", c_void_p * 3), ("stride", c_int64 * 3), ("rows", c_int64 * 3), ("index", c_void_p)],
        *[("terms", c_int64), ("dim", c_int64), ("matrices", c_int), ("arity", c_int), ("dtype", c_int)],
        *[("saved", c_void_p), ("scale", c_float)],
    ]


class Gradients(ctypes.Structure):
    _fields_ = [("upstream", c_void_p), ("data", c_void_p * 3), ("order", c_void_p)]


def as_struct(description):
    layouts, index, terms, dim, arity, dtype, saved, scale = description
    return Problem(*zip(*layouts, strict=True), index, terms, dim, len(layouts), arity, dtype, saved, scale)


class HostCuda:
    def __init__(self, folder):
        library = folder / "cuda_on_host.so"
        # The alignment check stands in for the fault that a misaligned vector load raises on a device.
        flags = ["-std=c++20", "-O1", "-shared", "-fPIC", "-pthread", "-fno-strict-aliasing"]
        flags += ["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]
        source = ROOT / "tests" / "native" / "cuda_on_host.cpp"
        subprocess.run([os.environ.get("CXX", "c++"), *flags, "-I", ROOT / "csrc", source, "-o", library], check=True)
        self.library = ctypes.CDLL(str(library))

    def forward(self, target, description, margin, loss):
        self.library.forward(ctypes.byref(as_struct(description)), c_float(margin), c_void_p(loss))

    def backward(self, target, description, upstream, outputs, order):
        problem = as_struct(description)
        if problem.index and problem.terms:  # the gateway sorts only for a real device
            slots = (c_int64 * (problem.terms * problem.arity)).from_address(problem.index)
            order = gateway.sorted_slots(torch.tensor(slots[:]).view(problem.terms, -1), problem.matrices)
        gradients = Gradients(upstream, tuple(outputs), order.data_ptr() if torch.is_tensor(order) else None)
        self.library.backward(ctypes.byref(problem), ctypes.byref(gradients))
