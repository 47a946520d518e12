"""The intent model: a shared encoder and a classifier."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from arnlu.audio.clips import Clip
from arnlu.protocols import Encoder
from arnlu.records import Label, Record, Row
from arnlu.records.labels import intent_of
from arnlu.tasks.base import Example, Table
from arnlu.tasks.inputs import Input, input_of, training_size, training_streams
from arnlu.tasks.intent.head import IntentHead, describe_intents
from arnlu.tasks.intent.settings import AUDIO_METHODS, METHODS, IntentSettings
from arnlu.tasks.torch_runtime import HeadSpec, NetworkTask, sentence_vectors


class Utterance(NamedTuple):
    """Where a row or a method has one transcript, it fills both streams."""

    gold: Input
    asr: Input
    label: Label


class IntentTask(NetworkTask):
    Settings = IntentSettings
    methods = METHODS
    audio_methods = AUDIO_METHODS
    predicts = ("intent",)
    predictor_name = "intent"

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

    @classmethod
    def clips(cls, batch: Sequence[Utterance]) -> list[Clip]:
        return [utterance.asr for utterance in batch if isinstance(utterance.asr, Clip)]

    def lookup_tables(self) -> dict[Table, float]:
        return self.intent.lookup_tables()

    def heads(self) -> dict[str, HeadSpec]:
        return self.intent.heads()

    def tables(self) -> dict[str, Tensor]:
        return self.intent.tables()

    def losses(self, batch: Sequence[Utterance]) -> dict[str, Tensor]:
        indices: dict[Input, int] = {}  # a text that occurs twice, as when the recogniser was right, is encoded once
        gold = torch.tensor([indices.setdefault(utterance.gold, len(indices)) for utterance in batch])
        asr = torch.tensor([indices.setdefault(utterance.asr, len(indices)) for utterance in batch])
        texts = list(indices)
        intents = [utterance.label for utterance in batch]
        return self.intent.losses(texts, sentence_vectors(self.encoder, texts), gold, asr, intents)
