"""Whisper's decoder, one token at a time, with the weights of the transformers model.

A clip's beams read its audio as the queries of one attention, so the audio's keys and values are never copied for
each beam. That copying is most of what beam search otherwise costs.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


class Decoder:
    def __init__(self, model: Any, audio: Tensor) -> None:
        """`audio` holds the encoder's states: (clips, frames, dim)."""
        self._decoder, self._vocabulary = model.get_decoder(), model.get_output_embeddings()
        self._heads: int = model.config.decoder_attention_heads
        layers = self._decoder.layers
        self._audio = [
            [self._split(project(audio)).contiguous() for project in (own.k_proj, own.v_proj)]
            for own in (layer.encoder_attn for layer in layers)
        ]
        self._past = [[self._split(audio[:, :0])] * 2 for _ in layers]
        self._position = 0

    def step(self, tokens: Tensor) -> Tensor:
        """From each beam's latest token, (clips, beams), to its state."""
        states: Tensor = self._decoder.embed_tokens(tokens) + self._decoder.embed_positions.weight[self._position]
        self._position += 1
        for layer, past, audio in zip(self._decoder.layers, self._past, self._audio, strict=True):
            own, normed = layer.self_attn, layer.self_attn_layer_norm(states).flatten(0, 1)[:, None]
            for side, project in enumerate((own.k_proj, own.v_proj)):
                past[side] = torch.cat([past[side], self._split(project(normed))], 2)
            states = states + self._attend(own, normed, *past).view_as(states)
            states = states + self._attend(layer.encoder_attn, layer.encoder_attn_layer_norm(states), *audio)
            states = states + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(states))))
        return states

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self._vocabulary(self._decoder.layer_norm(states))
        return logits.float()

    def keep(self, clips: Sequence[int], beams: Tensor) -> None:
        """Go on with these clips and these of all their beams. A clip may move only to an ended one's place."""
        self._past = [[side.index_select(0, beams) for side in past] for past in self._past]
        for audio in self._audio:
            for place, clip in enumerate(clips):
                for side in audio if place != clip else ():
                    side[place] = side[clip]
            audio[:] = [side[: len(clips)] for side in audio]

    def _attend(self, weights: Any, states: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        attended = scaled_dot_product_attention(self._split(weights.q_proj(states)), keys, values)
        merged: Tensor = weights.out_proj(attended.transpose(1, 2).flatten(2))
        return merged

    def _split(self, states: Tensor) -> Tensor:
        return torch.unflatten(states, -1, (self._heads, states.shape[-1] // self._heads)).transpose(1, 2)
