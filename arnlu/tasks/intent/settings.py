"""The intent task's settings, and the methods as presets of them."""

from typing import Annotated, Any, Literal

import msgspec

from arnlu.tasks.settings import Share, Weight

KlDirection = Literal["gold_asr", "asr_gold"]


class IntentSettings(msgspec.Struct, frozen=True):
    streams: Literal["gold", "asr", "both", "either"] = "both"
    head: Literal["linear", "mlp", "prototypes"] = "mlp"
    pooling: Literal["first", "mean"] = "first"
    train_on_nbest: bool = False
    triplet_weight: Weight = 0.0
    margin: Annotated[float, msgspec.Meta(ge=0, le=2)] = 0.5
    kl_weight: Weight = 0.0
    kl_direction: KlDirection = "gold_asr"
    detach_gold: bool = False
    label_smoothing: Share = 0.0
    spelling_weight: Weight = 0.0
    spelling_learning_rate: Weight = 0.05

    def __post_init__(self) -> None:
        if self.streams != "both" and (self.triplet_weight or self.kl_weight):
            raise ValueError('triplet_weight and kl_weight compare two streams, so they need streams = "both"')


FEW_SHOT = "few-shot"
_FULL = {"kl_weight": 1.0, "detach_gold": True, "label_smoothing": 0.1, "spelling_weight": 0.5}
_RIDE_2 = {"triplet_weight": 1.0, "kl_weight": 5.0}

METHODS: dict[str, dict[str, Any]] = {
    "default": _FULL,  # unless the set is small
    "full": _FULL,
    FEW_SHOT: {"head": "prototypes", "streams": "either"},
    "paper": _RIDE_2,
    "ride2": _RIDE_2,
    "ride1": {"triplet_weight": 1.0},
    "kl": {"kl_weight": 5.0},
    "gold": {"streams": "gold", "head": "linear"},
    "asr": {"streams": "asr", "head": "linear"},
    "both": {"head": "linear"},
}

AUDIO_METHODS: dict[str, dict[str, Any]] = {
    name: {"batch_size": 8, "spelling_weight": 0.0, "train_on_nbest": False} for name in METHODS
}
