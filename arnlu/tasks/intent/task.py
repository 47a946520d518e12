"""The intent model: a shared encoder and a classifier."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from arnlu.alignment.confusion import ConfusionNetwork
from arnlu.audio.clips import Clip
from arnlu.protocols import Encoder
from arnlu.records import Label, Record, Row
from arnlu.records.labels import intent_of
from arnlu.tasks.base import Example, Table
from arnlu.tasks.inputs import Input, doubts_in, input_of, training_size, training_streams
from arnlu.tasks.intent.few_shot import few_shot_settings, light_training, start_prototypes
from arnlu.tasks.intent.head import IntentHead, describe_intents, set_up_encoder
from arnlu.tasks.intent.lists import folded_vectors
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
    network: ConfusionNetwork | None = None  # of `asr`, if any of its words is in doubt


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
            gold_row, asr_row = training_streams(row, settings.streams)
            gold, asr, label = input_of(gold_row), input_of(asr_row), intent_of(row)
            utterance = Utterance(gold, asr, label, doubts_in(asr_row) if settings.train_on_nbest else None)
            examples.append(Example(utterance, training_size(row, gold, asr), (str(label),)))
        return examples

    @classmethod
    def learns_from_lists(cls, settings: IntentSettings) -> bool:
        return settings.train_on_nbest and cls.reads_asr(settings)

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
        # A text that occurs twice, as when the recogniser was right, is encoded once.
        indices: dict[Input | ConfusionNetwork, int] = {}
        heard = [utterance.network or utterance.asr for utterance in batch]
        said = [utterance.gold for utterance in batch] if self.settings.streams == "both" else heard
        gold, asr = (
            torch.tensor([indices.setdefault(given, len(indices)) for given in side]) for side in (said, heard)
        )
        texts = [given.text if isinstance(given, ConfusionNetwork) else given for given in indices]
        intents = [utterance.label for utterance in batch]
        anchors = self.intent.draw_anchors()
        vectors = folded_vectors(self.encoder, [*indices, *anchors], partial(sentence_vectors, self.encoder))
        losses = self.intent.losses(texts, vectors[: len(texts)], gold, asr, intents)
        if anchors:
            losses["anchor"] = self.intent.anchor_loss(anchors, vectors[len(texts) :])
        return losses

    def _sample_streams(self, batch: Sequence[Utterance]) -> list[Utterance]:
        """One transcript of each row, so that a step costs half as much, and now and then its intent's name too."""
        sampled = []
        for utterance, (asr_draw, name_draw) in zip(batch, torch.rand(len(batch), 2).tolist(), strict=True):
            is_asr = asr_draw < _ASR_PROB
            text = utterance.asr if is_asr else utterance.gold
            sampled.append(Utterance(text, text, utterance.label, utterance.network if is_asr else None))
            if name_draw < _NAME_PROB and (name := self.intent.names.get(str(utterance.label))):
                sampled.append(Utterance(name, name, utterance.label))
        return sampled
