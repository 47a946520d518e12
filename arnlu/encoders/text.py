"""Text encoders from the Hugging Face hub or a folder."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import torch
from torch import Tensor, nn
from transformers import AutoModel

from arnlu.encoders.internals.bert import first_position, text_pass
from arnlu.encoders.packing import Packing, pack
from arnlu.encoders.pretrained import load_pretrained, quiet_transformers, read_pooling
from arnlu.errors import SettingsError
from arnlu.ops import padding
from arnlu.ops.hardware import batch_factor
from arnlu.tokenization.batches import bounded_batches
from arnlu.tokenization.reader import WindowReader
from arnlu.tokenization.tokens import Framing, Window, Windower

_LONGEST_WINDOW = 512
_PASS_TOKENS = 8192  # so that one long text does not make memory grow


class TextEncoder(nn.Module, WindowReader[Tensor]):
    """Any model that `transformers.AutoModel` loads. Long text is read in consecutive windows, never cut."""

    modality = "text"
    default_source: ClassVar[str | None] = None
    default_pooling: ClassVar[str | None] = None
    model_class: ClassVar[Any] = AutoModel

    take = staticmethod(padding.take)
    segment_means = staticmethod(padding.segment_means)

    def __init__(self, source: str | None = None) -> None:
        super().__init__()
        source = source or self.default_source
        if source is None:
            raise SettingsError('The encoder "hf" needs a hub id or a folder, as in hf:FacebookAI/xlm-roberta-base.')
        self.tokenizer, self.model = load_pretrained(source, self.model_class)
        self.dim: int = self.model.config.hidden_size
        positions = getattr(self.model.config, "max_position_embeddings", None) or 0
        longest = positions - first_position(self.model) if positions > 0 else _LONGEST_WINDOW
        framing = _framing_of(self.tokenizer, min(longest, self.tokenizer.model_max_length, _LONGEST_WINDOW))
        self.windower = Windower(partial(_token_ids, self.tokenizer), framing)
        self.forward_pass = text_pass(self.model, self.windower(["a b"])[0][0])
        self.fp16_is_safe = self.forward_pass.is_bert
        self.reads_lattices = self.forward_pass.reads_lattices

    @classmethod
    def sentence_pooling(cls, source: str | None) -> str | None:
        """How the model was trained to make a sentence's vector: "mean" or "first". None if it never was."""
        return read_pooling(source) if source else cls.default_pooling

    def pool_by_mean(self) -> None:
        """From now on, a window's vector is the mean of its tokens' states."""
        self.forward_pass.pools_by_mean = True
        self.windower.framing = msgspec.structs.replace(self.windower.framing, pools_by_mean=True)

    def sparse_embeddings(self) -> list[nn.Embedding]:
        """Tables that are only ever looked up, so that the optimiser may skip the rows that a batch did not use."""
        return self.forward_pass.sparse_embeddings()

    def prepare(self, inputs: Sequence[str]) -> list[list[Window]]:
        return self.windower(inputs, remember=self.training)

    def forward(self, texts: Sequence[Sequence[Window]]) -> tuple[Tensor, Tensor]:
        states = self.token_states(list(chain.from_iterable(texts)))
        return padding.padded(states.split([sum(map(len, windows)) for windows in texts]))

    def token_states(self, windows: Sequence[Window]) -> Tensor:
        return self._in_passes(self.forward_pass.token_states, windows)

    def window_vectors(self, windows: Sequence[Window]) -> Tensor:
        return self._in_passes(self.forward_pass.window_vectors, windows)

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)

    def _in_passes(self, forward: Callable[[Tensor, Packing], Tensor], windows: Sequence[Window]) -> Tensor:
        device = self.model.device
        passes = bounded_batches(windows, len, _PASS_TOKENS * batch_factor(device), keep_order=True)
        return torch.cat([forward(*pack(batch, device)) for batch in passes])


class Bert(TextEncoder):
    default_source = "google-bert/bert-base-uncased"


class Roberta(TextEncoder):
    default_source = "FacebookAI/roberta-base"


class DistilBert(TextEncoder):
    default_source = "distilbert/distilbert-base-uncased"


class MiniLm(TextEncoder):
    default_source = "sentence-transformers/all-MiniLM-L6-v2"
    default_pooling = "mean"


class Multilingual(TextEncoder):
    """MiniLM for some fifty languages.

    Its table of 250,000 tokens is four fifths of its weights, and one language uses few of its rows. The table is not
    trained, which keeps it out of the optimiser and the checkpoints.
    """

    default_source = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    default_pooling = "mean"

    def __init__(self, source: str | None = None) -> None:
        super().__init__(source)
        self.model.get_input_embeddings().requires_grad_(False)


def _framing_of(tokenizer: Any, limit: int) -> Framing:
    """Where the special tokens go is read off a sample, which works for every family of tokenizer."""
    sample = tokenizer("a", return_special_tokens_mask=True)
    special = sample["special_tokens_mask"]
    before = sample["input_ids"][: special.index(0)]
    after = sample["input_ids"][len(special) - special[::-1].index(0) :]
    space = tokenizer.convert_tokens_to_ids("▁")
    has_space = space is not None and tokenizer.convert_ids_to_tokens(space) == "▁"
    room = limit - len(before) - len(after)
    return Framing(before, after, room, tokenizer.eos_token_id or 0, space if has_space else None)


def _token_ids(tokenizer: Any, texts: list[str]) -> list[Window]:
    options = {"return_attention_mask": False, "return_token_type_ids": False, "verbose": False}
    ids: list[Window] = tokenizer(texts, add_special_tokens=False, **options)["input_ids"]
    return ids
