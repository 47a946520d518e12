"""The intent model: a shared encoder and a classifier."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from arnlu.protocols import Encoder
from arnlu.records import Label, Record, Row
from arnlu.records.labels import intent_of
from arnlu.tasks.base import Example, Table, Task
from arnlu.tasks.inputs import Input, input_of, training_size, training_streams
from arnlu.tasks.intent.head import IntentHead, describe_intents
from arnlu.tasks.intent.settings import AUDIO_METHODS, METHODS, IntentSettings
from arnlu.tasks.sentences import inference_batches, sentence_vectors
from arnlu.tokenization.batches import in_order


class Utterance(NamedTuple):
    """Where a row or a method has one transcript, it fills both streams."""

    gold: Input
    asr: Input
    label: Label


class IntentTask(Task):
    Settings = IntentSettings
    methods = METHODS
    audio_methods = AUDIO_METHODS
    predicts = ("intent",)

    def __init__(self, encoder: Encoder, settings: IntentSettings, schema: Record) -> None:
        super().__init__(encoder, settings, schema)
        self.intent = IntentHead(encoder.dim, settings, schema)

    @classmethod
    def examples(cls, rows: Sequence[Row], settings: IntentSettings) -> list[Example]:
        examples = []
        for row in rows:
            gold, asr = map(input_of, training_streams(row, settings.streams))
            label = intent_of(row)
            examples.append(Example(Utterance(gold, asr, label), training_size(row, gold, asr), (str(label),)))
        return examples

    @classmethod
    def describe(cls, examples: Sequence[Example], settings: IntentSettings) -> Record:
        return describe_intents([example.content.label for example in examples])

    def knows(self, label: str) -> bool:
        return label in self.intent.label_ids

    def lookup_tables(self) -> dict[Table, float]:
        return self.intent.lookup_tables()

    def losses(self, batch: Sequence[Utterance]) -> dict[str, Tensor]:
        places: dict[Input, int] = {}  # a text that occurs twice, as when the recogniser was right, is encoded once
        gold = torch.tensor([places.setdefault(utterance.gold, len(places)) for utterance in batch])
        asr = torch.tensor([places.setdefault(utterance.asr, len(places)) for utterance in batch])
        texts, intents = list(places), [utterance.label for utterance in batch]
        return self.intent.losses(texts, sentence_vectors(self.encoder, texts), gold, asr, intents)

    @torch.inference_mode()
    def predict(self, rows: Sequence[Row]) -> list[Record]:
        texts = list(map(input_of, rows))
        batches = inference_batches(texts)
        return in_order(
            texts, ((own, self.intent.predict(own, sentence_vectors(self.encoder, own))) for own in batches)
        )
