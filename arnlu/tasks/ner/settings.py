"""The entity task's settings, and the methods as presets of them."""

from typing import Annotated, Any, Literal

import msgspec

from arnlu.tasks.settings import Share, Weight

WIDEST_SPAN = 256  # words


class NerSettings(msgspec.Struct, frozen=True):
    streams: Literal["gold", "asr", "both", "either"] = "both"
    finder: Literal["binder", "tagger", "both"] = "binder"
    type_encoder: Literal["trained", "frozen"] = "trained"
    descriptions: str | None = None
    sentence_weight: Weight = 0.0
    span_weight: Weight = 0.0
    mask_dropped: bool = False
    vary_rows: bool = False
    train_on_nbest: bool = False
    as_written: bool = False
    window: Annotated[int, msgspec.Meta(ge=8)] = 128
    max_width: Annotated[int, msgspec.Meta(ge=1, le=WIDEST_SPAN)] | None = None
    nested: bool | None = None
    threshold: Share = 0.5

    def __post_init__(self) -> None:
        if self.streams != "both" and (self.sentence_weight or self.span_weight):
            raise ValueError('sentence_weight and span_weight compare two streams, so they need streams = "both"')
        if self.finder == "tagger" and (self.span_weight or self.nested):
            raise ValueError('span_weight and nested are about spans, which finder = "tagger" does not score')


_DEFAULT = {"streams": "either", "finder": "both", "type_encoder": "frozen", "mask_dropped": True, "vary_rows": True}
_DEFAULT["threshold"] = 0.6  # a model that has learnt to tag garbled words tags too many at 0.5
# From benchmarks/ar_binder_weights.py. At the paper's 40 and 60, all the spans' vectors collapse into one.
_AR_BINDER_1 = {"sentence_weight": 0.4}
_AR_BINDER_2 = _AR_BINDER_1 | {"span_weight": 0.6}

METHODS: dict[str, dict[str, Any]] = {
    "default": _DEFAULT,
    "paper": _AR_BINDER_2,
    "ar-binder2": _AR_BINDER_2,
    "ar-binder1": _AR_BINDER_1,
    "gold": {"streams": "gold"},
    "asr": {"streams": "asr"},
    "both": {},
    "tagger": {"finder": "tagger", "streams": "gold"},
    "tagger-asr": {"finder": "tagger", "streams": "asr"},
    "tagger-both": {"finder": "tagger"},
}
