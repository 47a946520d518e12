"""Fused losses: native kernels on the CPU and on CUDA, and plain torch elsewhere. See docs/kernels.md."""

from arnlu.ops.devices import describe_path
from arnlu.ops.losses import indexed_triplet_cosine_loss, paired_cosine_loss, triplet_cosine_loss

__all__ = ["describe_path", "indexed_triplet_cosine_loss", "paired_cosine_loss", "triplet_cosine_loss"]
