from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoFeatureExtractor, HubertModel


class Hubert(torch.nn.Module):
    modality = "audio"

    def __init__(self, source: str | None) -> None:
        super().__init__()
        source = source or "facebook/hubert-base-ls960"
        # SpecAugment draws from numpy, which the training loop does not seed, and it refuses short clips.
        options = {"apply_spec_augment": False, "attn_implementation": "sdpa"}  # a config could name a hub's code
        self.model = HubertModel.from_pretrained(source, dtype=torch.float32, **options)
        self.features = AutoFeatureExtractor.from_pretrained(source, trust_remote_code=False)
        self.dim, self.sample_rate = self.model.config.hidden_size, self.features.sampling_rate

    def prepare(self, inputs: Sequence[np.ndarray]) -> list[torch.Tensor]:
        clips = (np.pad(clip, (0, max(0, 800 - len(clip)))) for clip in inputs)  # two frames at least
        batches = (self.features(clip, sampling_rate=self.sample_rate, return_tensors="pt") for clip in clips)
        return [batch.input_values.to(self.model.device) for batch in batches]

    def forward(self, batch: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        # Each clip alone, since HuBERT's group norm would read padding; a long one in equal parts of under 20 s.
        parts = [clip.tensor_split(1 + clip.shape[1] // (20 * self.sample_rate), dim=1) for clip in batch]
        states = [torch.cat([self.model(part).last_hidden_state[0] for part in own]) for own in parts]
        masks = [each.new_ones(len(each), dtype=torch.bool) for each in states]
        return pad_sequence(states, batch_first=True), pad_sequence(masks, batch_first=True)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.features.save_pretrained(folder)
