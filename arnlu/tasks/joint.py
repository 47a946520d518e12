"""Intent and slots from one encoder pass: the entity model, with the intent head on its [CLS] vectors."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import msgspec
import torch
from torch import Tensor

from arnlu.ops.padding import segment_means
from arnlu.protocols import Encoder
from arnlu.records import Label, Record, Row
from arnlu.records.labels import intent_of
from arnlu.tasks.base import Example, Table
from arnlu.tasks.intent import settings as intent
from arnlu.tasks.intent.few_shot import few_shot_settings, start_prototypes
from arnlu.tasks.intent.head import IntentHead, describe_intents, set_up_encoder
from arnlu.tasks.intent.ngrams import ngram_texts
from arnlu.tasks.intent.trials import Trials
from arnlu.tasks.ner import settings as ner
from arnlu.tasks.ner.examples import Pair
from arnlu.tasks.ner.task import NerTask
from arnlu.tasks.ner.variation import SMALL_SET_ROWS
from arnlu.tasks.torch_runtime import HeadSpec, sentence_vectors

_MOST_TIMED_EPOCHS = 9  # a run that fills its minutes with many more learns its rows by heart, and scores lower


def _intent_settings(settings: Any) -> intent.IntentSettings:
    streams = "asr" if settings.streams == "either" else settings.streams  # one stream, whichever was drawn
    return msgspec.convert(msgspec.structs.asdict(settings) | {"streams": streams}, intent.IntentSettings)


def _check(settings: Any) -> None:
    ner.NerSettings.__post_init__(settings)
    intent.IntentSettings.__post_init__(settings)


JointSettings: Any = msgspec.defstruct(
    "JointSettings",
    [
        (field.name, field.type, field.default)
        for field in msgspec.structs.fields(intent.IntentSettings)
        if field.name not in ner.NerSettings.__struct_fields__
    ],
    bases=(ner.NerSettings,),
    namespace={"__post_init__": _check},
    frozen=True,
)


METHODS = {name: intent.METHODS[name] | ner.METHODS[name] for name in intent.METHODS if name in ner.METHODS}
# The intent's KL term compares the two streams. With garbled words at every step, the finder is bolder still.
METHODS["default"] |= {"streams": "both", "threshold": 0.7}
METHODS["full"] = METHODS["default"]
# Entities need as many steps from a small set as ever, so only the intent's head changes.
METHODS[intent.FEW_SHOT] = METHODS["default"] | {"head": "prototypes", "label_smoothing": 0, "spelling_weight": 0}
METHODS[intent.FEW_SHOT]["threshold"] = 0.5  # from a few rows, the finder is too unsure for 0.7


class Request(NamedTuple):
    pair: Pair
    intent: Label


class JointTask(NerTask):
    Settings = JointSettings
    methods = METHODS
    predicts = ("intent", "entities")
    predictor_name = "joint"

    def __init__(self, encoder: Encoder, settings: Any, schema: Record) -> None:
        super().__init__(encoder, settings, schema)
        set_up_encoder(encoder, settings)
        self.intent = IntentHead(encoder.dim, _intent_settings(settings), schema)

    @classmethod
    def settings_for(cls, rows: Sequence[Row], settings: Record, chosen: Collection[str]) -> Record:
        few_shot = few_shot_settings(rows, settings, chosen) if intent.FEW_SHOT in cls.methods else {}
        may_overfit = settings["minutes"] and settings["method"] in ("default", "full") and len(rows) > SMALL_SET_ROWS
        return few_shot or ({"epochs": _MOST_TIMED_EPOCHS} if may_overfit else {})

    @classmethod
    def examples(cls, rows: Sequence[Row], settings: Any) -> list[Example]:
        return [
            Example(Request(example.content, label), example.size, (str(label), *example.labels))
            for example, label in zip(super().examples(rows, settings), map(intent_of, rows), strict=True)
        ]

    @classmethod
    def pieces(cls, example: Example) -> list[Example]:
        pair, label = example.content
        entity_pieces = super().pieces(Example(pair, pair.size))
        return [piece._replace(content=Request(piece.content, label)) for piece in entity_pieces]

    @classmethod
    def describe(cls, examples: Sequence[Example], settings: Any) -> Record:
        entities = super().describe([example._replace(content=example.content.pair) for example in examples], settings)
        return describe_intents([example.content.intent for example in examples], settings) | entities

    def prime(self, heard_rows: Callable[[], Sequence[Row]]) -> Trials | None:
        if self.settings.head != "prototypes":
            return None
        return start_prototypes(self.eval(), self.intent, heard_rows())

    def lookup_tables(self) -> dict[Table, float]:
        return self.intent.lookup_tables()

    def heads(self) -> dict[str, HeadSpec]:
        return self.intent.heads() | super().heads()

    def tables(self) -> dict[str, Tensor]:
        return self.intent.tables()

    def losses(self, batch: Sequence[Any]) -> dict[str, Tensor]:
        pairs = self.sample_streams([request.pair for request in batch])
        words, targets = self.read_batch(pairs)
        texts = [""] * len(targets.sentences)
        for pair, gold, asr in zip(pairs, targets.gold, targets.asr, strict=True):
            texts[gold], texts[asr] = pair.gold.text, pair.asr.text
        intent_losses = self.intent.losses(
            ngram_texts(texts, as_written=self.settings.as_written),
            segment_means(words.summaries, words.window_bounds),
            torch.from_numpy(targets.gold),
            torch.from_numpy(targets.asr),
            [request.intent for request in batch],
        )
        if anchors := self.intent.draw_anchors():
            intent_losses["anchor"] = self.intent.anchor_loss(anchors, sentence_vectors(self.encoder, anchors))
        return intent_losses | self.entity_losses(words, targets)
