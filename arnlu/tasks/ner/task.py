"""The entity model: a text encoder under BINDER, a tagger or both."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self, cast

import msgspec
import numpy as np
import torch
from torch import Tensor

from arnlu.errors import SettingsError
from arnlu.ops import paired_cosine_loss
from arnlu.protocols import Encoder, WordEncoder
from arnlu.records import Record, Row
from arnlu.tasks.base import Example, Task
from arnlu.tasks.ner.binder import Binder
from arnlu.tasks.ner.decoding import EntityFinder, Head, checked_threshold
from arnlu.tasks.ner.examples import Pair, pieces, read_pair
from arnlu.tasks.ner.reading import Reading, mean_summaries, read
from arnlu.tasks.ner.schema import describe_entities
from arnlu.tasks.ner.settings import METHODS, NerSettings
from arnlu.tasks.ner.tagger import Tagger
from arnlu.tasks.ner.targets import Targets, make_targets
from arnlu.tasks.sentences import inference_batches, sentence_vectors
from arnlu.tokenization.batches import in_order
from arnlu.tokenization.words import Sentence, tokenise


def _on_host(head: Callable[..., Tensor] | None) -> Head | None:
    return (lambda *given: head(*given).cpu().numpy()) if head else None


class NerTask(Task):
    Settings = NerSettings
    methods = METHODS
    predicts: tuple[str, ...] = ("entities",)
    rate_factor = 2.0  # every token's state has to change, and not just that of [CLS]
    file_settings = ("descriptions",)
    type_states: Tensor

    def __init__(self, encoder: Encoder, settings: NerSettings, schema: Record) -> None:
        super().__init__(encoder, settings, schema)
        if not isinstance(encoder, WordEncoder):
            raise SettingsError(
                "Entities need a text encoder with room, word_ids and read, and this one lacks them.\n"
                "Use a built-in one, or see docs/plugins.md."
            )
        self.settings, self.schema = settings, schema
        self.descriptions: dict[str, str] = schema["types"]
        self.types = list(self.descriptions)
        self._type_ids = {label: index for index, label in enumerate(self.types)}
        self.nested: bool = schema["nested"]
        self.binder = Binder(encoder.dim, schema["max_width"]) if settings.finder != "tagger" else None
        # One tag a word cannot vote for an entity that lies within another.
        self.tagger = Tagger(encoder.dim, len(self.types)) if settings.finder != "binder" and not self.nested else None
        self.type_encoder: Encoder | None = None
        self._twin_marks: Tensor | float = 0.0
        if self.binder:
            self.register_buffer("type_states", torch.zeros(len(self.types), encoder.dim))

    @classmethod
    def examples(cls, rows: Sequence[Row], settings: NerSettings) -> list[Example]:
        pairs = (read_pair(row, settings) for row in rows)
        return [Example(pair, pair.size, tuple(sorted({each.label for each in pair.gold.mentions}))) for pair in pairs]

    @classmethod
    def pieces(cls, example: Example) -> list[Example]:
        return [Example(piece, piece.size) for piece in pieces(example.content)]

    @classmethod
    def describe(cls, examples: Sequence[Example], settings: NerSettings) -> Record:
        return describe_entities([example.content for example in examples], settings)

    def knows(self, label: str) -> bool:
        return label in self._type_ids

    def adjust(self, key: str, value: Any) -> None:
        if key != "threshold":
            super().adjust(key, value)
        self.settings = msgspec.structs.replace(self.settings, threshold=checked_threshold(value))

    def begin_training(self) -> None:
        if not self.binder:
            return
        with torch.no_grad():
            states = self._describe_types(self.eval().encoder)
        # Types whose descriptions read alike, as two in a script that the encoder lacks do, could never part.
        is_twin = (torch.cdist(states.double(), states.double()) < 1e-3).tril(-1).any(1, keepdim=True)
        self._twin_marks = torch.randn_like(states) * is_twin
        if self.settings.type_encoder == "trained":
            self.type_encoder = copy.deepcopy(self.encoder)
        else:
            # Short descriptions share most of their vector. What sets them apart is what the model needs.
            states += self._twin_marks
            spread = states - states.mean(0) if len(states) > 1 else states
            self.type_states.copy_(spread / spread.square().mean().sqrt().clamp(min=1e-6))

    def end_training(self) -> None:
        self.eval()
        self.type_encoder = None

    def pretrained(self) -> list[Encoder]:
        return [self.encoder, *filter(None, [self.type_encoder])]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.type_encoder and not mode:  # once, and not at each prediction
            with torch.no_grad():
                self.type_states.copy_(self._describe_types(self.type_encoder))
        return self

    def losses(self, batch: Sequence[Pair]) -> dict[str, Tensor]:
        return self.entity_losses(*self.read_batch(self.drawn(batch)))

    def drawn(self, batch: Sequence[Pair]) -> Sequence[Pair]:
        """With streams = "either", one transcript of each row, by lot: a step then costs no more than on gold text."""
        if self.settings.streams != "either":
            return batch
        sides = torch.randint(2, (len(batch),)).tolist()
        return [Pair(pair[side], pair[side]) for pair, side in zip(batch, sides, strict=True)]

    def read_batch(self, batch: Sequence[Pair]) -> tuple[Reading, Targets]:
        texts = list(dict.fromkeys(stream.text for pair in batch for stream in pair))
        sentences = dict(zip(texts, self._tokenise(texts), strict=True))
        widest = self.binder.max_width if self.binder else None
        targets = make_targets(batch, sentences, self._type_ids, self.settings.streams == "both", widest)
        return self._read(targets.sentences), targets

    def entity_losses(self, reading: Reading, targets: Targets) -> dict[str, Tensor]:
        """L_B(gold) + L_B(asr) + e1 * L_CLS + e2 * L_Span, and the tagger's cross-entropy."""
        settings, losses = self.settings, {}
        types = self._describe_types(self.type_encoder) if self.type_encoder else getattr(self, "type_states", None)
        with torch.autocast(reading.first.device.type, enabled=False):  # scaled cosines are too fine for bf16
            if self.binder:
                losses["binder"], spans = self.binder.losses(reading, targets, cast(Tensor, types).float())
                if settings.span_weight:
                    apart = paired_cosine_loss(spans, spans, torch.from_numpy(targets.links), "sum")
                    losses["span"] = settings.span_weight * apart / len(targets.gold)
            if self.tagger:
                losses["tagger"] = self.tagger.loss(reading, targets)
        if settings.sentence_weight:
            vectors, pairs = mean_summaries(reading), np.stack([targets.gold, targets.asr], axis=1)
            losses["sentence"] = settings.sentence_weight * paired_cosine_loss(
                vectors, vectors, torch.from_numpy(pairs)
            )
        return losses

    @torch.inference_mode()
    def predict(self, rows: Sequence[Row]) -> list[Record]:
        texts = [row.model_input() for row in rows]
        finder = EntityFinder(self.schema, self.settings.threshold, *map(_on_host, self.heads()))

        def answer(batch: Sequence[str]) -> Iterator[Record]:
            sentences = self._tokenise(batch)
            reading = self._read(sentences)
            return self.answers(batch, reading, finder(batch, sentences, reading))

        return in_order(texts, ((batch, answer(batch)) for batch in inference_batches(texts)))

    def heads(self) -> tuple[Callable[..., Tensor] | None, Callable[..., Tensor] | None]:
        """The tagger and BINDER, as `EntityFinder` calls them."""
        if not self.binder:
            return self.tagger, None
        return self.tagger, partial(self.binder.chances, self.binder.type_vectors(self.type_states)[-1])

    def answers(self, texts: Sequence[str], reading: Reading, entities: Iterator[Record]) -> Iterator[Record]:
        return entities

    def _tokenise(self, texts: Sequence[str]) -> list[Sentence]:
        return tokenise(cast(WordEncoder, self.encoder), texts, as_written=self.settings.as_written)

    def _read(self, sentences: Sequence[Sentence]) -> Reading:
        return read(cast(WordEncoder, self.encoder), sentences, self.settings.window)

    def _describe_types(self, encoder: Encoder) -> Tensor:
        return sentence_vectors(encoder, list(self.descriptions.values())) + self._twin_marks
