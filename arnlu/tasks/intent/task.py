"""The intent model: a shared encoder and a classifier."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from arnlu.audio.clips import Clip
from arnlu.protocols import Encoder
from arnlu.records import Label, Record, Row
from arnlu.records.labels import intent_of
from arnlu.tasks.base import Example, Table
from arnlu.tasks.inputs import Input, input_of, training_size, training_streams
from arnlu.tasks.intent.few_shot import few_shot_settings, light_training, start_prototypes
from arnlu.tasks.intent.head import IntentHead, describe_intents, set_up_encoder
from arnlu.tasks.intent.settings import AUDIO_METHODS, FEW_SHOT, METHODS, IntentSettings
from arnlu.tasks.intent.trials import Trials
from arnlu.tasks.torch_runtime import HeadSpec, NetworkTask, sentence_vectors

_ASR_PROB = 0.3
_NAME_PROB = 0.2
_FEW_SHOT_RATE_FACTOR = 2.0  # it takes few steps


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
        set_up_encoder(encoder, settings)
        self.intent = IntentHead(encoder.dim, settings, schema)
        if settings.head == "prototypes":
            self.rate_factor = _FEW_SHOT_RATE_FACTOR

    @classmethod
    def settings_for(cls, rows: Sequence[Row], settings: Record, chosen: Collection[str]) -> Record:
        suited = few_shot_settings(rows, settings, chosen) if FEW_SHOT in cls.methods else {}
        return suited and suited | light_training(rows, settings["batch_size"])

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
        return describe_intents([example.content.label for example in examples], settings)

    @classmethod
    def clips(cls, batch: Sequence[Utterance]) -> list[Clip]:
        return [utterance.asr for utterance in batch if isinstance(utterance.asr, Clip)]

    def prime(self, heard_rows: Callable[[], Sequence[Row]]) -> Trials | None:
        if self.settings.head != "prototypes":
            return None
        return start_prototypes(self.eval(), self.intent, heard_rows())

    def lookup_tables(self) -> dict[Table, float]:
        return self.intent.lookup_tables()

    def heads(self) -> dict[str, HeadSpec]:
        return self.intent.heads()

    def tables(self) -> dict[str, Tensor]:
        return self.intent.tables()

    def losses(self, batch: Sequence[Utterance]) -> dict[str, Tensor]:
        if self.settings.streams == "either":
            batch = self._sample_streams(batch)
        indices: dict[Input, int] = {}  # a text that occurs twice, as when the recogniser was right, is encoded once
        gold = torch.tensor([indices.setdefault(utterance.gold, len(indices)) for utterance in batch])
        asr = torch.tensor([indices.setdefault(utterance.asr, len(indices)) for utterance in batch])
        texts = list(indices)
        intents = [utterance.label for utterance in batch]
        anchors = self.intent.draw_anchors()
        vectors = sentence_vectors(self.encoder, [*texts, *anchors])
        losses = self.intent.losses(texts, vectors[: len(texts)], gold, asr, intents)
        if anchors:
            losses["anchor"] = self.intent.anchor_loss(anchors, vectors[len(texts) :])
        return losses

    def _sample_streams(self, batch: Sequence[Utterance]) -> list[Utterance]:
        """One transcript of each row, so that a step costs half as much, and now and then its intent's name too."""
        sampled = []
        for utterance, (asr_draw, name_draw) in zip(batch, torch.rand(len(batch), 2).tolist(), strict=True):
            text = utterance.asr if asr_draw < _ASR_PROB else utterance.gold
            sampled.append(Utterance(text, text, utterance.label))
            if name_draw < _NAME_PROB and (name := self.intent.names.get(str(utterance.label))):
                sampled.append(Utterance(name, name, utterance.label))
        return sampled
