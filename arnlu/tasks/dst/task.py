"""The state tracker: previous state, agent's turn and user's turn in, state out."""

from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from arnlu.audio.clips import Clip
from arnlu.errors import InputError, SettingsError
from arnlu.ops.padding import unpadded
from arnlu.protocols import Encoder, Writer
from arnlu.records import Record, Row
from arnlu.records.dialogues import State, count_values, in_dialogues, state_of
from arnlu.tasks.base import Example, Task, Weight
from arnlu.tasks.dst.codec import Codec, Entries, Exchange, Tokens
from arnlu.tasks.dst.fusion import LayerFusion, TokenFusion
from arnlu.tasks.dst.generator import Generator, Memory
from arnlu.tasks.dst.objective import corrupted, drawn, state_losses, thinned
from arnlu.tasks.dst.replacement import replaced
from arnlu.tasks.dst.settings import AUDIO_METHODS, METHODS, DstSettings
from arnlu.tasks.dst.turns import Step, exchanges, read_steps, transcript
from arnlu.tasks.dst.values import Snapper, read_values
from arnlu.tasks.inputs import size_of, training_size
from arnlu.tasks.predictor import checked_setting
from arnlu.tokenization.batches import bounded_batches

_BATCH_TOKENS = 6000
_FEWEST_TRANSCRIPTS = 200  # fewer cannot teach a recogniser
_WELL_HEARD = 1.0  # a CTC loss for each token


class _Input(NamedTuple):
    source: Tokens
    clip: Clip | None

    def size(self) -> int:
        return len(self.source) + (size_of(self.clip) if self.clip else 0)


class DstTask(Task):
    Settings = DstSettings
    methods = METHODS
    audio_methods = AUDIO_METHODS
    predicts = ("state",)
    rate_factor = 8.0  # T5's weights are large, and it is usually tuned at 3e-4 to 1e-3
    file_settings = ("values", "snap")
    sequential = True

    def __init__(
        self, encoder: Encoder, settings: DstSettings, schema: Record, text_model: Encoder | None = None
    ) -> None:
        super().__init__(encoder, settings, schema)
        self.settings, self.text_model = settings, text_model
        writer = text_model or encoder
        if not isinstance(writer, Writer):
            raise SettingsError(
                "State tracking needs an encoder that can write or one that listens, and this is neither.\n"
                "Use --encoder t5, or whisper for audio."
            )
        writer.dropout = settings.dropout
        self.codec = codec = Codec(writer, settings, schema)
        self.generator = Generator(writer, codec, slot_tokens=settings.slot_tokens)
        self._snap = Snapper(schema["snap"])
        self.fusion: LayerFusion | TokenFusion | None = None
        if text_model and schema["words"]:
            tokens = sorted({*codec.value_tokens, *codec.alphabet.ids(" ".join(schema["words"]))})
            self.fusion = TokenFusion(encoder.dim, writer.dim, tokens)
        elif text_model:
            self.fusion = LayerFusion(encoder.dim, writer.dim)
            codec.allow_any_token()

    @classmethod
    def companions(cls, settings: DstSettings, modality: str) -> dict[str, str]:
        if modality != "audio":
            if settings.text_model:
                raise SettingsError("text_model goes with an audio encoder.\nFor text, write --encoder t5:SOURCE.")
            return {}
        if settings.replace or settings.history:
            raise SettingsError("replace and history work on text, and this encoder listens.\nLeave them at 0.")
        return {"text_model": f"t5:{settings.text_model or ''}"}

    @classmethod
    def examples(cls, rows: Sequence[Row], settings: DstSettings) -> list[Example]:
        def size(row: Row, step: Step) -> int:
            entry = 4 if settings.slot_tokens else 20  # a marker, in characters of text
            said = training_size(row, step.gold.said, step.asr.clip or step.asr.said)
            return said + sum(entry + len(value) for value in step.before.values())

        steps = read_steps(rows, settings)
        return [Example(step, size(row, step), tuple(step.after)) for row, step in zip(rows, steps, strict=True)]

    @classmethod
    def varied(cls, rows: Sequence[Row], settings: DstSettings, random: np.random.Generator) -> Sequence[Row]:
        if not settings.replace:
            return rows
        return replaced(rows, settings.replace, settings.values, Random(int(random.integers(1 << 63))))

    @classmethod
    def describe(cls, examples: Sequence[Example], settings: DstSettings) -> Record:
        counts = count_values(example.content.after for example in examples)
        if not counts:
            raise InputError('No training row has a slot set in its "state".\nThere is nothing to learn.')
        if settings.values:
            read_values(settings.values, counts)  # a mistake in it shows now, and not once the model has loaded
        transcripts = list(filter(None, (transcript(example.content) for example in examples)))
        if settings.fusion == "tokens" and not transcripts:
            raise InputError('fusion = "tokens" learns from transcripts, and no row with audio has "text" or "asr".')
        as_tokens = settings.fusion == "tokens" if settings.fusion else len(transcripts) >= _FEWEST_TRANSCRIPTS
        return {
            "slots": {slot: [value for value, _ in counts[slot].most_common()] for slot in sorted(counts)},
            "snap": read_values(settings.snap, counts) if settings.snap else {},
            "words": sorted({word for text in transcripts for word in text.split()}) if as_tokens else [],
        }

    def adjust(self, key: str, value: Any) -> None:
        if key == "snap":
            self._snap = Snapper(read_values(str(value), self.codec.values) if value else {})
        elif key == "least_odds":
            self.settings = msgspec.structs.replace(self.settings, least_odds=checked_setting(key, value, Weight))
        else:
            super().adjust(key, value)

    def knows(self, label: str) -> bool:
        return label in self.codec.values

    def start_from(self, other: Task) -> None:
        if isinstance(other, DstTask):
            self.generator.take_slots(other.generator)

    def own_rates(self) -> dict[nn.Module, float]:
        return {cast(nn.Module, self.text_model): self.settings.text_learning_rate} if self.text_model else {}

    def losses(self, batch: Sequence[Step]) -> dict[str, Tensor]:
        settings, random = self.settings, Random(int(torch.randint(1 << 62, ())))
        batch, weights = thinned(batch, settings.quiet_share, random)
        frames = self._frames(step.asr.clip for step in batch)
        batch, losses = self._learn_to_hear(batch, frames)
        steps = [
            corrupted(drawn(step, settings, random), settings.corrupt, self.codec.values, random) for step in batch
        ]
        heard, targets = (
            [self._input(step.before, step.asr) for step in steps],
            [self.codec.target(*step[2:]) for step in steps],
        )
        # Where the recogniser was right, one reading serves both streams.
        said = {
            place: given
            for place, step in enumerate(steps)
            if step.gold != step.asr and (given := self._input(step.before, step.gold)) != heard[place]
        }
        memory = self._read([*heard, *said.values()], frames)
        logits, right = self.generator.logits(memory, [*targets, *(targets[place] for place in said)])
        turns = [(len(target), weights[place], place in said) for place, target in enumerate(targets)]
        with torch.autocast(logits.device.type, enabled=False):
            return state_losses(logits, right, turns, settings) | losses

    def _learn_to_hear(
        self, batch: Sequence[Step], frames: Mapping[Clip, Tensor]
    ) -> tuple[Sequence[Step], dict[str, Tensor]]:
        """The CTC loss. A clip that is still heard badly is read as its transcript, or T5 would learn not to listen."""
        known = {place: text for place, step in enumerate(batch) if (text := transcript(step)) is not None}
        if not known or not isinstance(self.fusion, TokenFusion):
            return batch, {}
        heard = [frames[cast(Clip, batch[place].asr.clip)] for place in known]
        each = self.fusion.transcript_losses(heard, list(map(self.codec.alphabet.ids, known.values())))
        unclear = {place for place, loss in zip(known, each.tolist(), strict=True) if loss > _WELL_HEARD}
        steps = [step._replace(asr=step.gold) if place in unclear else step for place, step in enumerate(batch)]
        return steps, {"ctc": each.mean()}

    def _input(self, before: State, exchange: Exchange) -> _Input:
        return _Input(self.codec.source(before, exchange), exchange.clip)

    def _frames(self, clips: Iterable[Clip | None]) -> dict[Clip, Tensor]:
        distinct = list(dict.fromkeys(filter(None, clips)))
        if not self.fusion or not distinct:
            return {}
        states = unpadded(*self.encoder(self.encoder.prepare(distinct)))
        return dict(zip(distinct, map(self.fusion.shorten, states), strict=True))

    def _read(self, inputs: Sequence[_Input], frames: Mapping[Clip, Tensor]) -> Memory:
        sources = [each.source for each in inputs]
        if not self.fusion:
            return self.generator.read(sources)
        memory: Memory = self.fusion(self.generator, sources, [each.clip and frames[each.clip] for each in inputs])
        return memory

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self._tracked(rows, with_true_previous=False)

    def predict_labelled(self, rows: Sequence[Row]) -> list[Record]:
        return self._tracked(rows, with_true_previous=True)

    def _tracked(self, rows: Sequence[Row], *, with_true_previous: bool) -> list[Record]:
        """All the dialogues advance together, so each turn's batches are full."""
        dialogues = sorted(in_dialogues(rows), key=len, reverse=True)
        heard = [list(exchanges([rows[place] for place in own], self.settings)) for own in dialogues]
        predictions: list[Record] = [{} for _ in rows]
        for turn in range(len(dialogues[0]) if dialogues else 0):
            while len(dialogues[-1]) <= turn:
                dialogues.pop()
            wanted = {}
            for own, said in zip(dialogues, heard, strict=False):
                wanted[own[turn], "state"] = predictions[own[turn - 1]]["state"] if turn else {}, said[turn]
                if with_true_previous:
                    truth = state_of(rows[own[turn - 1]]) if turn else {}
                    wanted[own[turn], "state_given_true_previous"] = truth, said[turn]
            for (place, key), state in zip(wanted, self.advance(list(wanted.values())), strict=True):
                predictions[place][key] = state
        return predictions

    @torch.inference_mode()
    def advance(self, turns: Sequence[tuple[State, Exchange]]) -> list[State]:
        """The state after each turn, from the one before it. Turns that read alike are decoded once."""
        inputs = [self._input(*turn) for turn in turns]
        # A whole state's entry is no change, and a spelled slot is not chosen in one step.
        least_odds = self.settings.least_odds * (self.settings.output == "changes" and self.settings.slot_tokens)
        written: dict[_Input, Entries] = {}
        for batch in bounded_batches(dict.fromkeys(inputs), _Input.size, _BATCH_TOKENS):
            memory = self._read(batch, self._frames(each.clip for each in batch))
            written.update(zip(batch, self.generator.write(memory, least_odds), strict=True))
        return [
            self._snap(self.codec.state(before, written[given], exchange.said))
            for (before, exchange), given in zip(turns, inputs, strict=True)
        ]
