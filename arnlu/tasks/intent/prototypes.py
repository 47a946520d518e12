"""A classifier that holds one direction for each intent, and scores a sentence by its cosine with each."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

_SCALE = 15.0  # cosines alone differ too little for a softmax


class Prototypes(nn.Module):
    def __init__(self, directions: Tensor) -> None:
        super().__init__()
        self.directions = nn.Parameter(directions)

    def forward(self, vectors: Tensor) -> Tensor:
        """Logits, of shape (vectors, intents)."""
        with torch.autocast(vectors.device.type, enabled=False):  # scaled cosines are too fine for bf16
            return _SCALE * normalize(vectors.float(), dim=-1) @ normalize(self.directions, dim=-1).T
