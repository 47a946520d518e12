"""The forward pass of wav2vec2, HuBERT and WavLM, such that a clip's states do not depend on its batch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from arnlu.audio.reading import Samples

_SHORTEST = 400  # samples: the front end's receptive field


def front_end(model: Any, clip: Samples, *, normalise: bool) -> Tensor:
    """One clip's frames. The base models normalise over time, so padding would change them, mask or not."""
    samples = torch.from_numpy(clip).to(model.device)
    samples = pad(samples, (0, max(0, _SHORTEST - len(samples))))
    if normalise:
        samples = (samples - samples.mean()) / (samples.var(correction=0) + 1e-7).sqrt()
    frames: Tensor = model.feature_extractor(samples[None].to(model.dtype))[0].T
    return frames


def frame_states(model: Any, frames: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """States of shape (clips, frames, dim), and a mask that is true where they are not padding."""
    padded = pad_sequence(list(frames), batch_first=True)
    mask = (torch.arange(padded.shape[1]) < torch.tensor([len(each) for each in frames])[:, None]).to(padded.device)
    projected = model.feature_projection(padded)
    states = projected[0] if isinstance(projected, tuple) else projected  # HuBERT returns no second value
    return model.encoder(states, attention_mask=mask).last_hidden_state, mask
