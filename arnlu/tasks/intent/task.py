"""The intent model: a shared encoder and a classifier."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from arnlu.errors import SettingsError
from arnlu.metrics.intent import intent_of
from arnlu.protocols import Encoder
from arnlu.records import Label, Record, Row
from arnlu.tasks.base import Example, Table, Task
from arnlu.tasks.intent.head import IntentHead, describe_intents
from arnlu.tasks.intent.settings import METHODS, IntentSettings
from arnlu.tasks.sentences import inference_batches, sentence_vectors

# Training keeps every token's activations, so one row must fit in memory. Prediction has no such limit.
MAX_TRAINING_CHARACTERS = 20_000


class Utterance(NamedTuple):
    """Where a row or a method has one transcript, it fills both streams."""

    gold: str
    asr: str
    label: Label


class IntentTask(Task):
    Settings = IntentSettings
    methods = METHODS
    predicts = ("intent",)

    def __init__(self, encoder: Encoder, settings: IntentSettings, schema: Record) -> None:
        super().__init__(encoder, settings, schema)
        if encoder.modality != "text":
            raise SettingsError(f"The intent task needs a text encoder, and this one reads {encoder.modality}.")
        self.intent = IntentHead(encoder.dim, settings, schema)

    @classmethod
    def examples(cls, rows: Sequence[Row], settings: IntentSettings) -> list[Example]:
        examples = []
        for row in rows:
            text, heard, label = row.transcripts().text, row.model_input(), intent_of(row)
            if text is None and settings.streams == "gold":
                raise row.missing('"text"')
            gold = heard if text is None or settings.streams == "asr" else text
            asr = gold if settings.streams == "gold" else heard
            size = max(len(gold), len(asr))
            if size > MAX_TRAINING_CHARACTERS:
                raise row.error(
                    f"the text has {size:,} characters, and the limit for training is {MAX_TRAINING_CHARACTERS:,}.",
                    "Split it into shorter rows.",
                )
            examples.append(Example(Utterance(gold, asr, label), size, (str(label),)))
        return examples

    @classmethod
    def describe(cls, examples: Sequence[Example], settings: IntentSettings) -> Record:
        return describe_intents([example.content.label for example in examples])

    def knows(self, label: str) -> bool:
        return label in self.intent.label_ids

    def lookup_tables(self) -> dict[Table, float]:
        return self.intent.lookup_tables()

    def losses(self, batch: Sequence[Utterance]) -> dict[str, Tensor]:
        places: dict[str, int] = {}  # a text that occurs twice, as when the recogniser was right, is encoded once
        gold = torch.tensor([places.setdefault(utterance.gold, len(places)) for utterance in batch])
        asr = torch.tensor([places.setdefault(utterance.asr, len(places)) for utterance in batch])
        texts, intents = list(places), [utterance.label for utterance in batch]
        return self.intent.losses(texts, sentence_vectors(self.encoder, texts), gold, asr, intents)

    @torch.inference_mode()
    def predict(self, rows: Sequence[Row]) -> list[Record]:
        texts = [row.model_input() for row in rows]
        answers: dict[str, Record] = {}
        for batch in inference_batches(texts):
            answers.update(zip(batch, self.intent.predict(batch, sentence_vectors(self.encoder, batch)), strict=True))
        return [dict(answers[text]) for text in texts]
