"""The intent model: a shared encoder and a classifier."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from arnlu.errors import InputError, SettingsError
from arnlu.metrics.intent import intent_of
from arnlu.protocols import Encoder
from arnlu.records import Label, Record, Row
from arnlu.tasks.base import Example, Table, Task
from arnlu.tasks.intent.objective import Streams, intent_losses
from arnlu.tasks.intent.settings import METHODS, IntentSettings
from arnlu.tasks.intent.spelling import SpellingClassifier
from arnlu.tasks.sentences import inference_batches, sentence_vectors

# Training keeps every token's activations, so one row must fit in memory. Prediction has no such limit.
MAX_TRAINING_CHARACTERS = 20_000

log = logging.getLogger(__name__)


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
        self.settings = settings
        self.labels: list[Label] = schema["labels"]
        self._label_ids = {str(label): index for index, label in enumerate(self.labels)}
        hidden = [nn.Linear(encoder.dim, encoder.dim), nn.GELU()] if settings.head == "mlp" else []
        self.classifier = nn.Sequential(*hidden, nn.Dropout(0.1), nn.Linear(encoder.dim, len(self.labels)))
        self.spelling = SpellingClassifier(len(self.labels)) if settings.spelling_weight else None

    @classmethod
    def examples(cls, rows: Sequence[Row], settings: IntentSettings) -> list[Example]:
        examples, without_asr = [], 0
        for row in rows:
            text, heard, label = row.transcripts().text, row.model_input(), intent_of(row)
            if text is None and settings.streams == "gold":
                raise row.missing('"text"')
            without_asr += row.fields.get("asr") is None
            gold = heard if text is None or settings.streams == "asr" else text
            asr = gold if settings.streams == "gold" else heard
            size = max(len(gold), len(asr))
            if size > MAX_TRAINING_CHARACTERS:
                raise row.error(
                    f"the text has {size:,} characters, and the limit for training is {MAX_TRAINING_CHARACTERS:,}.",
                    "Split it into shorter rows.",
                )
            examples.append(Example(Utterance(gold, asr, label), size, str(label)))
        if without_asr and settings.streams != "gold":
            place = f" of {rows[0].file}" if rows[0].file else ""
            log.info(f'{without_asr:,} of the {len(rows):,} rows{place} have no "asr"; "text" is used in its place.')
        return examples

    @classmethod
    def describe(cls, examples: Sequence[Example]) -> Record:
        labels = {example.label: example.content.label for example in examples}
        if len(labels) < 2:
            raise InputError(
                f'Every training row has the intent "{examples[0].label}".\nA classifier needs two or more.'
            )
        return {"labels": [labels[name] for name in sorted(labels)]}

    def lookup_tables(self) -> dict[Table, float]:
        return {self.spelling.table: self.settings.spelling_learning_rate} if self.spelling else {}

    def losses(self, batch: Sequence[Utterance]) -> dict[str, Tensor]:
        places: dict[str, int] = {}  # a text that occurs twice, as when the recogniser was right, is encoded once
        gold = torch.tensor([places.setdefault(utterance.gold, len(places)) for utterance in batch])
        asr = torch.tensor([places.setdefault(utterance.asr, len(places)) for utterance in batch])
        labels = torch.tensor([self._label_ids[str(utterance.label)] for utterance in batch])
        texts = list(places)
        vectors = sentence_vectors(self.encoder, texts)
        losses = intent_losses(Streams(vectors, self.classifier(vectors), gold, asr), labels, self.settings)
        if self.spelling:
            # Trained apart, so that neither classifier leans on the other and their errors stay different.
            logits = self.spelling(texts)[torch.cat([gold, asr])]
            losses["spelling"] = cross_entropy(logits, labels.repeat(2).to(logits.device))
        return losses

    @torch.inference_mode()
    def predict(self, rows: Sequence[Row]) -> list[Record]:
        texts = [row.model_input() for row in rows]
        answers: dict[str, tuple[int, float]] = {}
        for batch in inference_batches(texts):
            logits = self.classifier(sentence_vectors(self.encoder, batch)).float()
            if self.spelling:
                logits += self.settings.spelling_weight * self.spelling(batch)
            confidence, best = logits.softmax(-1).max(-1)
            answers.update(zip(batch, zip(best.tolist(), confidence.tolist(), strict=True), strict=True))
        return [{"intent": self.labels[answers[text][0]], "confidence": round(answers[text][1], 4)} for text in texts]
