"""The state tracker: previous state, agent's turn and user's turn in, state out."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from random import Random
from typing import Any, cast

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d

from arnlu.audio.clips import Clip
from arnlu.audio.reading import Samples
from arnlu.encoders.clips import ClipEncoder
from arnlu.errors import InputError, SettingsError
from arnlu.languages.detection import detect_language
from arnlu.protocols import ClipReader, Encoder, Writer
from arnlu.records import Record, Row
from arnlu.records.dialogues import count_values, slot_kinds, state_of
from arnlu.tasks.base import Example, Task
from arnlu.tasks.dst.codec import Codec, TurnInput
from arnlu.tasks.dst.doubts import what_to_read
from arnlu.tasks.dst.fusion import LayerFusion, TokenFusion
from arnlu.tasks.dst.generator import Generator, Memory
from arnlu.tasks.dst.grammar import Decoded
from arnlu.tasks.dst.hearing import Hearing, settings_to_listen, with_other_values
from arnlu.tasks.dst.objective import corrupt_state, from_own_state, sample_stream, state_losses, subsample_unchanged
from arnlu.tasks.dst.predictor import StatePredictor
from arnlu.tasks.dst.replacement import replace_values
from arnlu.tasks.dst.rewording import reword
from arnlu.tasks.dst.settings import AUDIO_METHODS, FOR_REAL_ASR, METHODS, DstSettings
from arnlu.tasks.dst.turns import Step, read_steps, transcript
from arnlu.tasks.dst.values import values_to_draw
from arnlu.tasks.inputs import training_size
from arnlu.tasks.predictor import Postprocess
from arnlu.tasks.runtime import Floats, Runtime
from arnlu.tasks.torch_runtime import NetworkTask
from arnlu.values.lists import Lists

_FEWEST_TRANSCRIPTS = 200  # fewer cannot teach a recogniser
_WELL_HEARD = 1.0  # a CTC loss for each token
_SOUNDS_A_SECOND = 10
_UNTAGGED_SHARE = 0.15  # of the steps, so that a new value, which has no tag, is still copied
_BATCH_SECONDS = 120
_RELATIVE_RATE_FACTOR = 16.0


class DstTask(NetworkTask):
    Settings = DstSettings
    methods = METHODS
    audio_methods = AUDIO_METHODS
    predicts = ("state",)
    rate_factor = 8.0  # T5's weights are large, and it is usually tuned at 3e-4 to 1e-3
    file_settings = ("values",)
    sequential = True
    learns_from_text = True

    def __init__(
        self, encoder: Encoder, settings: DstSettings, schema: Record, text_model: Encoder | None = None
    ) -> None:
        super().__init__(encoder, settings, schema)
        self.text_model = text_model
        writer = text_model or encoder
        if not isinstance(writer, Writer):
            raise SettingsError(
                "State tracking needs an encoder that can write or one that listens, and this is neither.\n"
                "Use --encoder t5, or whisper for audio."
            )
        writer.dropout = settings.dropout
        if settings.relative_rates and not text_model:
            self.rate_factor = _RELATIVE_RATE_FACTOR
        self.codec = codec = Codec(writer, settings, schema)
        self.generator = Generator(
            writer, codec, slot_tokens=settings.slot_tokens, reads_doubts=settings.reads != "asr"
        )
        self.fusion: LayerFusion | TokenFusion | None = None
        self.hearing: Hearing | None = None
        if text_model and settings.fusion == "words":
            self.hearing = Hearing(encoder, schema["spoken_language"])
        elif text_model and schema["words"]:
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
    def settings_for(cls, rows: Sequence[Row], settings: Record, chosen: Collection[str]) -> Record:
        if settings["method"] != "default":
            return {}
        if any(row.listens for row in rows):
            return settings_to_listen(rows, settings["encoder"])
        has_real_asr = 2 * sum(row.fields.get("asr") is not None for row in rows) > len(rows)
        has_times = "time" in slot_kinds(count_values(map(state_of, rows))).values()
        suited = {"reads": what_to_read(rows, settings["noise"]), "clock_times": has_times}
        return suited | (FOR_REAL_ASR if has_real_asr else {})

    @classmethod
    def learns_from_lists(cls, settings: DstSettings) -> bool:
        return settings.reads == "nbest" and settings.streams != "gold"

    @classmethod
    def examples(cls, rows: Sequence[Row], settings: DstSettings) -> list[Example]:
        def size(row: Row, step: Step) -> int:
            entry = 4 if settings.slot_tokens else 20  # a marker, in characters of text
            said = training_size(row, step.gold.read, step.asr.clip or step.asr.read)
            return said + sum(entry + len(value) for value in step.before.values())

        steps = read_steps(rows, settings)
        return [Example(step, size(row, step), tuple(step.after)) for row, step in zip(rows, steps, strict=True)]

    @classmethod
    def varied_with_lists(
        cls, rows: Sequence[Row], settings: DstSettings, lists: Lists, random: np.random.Generator
    ) -> Sequence[Row]:
        chooser = Random(int(random.integers(1 << 63)))
        if settings.replace:
            rows = replace_values(rows, settings.replace, settings.values, lists, chooser)
        return reword(rows, settings.reword, chooser) if settings.reword else rows

    @classmethod
    def describe(cls, examples: Sequence[Example], settings: DstSettings) -> Record:
        counts = count_values(example.content.after for example in examples)
        if not counts:
            raise InputError('No training row has a slot set in its "state".\nThere is nothing to learn.')
        values_to_draw(settings.values, {}, counts)  # a mistake in it shows now, and not once the model has loaded
        transcripts = list(filter(None, (transcript(example.content) for example in examples)))
        if settings.fusion in ("tokens", "words") and not transcripts:
            raise InputError(
                f'fusion = "{settings.fusion}" learns from transcripts, and no row with audio has "text" or "asr".'
            )
        as_tokens = settings.fusion == "tokens" if settings.fusion else len(transcripts) >= _FEWEST_TRANSCRIPTS
        return {
            "slots": {slot: [value for value, _ in counts[slot].most_common()] for slot in sorted(counts)},
            "words": sorted({word for text in transcripts for word in text.split()}) if as_tokens else [],
        } | ({"spoken_language": detect_language(transcripts)} if settings.fusion == "words" else {})

    @classmethod
    def clips(cls, batch: Sequence[Step]) -> list[Clip]:
        return [step.asr.clip for step in batch if step.asr.clip]

    @cached_property
    def predictor(self) -> StatePredictor:
        return StatePredictor(self.runtime, msgspec.to_builtins(self.settings), self.schema, self.codec, self._write)

    def predict_labelled(self, rows: Sequence[Row]) -> list[Record]:
        return self.predictor.predict_labelled(rows)

    def predict_through(self, postprocess: Postprocess, rows: Sequence[Row], *, labelled: bool) -> list[Record]:
        return self.predictor.predict_through(postprocess, rows, labelled=labelled)

    def start_from(self, other: Task) -> None:
        if isinstance(other, DstTask):
            self.generator.take_slots(other.generator)

    def own_rates(self) -> dict[nn.Module, float]:
        rates = {cast(nn.Module, self.text_model): self.settings.text_learning_rate} if self.text_model else {}
        return rates | ({self.hearing.decoder: self.hearing.learning_rate} if self.hearing else {})

    def relative_rate_parts(self) -> list[nn.Module]:
        return [cast(nn.Module, self.text_model or self.encoder)] if self.settings.relative_rates else []

    def losses(self, batch: Sequence[Step]) -> dict[str, Tensor]:
        settings, codec = self.settings, self.codec
        random = Random(int(torch.randint(1 << 62, ())))
        states = self._clip_states(self.clips(batch))
        frames = self._frames(states)
        steps, audio_losses = self.hearing.learn(batch, states) if self.hearing else self._learn_tokens(batch, frames)
        steps = [sample_stream(step, settings, random) for step in steps]
        if self.hearing:
            steps = [with_other_values(step, codec.values, random) for step in steps]
        steps, weights = subsample_unchanged(steps, settings.quiet_share, self._known_values, random)
        if random.random() < settings.own_states:
            steps = self._from_own_states(steps)
        steps = [corrupt_state(step, settings.corrupt, codec.values, random) for step in steps]
        tags = not settings.tag_values or random.random() >= _UNTAGGED_SHARE
        asr_inputs = [codec.turn_input(step.before, step.asr, tags=tags) for step in steps]
        targets = [codec.target(step.before, step.after) for step in steps]
        # Where the recogniser was right, one reading serves both streams.
        gold_inputs = {
            index: given
            for index, step in enumerate(steps)
            if step.gold != step.asr
            and (given := codec.turn_input(step.before, step.gold, tags=tags)) != asr_inputs[index]
        }
        memory = self._read([*asr_inputs, *gold_inputs.values()], frames)
        logits, right = self.generator.logits(memory, [*targets, *(targets[index] for index in gold_inputs)])
        turns = [(len(target), weights[index], index in gold_inputs) for index, target in enumerate(targets)]
        with torch.autocast(logits.device.type, enabled=False):
            return state_losses(logits, right, turns, settings) | audio_losses

    @cached_property
    def _known_values(self) -> set[str]:
        return {value.lower() for values in self.codec.values.values() for value in values}

    def _from_own_states(self, steps: list[Step]) -> list[Step]:
        """Where a turn repeats a value that the turn before set, the tracker first predicts that turn for itself."""
        codec = self.codec
        previous = {index: step.previous for index, step in enumerate(steps) if step.previous}
        if not previous:
            return steps
        with torch.no_grad():
            inputs = [codec.turn_input(step.before, step.asr) for step in previous.values()]
            written = self.predictor.decode(self.runtime, inputs)
        torch.clear_autocast_cache()  # weights that were cast just now would pass no gradient back
        steps = list(steps)
        for (index, step), (decoded, _) in zip(previous.items(), written, strict=True):
            predicted = codec.state(step.before, decoded.entries, step.asr.said)
            steps[index] = from_own_state(steps[index], predicted, codec.values)
        return steps

    def _learn_tokens(self, steps: Sequence[Step], frames: Mapping[Clip, Any]) -> tuple[list[Step], dict[str, Tensor]]:
        """The CTC loss. A clip that is still heard badly is read as its transcript, or T5 would learn not to listen."""
        transcripts = {index: text for index, step in enumerate(steps) if (text := transcript(step)) is not None}
        if not transcripts or not isinstance(self.fusion, TokenFusion):
            return list(steps), {}
        heard = [frames[cast(Clip, steps[index].asr.clip)] for index in transcripts]
        loss = self.fusion.transcript_loss(heard, list(map(self.codec.alphabet.ids, transcripts.values())))
        unclear = {index for index, value in zip(transcripts, loss.by_sequence, strict=True) if value > _WELL_HEARD}
        steps = [step._replace(asr=step.gold) if index in unclear else step for index, step in enumerate(steps)]
        return steps, {"ctc": loss.mean}

    def _clip_states(self, clips: Iterable[Clip | None]) -> dict[Clip, Tensor]:
        distinct = list(dict.fromkeys(filter(None, clips)))
        if not self.listens or not distinct:
            return {}
        return dict(zip(distinct, cast(ClipReader, self.encoder).clip_states(distinct), strict=True))

    def _frames(self, states: Mapping[Clip, Tensor]) -> dict[Clip, Any]:
        """Each clip as the fusion takes it."""
        if not self.fusion or not states:
            return {}
        return dict(zip(states, self.fusion.frames(list(states.values())), strict=True))

    def _read(self, inputs: Sequence[TurnInput], frames: Mapping[Clip, Any]) -> Memory:
        if not self.fusion:
            return self.generator.read(inputs)
        memory: Memory = self.fusion(self.generator, inputs, [given.clip and frames[given.clip] for given in inputs])
        return memory

    def _write(
        self, runtime: Runtime, inputs: Sequence[TurnInput], least_odds: float
    ) -> list[tuple[Decoded, Floats | None]]:
        states = self._clip_states(given.clip for given in inputs)
        if self.hearing:
            written = self.hearing.write(self.generator, self.codec, inputs, states, least_odds)
        else:
            written = self.generator.write(self._read(inputs, self._frames(states)), least_odds)
        sounds = {clip: _sounds(clip_states, clip.seconds) for clip, clip_states in states.items()}
        return [(decoded, given.clip and sounds[given.clip]) for given, decoded in zip(inputs, written, strict=True)]

    @property
    def sample_rate(self) -> int:
        return cast(ClipEncoder, self.encoder).sample_rate

    def sounds_in(self, clips: Sequence[Samples]) -> list[Floats]:
        """As a turn's reading has them, but with nothing decoded."""

        def listen(runtime: object, batch: Sequence[Samples]) -> Iterable[Floats]:
            states = cast(ClipEncoder, self.encoder).sample_states(batch)
            return list(map(_sounds, states, (len(samples) / self.sample_rate for samples in batch)))

        return self.runtime.map_batched(listen, clips, len, _BATCH_SECONDS * self.sample_rate)


def _sounds(states: Tensor, seconds: float) -> Floats:
    """The mean of a clip's states in each tenth of a second."""
    count = min(max(round(seconds * _SOUNDS_A_SECOND), 1), len(states))
    return adaptive_avg_pool1d(states.float().cpu().T, count).T.numpy()
