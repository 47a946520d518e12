"""Text encoders from the Hugging Face hub or a folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AutoModel

from arnlu.encoders.packed import PackedTransformer, first_position
from arnlu.encoders.pretrained import load_pretrained, quiet_transformers
from arnlu.encoders.tokens import Packed, framing_of, pack, passes, token_ids
from arnlu.errors import SettingsError
from arnlu.ops.padding import padded
from arnlu.tokenization.tokens import Windower

_LONGEST_WINDOW = 512


class TextBatch(NamedTuple):
    passes: list[Packed]
    windows: list[int]  # how many each text has
    tokens: list[int]  # likewise


class TextEncoder(nn.Module):
    """Any model that `transformers.AutoModel` loads. Long text is read in consecutive windows, never cut."""

    modality = "text"
    default_source: ClassVar[str | None] = None
    model_class: ClassVar[Any] = AutoModel

    def __init__(self, source: str | None = None) -> None:
        super().__init__()
        source = source or self.default_source
        if source is None:
            raise SettingsError('The encoder "hf" needs a hub id or a folder, as in hf:FacebookAI/xlm-roberta-base.')
        self.tokenizer, self.model = load_pretrained(source, self.model_class)
        config = self.model.config
        self.dim: int = config.hidden_size
        positions = getattr(config, "max_position_embeddings", None) or 0
        room = positions - first_position(self.model) if positions > 0 else _LONGEST_WINDOW
        framing = framing_of(self.tokenizer, min(room, self.tokenizer.model_max_length, _LONGEST_WINDOW))
        self.windower, self.room = Windower(partial(token_ids, self.tokenizer), framing), framing.room
        self._packed = PackedTransformer(self.model) if PackedTransformer.supports(config) else None

    def sparse_embeddings(self) -> list[nn.Embedding]:
        """Tables that are only ever looked up, so that the optimiser may skip the rows that a batch did not use."""
        return [self.model.embeddings.word_embeddings] if self._packed else []

    def prepare(self, inputs: Sequence[str]) -> TextBatch:
        texts = self.windower(inputs, remember=self.training)
        windows = [window for text in texts for window in text]
        device = self.model.device
        return TextBatch(
            [pack(part, device) for part in passes(windows)],
            [len(text) for text in texts],
            [sum(map(len, text)) for text in texts],
        )

    def forward(self, batch: TextBatch) -> tuple[Tensor, Tensor]:
        states = torch.cat([self.token_states(part) for part in batch.passes])
        return padded(states.split(batch.tokens))

    def pool(self, batch: TextBatch) -> Tensor:
        """One vector a text: the mean of its windows' vectors."""
        vectors = torch.cat([self.window_vectors(part) for part in batch.passes])
        if len(vectors) == len(batch.windows):
            return vectors
        return torch.stack([windows.mean(0) for windows in vectors.split(batch.windows)])

    def word_ids(self, words: Sequence[str]) -> list[list[int]]:
        return self.windower.word_ids(words)

    def read(self, windows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """A vector for each window, and the states of the windows' own tokens."""
        framed, (starts, own) = list(map(self.windower.framed, windows)), self.windower.own_tokens(windows)
        states = torch.cat([self.token_states(pack(part, self.model.device)) for part in passes(framed)])
        first, inner = (states.index_select(0, torch.from_numpy(each).to(states.device)) for each in (starts, own))
        if self.windower.framing.before:
            return first, inner
        return torch.stack([window.mean(0) for window in states.split(list(map(len, framed)))]), inner

    def token_states(self, batch: Packed) -> Tensor:
        if self._packed:
            return self._packed(batch)
        reader = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        ids = batch.padded(batch.ids).masked_fill(~batch.mask, self.tokenizer.pad_token_id or 0)
        return batch.unpadded(reader(input_ids=ids, attention_mask=batch.mask.long()).last_hidden_state)

    def window_vectors(self, batch: Packed) -> Tensor:
        if self._packed:
            return self._packed(batch, first_only=True)  # [CLS]
        # Other models may have no such token, or may read from left to right.
        return batch.padded(self.token_states(batch)).sum(1) / batch.mask.sum(1, keepdim=True)

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)


class Bert(TextEncoder):
    default_source = "google-bert/bert-base-uncased"


class Roberta(TextEncoder):
    default_source = "FacebookAI/roberta-base"


class DistilBert(TextEncoder):
    default_source = "distilbert/distilbert-base-uncased"


class MiniLm(TextEncoder):
    default_source = "sentence-transformers/all-MiniLM-L6-v2"
