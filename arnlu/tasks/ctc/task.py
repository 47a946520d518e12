"""An audio encoder and two linear layers, trained with CTC on letters."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, cast

import msgspec
import torch
from torch import Tensor, nn

from arnlu.alignment.words import plain_words
from arnlu.audio.clips import Clip, clip_of
from arnlu.audio.reading import Samples
from arnlu.errors import InputError, SettingsError
from arnlu.ops.ctc import BLANK, ctc_loss
from arnlu.protocols import ClipReader, Encoder
from arnlu.records import Record, Row
from arnlu.records.labels import transcript_of
from arnlu.tasks.base import Example
from arnlu.tasks.inputs import training_size
from arnlu.tasks.runtime import Floats, Runtime
from arnlu.tasks.settings import Share
from arnlu.tasks.torch_runtime import HeadSpec, NetworkTask


class CtcSettings(msgspec.Struct, frozen=True):
    dropout: Share = 0.1


class Recording(NamedTuple):
    clip: Clip
    text: str


_BATCH_SECONDS = 120
_PRESET = {"encoder": "wav2vec2", "batch_size": 8}


class CtcTask(NetworkTask):
    Settings = CtcSettings
    methods: ClassVar[dict[str, dict[str, Any]]] = {
        "default": _PRESET | {"augment": True},
        "paper": _PRESET | {"augment": True, "encoder": "wavlm"},
        "gold": _PRESET,
    }
    predicts = ("transcript",)
    predictor_name = "ctc"

    def __init__(self, encoder: Encoder, settings: CtcSettings, schema: Record) -> None:
        super().__init__(encoder, settings, schema)
        if encoder.modality != "audio":
            raise SettingsError("A recogniser needs an audio encoder.\nUse --encoder wav2vec2, wavlm or whisper.")
        self._units = {letter: unit for unit, letter in enumerate(schema["letters"], BLANK + 1)}
        dim = encoder.dim
        self.head = nn.Sequential(
            nn.Linear(dim, dim), nn.GELU(), nn.Dropout(settings.dropout), nn.Linear(dim, 1 + len(self._units))
        )

    @classmethod
    def examples(cls, rows: Sequence[Row], settings: CtcSettings) -> list[Example]:
        recordings = [Recording(clip_of(row, "audio"), plain_words(transcript_of(row))) for row in rows]
        for row, (clip, text) in zip(rows, recordings, strict=True):
            if len(text) > 40 * clip.seconds:  # the encoders give 50 frames a second, and doubled letters take three
                cause = f'"text" has {len(text):,} characters, more than {clip.seconds:.2f} s of speech can hold.'
                raise row.error(cause, "Check the audio's start and end.")
        return [
            Example(recording, training_size(row, recording.clip))
            for row, recording in zip(rows, recordings, strict=True)
        ]

    @classmethod
    def describe(cls, examples: Sequence[Example], settings: CtcSettings) -> Record:
        if letters := sorted({letter for example in examples for letter in example.content.text}):
            return {"letters": letters}
        raise InputError('No training row has a word in its "text".\nThere is nothing to learn.')

    @classmethod
    def clips(cls, batch: Sequence[Recording]) -> list[Clip]:
        return [recording.clip for recording in batch]

    def heads(self) -> dict[str, HeadSpec]:
        return {"units": HeadSpec(self._likeliest_units, self.head, {}, "units")}

    def losses(self, batch: Sequence[Recording]) -> dict[str, Tensor]:
        states = cast(ClipReader, self.encoder).clip_states(self.clips(batch))
        logits = self.head(torch.cat(states))
        targets = [[self._units[letter] for letter in recording.text] for recording in batch]
        return {"ctc": ctc_loss(logits, logits.detach().cpu(), list(map(len, states)), targets).mean}

    def frame_log_probs(self, clips: Sequence[Samples], sample_rate: int) -> list[Floats]:
        """Each clip's (frames, units), from samples that are already in memory."""

        def work(runtime: Runtime, batch: Sequence[Samples]) -> list[Floats]:
            states = runtime.encoder.sample_states(batch)
            log_probs = self.head(torch.cat(states).float()).float().log_softmax(-1).cpu()
            return [frames.numpy() for frames in log_probs.split(list(map(len, states)))]

        return self.runtime.map_batched(work, clips, len, _BATCH_SECONDS * sample_rate)

    def _likeliest_units(self, *states: Tensor) -> Tensor:
        units: Tensor = self.head(torch.cat(states).float()).argmax(-1)
        return units
