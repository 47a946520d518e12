"""The intent model: a shared encoder and a classifier."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from arnlu.errors import InputError, SettingsError
from arnlu.metrics.intent import intent_of
from arnlu.protocols import Encoder
from arnlu.records import Label, Record, Row
from arnlu.tasks.base import Example, Task
from arnlu.tasks.intent.objective import Streams, intent_losses
from arnlu.tasks.intent.settings import METHODS, IntentSettings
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

    def losses(self, batch: Sequence[Utterance]) -> dict[str, Tensor]:
        places: dict[str, int] = {}  # a text that occurs twice, as when the recogniser was right, is encoded once
        gold = [places.setdefault(utterance.gold, len(places)) for utterance in batch]
        asr = [places.setdefault(self._augment(utterance), len(places)) for utterance in batch]
        vectors = sentence_vectors(self.encoder, list(places))
        streams = Streams(vectors, self.classifier(vectors), torch.tensor(gold), torch.tensor(asr))
        labels = torch.tensor([self._label_ids[str(utterance.label)] for utterance in batch])
        return intent_losses(streams, labels, self.settings)

    def _augment(self, utterance: Utterance) -> str:
        if not self.settings.word_dropout:
            return utterance.asr
        words = utterance.asr.split()
        kept = (torch.rand(len(words)) >= self.settings.word_dropout).tolist()
        return " ".join(word for word, keep in zip(words, kept, strict=True) if keep) or utterance.asr

    @torch.inference_mode()
    def predict(self, rows: Sequence[Row]) -> list[Record]:
        texts = [row.model_input() for row in rows]
        answers = {}
        for batch in inference_batches(texts):
            confidence, best = self.classifier(sentence_vectors(self.encoder, batch)).float().softmax(-1).max(-1)
            answers.update(zip(batch, zip(best.tolist(), confidence.tolist(), strict=True), strict=True))
        return [{"intent": self.labels[answers[text][0]], "confidence": round(answers[text][1], 4)} for text in texts]
