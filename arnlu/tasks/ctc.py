"""A speech recogniser of the user's own: an audio encoder and two linear layers, trained with CTC on letters."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import msgspec
import torch
from torch import Tensor, nn
from torch.nn.functional import ctc_loss

from arnlu.alignment.words import plain_words
from arnlu.audio.clips import Clip, clip_of
from arnlu.errors import InputError, SettingsError
from arnlu.ops.padding import padded, unpadded
from arnlu.protocols import Encoder
from arnlu.records import Record, Row
from arnlu.records.labels import transcript_of
from arnlu.tasks.base import Example, Share, Task
from arnlu.tasks.inputs import training_size
from arnlu.tasks.sentences import inference_batches

BLANK = 0


def ctc_losses(logits: Sequence[Tensor], targets: Sequence[Sequence[int]]) -> Tensor:
    """Each sequence's, for each unit of its target. It is zero where there are too few frames for the target."""
    lengths, sizes = (torch.tensor([len(each) for each in side]) for side in (logits, targets))
    units = torch.tensor([unit for target in targets for unit in target], dtype=torch.long, device=logits[0].device)
    grid = padded(logits)[0].float().log_softmax(-1).transpose(0, 1)
    losses = ctc_loss(grid, units, lengths, sizes, BLANK, reduction="none", zero_infinity=True)
    return losses / sizes.clamp(min=1).to(losses.device)


class CtcSettings(msgspec.Struct, frozen=True):
    dropout: Share = 0.1


class Recording(NamedTuple):
    clip: Clip
    text: str


_PRESET = {"encoder": "wav2vec2", "batch_size": 8}


class CtcTask(Task):
    Settings = CtcSettings
    methods: ClassVar[dict[str, dict[str, Any]]] = {
        "default": _PRESET | {"augment": True},
        "paper": _PRESET | {"augment": True, "encoder": "wavlm"},
        "gold": _PRESET,
    }
    predicts = ("transcript",)

    def __init__(self, encoder: Encoder, settings: CtcSettings, schema: Record) -> None:
        super().__init__(encoder, settings, schema)
        if encoder.modality != "audio":
            raise SettingsError("A recogniser needs an audio encoder.\nUse --encoder wav2vec2, wavlm or whisper.")
        self.letters: list[str] = ["", *schema["letters"]]
        self._units = {letter: unit for unit, letter in enumerate(self.letters)}
        dim = encoder.dim
        self.head = nn.Sequential(
            nn.Linear(dim, dim), nn.GELU(), nn.Dropout(settings.dropout), nn.Linear(dim, len(self.letters))
        )

    @classmethod
    def examples(cls, rows: Sequence[Row], settings: CtcSettings) -> list[Example]:
        recordings = [Recording(clip_of(row, "audio"), plain_words(transcript_of(row))) for row in rows]
        for row, (clip, text) in zip(rows, recordings, strict=True):
            if len(text) > 40 * clip.seconds:  # the encoders give 50 frames a second, and doubled letters take three
                cause = f'"text" has {len(text):,} characters, more than {clip.seconds:.2f} s of speech can hold.'
                raise row.error(cause, "Check the audio's start and end.")
        return [Example(each, training_size(row, each.clip)) for row, each in zip(rows, recordings, strict=True)]

    @classmethod
    def describe(cls, examples: Sequence[Example], settings: CtcSettings) -> Record:
        if letters := sorted({letter for example in examples for letter in example.content.text}):
            return {"letters": letters}
        raise InputError('No training row has a word in its "text".\nThere is nothing to learn.')

    def losses(self, batch: Sequence[Recording]) -> dict[str, Tensor]:
        states, mask = self.encoder(self.encoder.prepare([each.clip for each in batch]))
        targets = [[self._units[letter] for letter in each.text] for each in batch]
        return {"ctc": ctc_losses(unpadded(self.head(states), mask), targets).mean()}

    @torch.inference_mode()
    def predict(self, rows: Sequence[Row]) -> list[Record]:
        clips = [clip_of(row, "audio") for row in rows]
        texts: dict[Clip, str] = {}
        for batch in inference_batches(clips):
            texts.update(zip(batch, self.texts(*self.encoder(self.encoder.prepare(batch))), strict=True))
        return [{"transcript": texts[clip]} for clip in clips]

    def texts(self, states: Tensor, mask: Tensor) -> list[str]:
        paths = (path.unique_consecutive().tolist() for path in unpadded(self.head(states).argmax(-1), mask))
        return [" ".join("".join(self.letters[unit] for unit in path).split()) for path in paths]
