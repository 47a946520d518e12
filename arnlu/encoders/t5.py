"""T5 as a text encoder that can also write: `arnlu.protocols.Writer`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from torch import Tensor
from transformers import AutoModelForSeq2SeqLM

from arnlu.encoders.internals.t5 import output_scale, t5_pass
from arnlu.encoders.text import TextEncoder
from arnlu.errors import ModelError


class T5(TextEncoder):
    default_source = "google-t5/t5-small"
    model_class: ClassVar[Any] = AutoModelForSeq2SeqLM

    def __init__(self, source: str | None = None) -> None:
        super().__init__(source)
        config = self.model.config
        if config.model_type not in ("t5", "mt5"):
            raise ModelError(f'"{source}" is a {config.model_type} model.\nThe encoder "t5" takes T5, Flan-T5 and mT5.')
        self.start_token: int = config.decoder_start_token_id
        self.end_token: int = config.eos_token_id
        self.vocabulary_size: int = min(len(self.tokenizer), config.vocab_size)
        self.dropout = 0.0
        self.t5_pass = t5_pass(self.model)

    def text_of(self, ids: Sequence[int]) -> str:
        text: str = self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
        return text

    # The token tables stay as they are: their entries are about 20 in size, which no step of 1e-3 moves.

    def input_vectors(self, ids: Tensor) -> Tensor:
        table: Tensor = self.model.get_input_embeddings().weight
        return table.detach()[ids]

    def output_vectors(self, ids: Tensor) -> Tensor:
        table: Tensor = self.model.get_output_embeddings().weight
        return table.detach()[ids] * output_scale(self.model.config)

    def encode(self, vectors: Tensor, lengths: Sequence[int]) -> Tensor:
        return self.t5_pass.encode(vectors, lengths, self._dropout_rate)

    def decoder(self, memory: Tensor, lengths: Sequence[int]) -> Any:
        return self.t5_pass.decoder(memory, lengths, self._dropout_rate)

    @property
    def _dropout_rate(self) -> float:
        return self.dropout if self.training else 0.0
