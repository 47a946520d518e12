"""The tracker's settings, and the methods as presets of them."""

from typing import Annotated, Any, Literal

import msgspec

from arnlu.tasks.settings import Fraction, Share, Weight


class DstSettings(msgspec.Struct, frozen=True):
    streams: Literal["gold", "asr", "both", "either"] = "asr"
    gold_share: Fraction = 0.5
    output: Literal["state", "changes"] = "state"
    slot_tokens: bool = False
    history: Annotated[int, msgspec.Meta(ge=0, le=20)] = 0
    reads: Literal["asr", "confidences", "nbest"] = "asr"
    clock_times: bool = False
    tag_values: bool = False
    replace: Fraction = 0.0
    reword: Fraction = 0.0
    values: str | None = None
    shown_only: bool = False
    own_states: Fraction = 0.0
    corrupt: Fraction = 0.0
    quiet_share: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    kl_weight: Weight = 0.0
    relative_rates: bool = False
    dropout: Share = 0.0
    least_odds: Weight = 0.0
    # With an audio encoder:
    text_model: str | None = None
    text_learning_rate: Weight = 6e-4
    fusion: Literal["layer", "tokens", "words"] | None = None
    agent: Literal["text", "audio"] = "text"

    def __post_init__(self) -> None:
        if self.kl_weight and self.streams != "both":
            raise ValueError('kl_weight compares two streams, so it needs streams = "both"')
        if self.values and not self.replace:
            raise ValueError("values are drawn only when replace is over 0")


_LOOP = {"encoder": "t5", "batch_size": 8, "warmup": 0.05, "dev_rows": 400, "noise": 0.1}

_CHANGES = {"output": "changes", "slot_tokens": True, "quiet_share": 0.25, "batch_size": 24}

_QUICK = {"relative_rates": True, "head_learning_rate": 3e-3}

_ROBUST = {"streams": "either", "reads": "nbest", "shown_only": True, "own_states": 0.3, "corrupt": 0.1}

METHODS: dict[str, dict[str, Any]] = {
    "default": _LOOP | _CHANGES | _ROBUST | {"replace": 0.7, "reword": 0.5, "least_odds": 1.0} | _QUICK,
    "paper": _LOOP,
    "gold": _LOOP | {"streams": "gold"},
}

# Real errors are the same in every epoch, so they can be learnt by heart; and a replaced value has none.
FOR_REAL_ASR: dict[str, Any] = {"gold_share": 0.3, "replace": 0.5, "dropout": 0.1, "tag_values": True}

_PUBLISHED = {"fusion": "layer", "learning_rate": 1e-5, "text_learning_rate": 1e-4, "streams": "asr", "warmup": 0.2}

_LISTENING = {
    "reads": "asr",
    "replace": 0.0,
    "own_states": 0.0,
    "quiet_share": 1.0,  # even a turn that changes nothing has words to learn to hear
    "batch_size": 8,
    "freeze_encoder": True,
    "corrupt": 0.3,
    "relative_rates": False,
    "learning_rate": 3e-5,
    "head_learning_rate": 1e-3,
}

AUDIO_METHODS: dict[str, dict[str, Any]] = {
    "default": _LISTENING,
    "paper": _PUBLISHED | {"agent": "audio", "augment": True},
    "gold": _PUBLISHED,
}
