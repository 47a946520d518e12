"""The fusion "words": Whisper's decoder learns the application's speech, and the tracker reads what it writes."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from random import Random
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from arnlu.audio.clips import Clip
from arnlu.audio.pauses import cut_at_pauses
from arnlu.encoders.audio import Whisper, whisper_source
from arnlu.encoders.clips import ClipEncoder
from arnlu.encoders.internals.whisper_decoder import SharedAudioDecoder
from arnlu.encoders.transcript_decoder import has_decoder
from arnlu.errors import SettingsError
from arnlu.ops.hardware import to_device
from arnlu.protocols import Encoder
from arnlu.records import Record, Row
from arnlu.records.dialogues import DONT_CARE
from arnlu.records.hypotheses import Hypothesis
from arnlu.speech.beams import BeamSearch
from arnlu.speech.whisper_decoding import TorchDecoding, run_searches
from arnlu.tasks.dst.codec import Codec, Exchange, TurnInput
from arnlu.tasks.dst.drafts import FEWEST_TO_TUNE, has_transcript, lacks_agents_words
from arnlu.tasks.dst.generator import Generator
from arnlu.tasks.dst.grammar import Decoded
from arnlu.tasks.dst.replacement import mentions
from arnlu.tasks.dst.turns import Step, transcript

_BEAMS = 4
_LEAST_WEIGHT = 0.02  # of a hypothesis, for the tracker to read it
_SWAPPED_SHARE = 0.5  # of the values that a training turn says word for word
_RATE_TIMES_DIM = 1e-4 * 384  # wider decoders take smaller steps


def settings_to_listen(rows: Sequence[Row], encoder: str) -> Record:
    """This fusion, if `encoder` names a whole Whisper and enough recordings have transcripts, drafted or given."""
    is_written = [has_transcript(row) and not lacks_agents_words(row) for row in rows if row.listens]
    source = whisper_source(encoder)
    if source and sum(is_written) >= FEWEST_TO_TUNE and has_decoder(source):
        return {"fusion": "words", "augment": True}
    return {}


class Hearing:
    """Not a module, since the encoder owns the decoder's weights."""

    def __init__(self, encoder: Encoder, language: str | None) -> None:
        if not isinstance(whisper := cast(ClipEncoder, encoder).encoder, Whisper):
            raise SettingsError('fusion = "words" needs the decoder of a Whisper.\nUse --encoder whisper.')
        self._whisper = whisper
        self.decoder = whisper.add_decoder(language)
        self.learning_rate = _RATE_TIMES_DIM / whisper.dim

    def learn(self, steps: Sequence[Step], states: Mapping[Clip, Tensor]) -> tuple[list[Step], dict[str, Tensor]]:
        """The steps with words in the place of their clips, and the decoder's loss.

        The words are the decoder's best guess at each token of the transcript, given the true ones before it. They
        cost nothing more, and have mistakes of the kind that the tracker will have to mend.
        """
        texts = {step.asr.clip: text for step in steps if step.asr.clip and (text := transcript(step)) is not None}
        targets = {clip: self.decoder.ids(text) for clip, text in texts.items() if self._is_one_window(clip)}
        targets = {clip: tokens for clip, tokens in targets.items() if len(tokens) <= self.decoder.max_tokens}
        losses = {}
        if targets:
            logits = self.decoder([states[clip] for clip in targets], list(targets.values()))
            right = list(chain.from_iterable((*tokens, self.decoder.end_token) for tokens in targets.values()))
            losses["transcript"] = cross_entropy(logits, to_device(right, logits.device))
            guesses = logits.argmax(1).cpu().split([len(tokens) + 1 for tokens in targets.values()])
            texts |= {clip: self.decoder.text_of(ids.tolist()) for clip, ids in zip(targets, guesses, strict=True)}
        if unwritten := {clip: clip_states for clip, clip_states in states.items() if clip not in texts}:
            with torch.no_grad():
                texts |= {clip: found[0].text for clip, found in self.hypotheses(unwritten, width=1).items()}
            torch.clear_autocast_cache()  # weights that were cast just now would pass no gradient back
        return [_in_words(step, texts[step.asr.clip]) if step.asr.clip else step for step in steps], losses

    def write(
        self,
        generator: Generator,
        codec: Codec,
        inputs: Sequence[TurnInput],
        states: Mapping[Clip, Tensor],
        least_odds: float,
    ) -> list[Decoded]:
        """`Generator.write`, for inputs that may have clips. The tracker reads each likely hypothesis by itself."""
        heard = self.hypotheses(states)
        lists = [heard[given.clip] if given.clip else [Hypothesis("", 1.0)] for given in inputs]
        texts = [
            _with_words(given, found.text, codec)
            for given, hypotheses in zip(inputs, lists, strict=True)
            for found in hypotheses
        ]
        readings = iter(generator.write(generator.read(texts), least_odds))
        return [likeliest([next(readings) for _ in hypotheses], hypotheses) for hypotheses in lists]

    def hypotheses(self, states: Mapping[Clip, Tensor], width: int = _BEAMS) -> dict[Clip, list[Hypothesis]]:
        """What each clip may say, with weights that sum to 1. A clip of several windows has one hypothesis."""
        windows = {clip: self._windows(clip, clip_states) for clip, clip_states in states.items()}
        found = iter(self._search(list(chain.from_iterable(windows.values())), width) if windows else ())
        hypotheses = {}
        for clip, parts in windows.items():
            lists = [next(found) for _ in parts]
            joined = " ".join(best.text for best, *_ in lists)
            hypotheses[clip] = lists[0] if len(lists) == 1 else [Hypothesis(joined, 1.0)]
        return hypotheses

    def _is_one_window(self, clip: Clip) -> bool:
        return clip.seconds <= self._whisper.window_seconds

    def _windows(self, clip: Clip, states: Tensor) -> Sequence[Tensor]:
        """Cut where the encoder cut, since the decoder can follow only one window."""
        if self._is_one_window(clip):
            return [states]
        rate = self._whisper.sample_rate
        ends = np.cumsum(list(map(len, cut_at_pauses([clip.samples(rate)], rate, self._whisper.window_seconds))))
        return states.tensor_split([round(len(states) * end / ends[-1]) for end in ends[:-1].tolist()])

    def _search(self, windows: Sequence[Tensor], width: int) -> list[list[Hypothesis]]:
        decoder = self.decoder
        network = SharedAudioDecoder(decoder.model, decoder.frames(windows), width)
        decoding = TorchDecoding(network, suppressions=windows[0].new_zeros(2, decoder.end_token + 1))
        for token in decoder.prompt:
            decoding.feed([[token]] * len(windows))
        searches = [BeamSearch(width, width, decoder.end_token, decoder.max_tokens) for _ in windows]
        run_searches(decoding, searches, 2 * width)
        return list(map(self._weighed, searches))

    def _weighed(self, search: BeamSearch) -> list[Hypothesis]:
        beams = search.results()
        best = max(beam.log_prob for beam in beams)
        probs: dict[str, float] = {}
        for beam in beams:
            text = self.decoder.text_of(beam.tokens)
            probs[text] = probs.get(text, 0.0) + math.exp(beam.log_prob - best)
        kept = {text: prob for text, prob in probs.items() if prob >= _LEAST_WEIGHT}
        return [Hypothesis(text, prob / sum(kept.values())) for text, prob in kept.items()]


def _in_words(step: Step, text: str) -> Step:
    heard = step.asr._replace(user=text, clip=None)
    return step._replace(asr=heard, gold=heard if step.gold.clip else step.gold)


def _with_words(given: TurnInput, text: str, codec: Codec) -> TurnInput:
    """The user's words come last, before the end token."""
    silent, spoken = (codec.turn_input({}, Exchange((), "", words)).source for words in ("", text))
    return TurnInput((*given.source[:-1], *spoken[len(silent) - 1 :]), None)


def with_other_values(step: Step, values: Mapping[str, Sequence[str]], random: Random) -> Step:
    """With some of the values that the user says swapped for others of their slots, in the words and in the state.

    Recordings are few, and a tracker would otherwise learn which of their values go together.
    """
    uses = Counter(value.lower() for value in step.after.values())
    if not uses or step.gold != step.asr:
        return step
    # The longest first, so that "medium" is left alone in "medium roast".
    choices = "|".join(map(re.escape, sorted(uses, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])", re.IGNORECASE)
    said = {found.lower() for found in pattern.findall(step.asr.user)}
    swaps = {}
    for slot, value in step.after.items():
        old, new = value.lower(), random.choice(values[slot])
        is_users = old in said and step.before.get(slot) != value and not mentions(step.asr.agent.lower(), old)
        if is_users and uses[old] == 1 and new != DONT_CARE and random.random() < _SWAPPED_SHARE:
            swaps[old] = new
    text = pattern.sub(lambda found: swaps.get(found[0].lower(), found[0]), step.asr.user)
    exchange = step.asr._replace(user=text)
    after = {slot: swaps.get(value.lower(), value) for slot, value in step.after.items()}
    return step._replace(gold=exchange, asr=exchange, after=after)


def likeliest(readings: Sequence[Decoded], hypotheses: Sequence[Hypothesis]) -> Decoded:
    """Of what the tracker made of each hypothesis, the entries that have the most weight behind them."""
    weighted = [(reading, cast(float, found.prob)) for reading, found in zip(readings, hypotheses, strict=True)]

    def support(entries: object) -> float:
        return sum(weight * reading.prob for reading, weight in weighted if reading.entries == entries)

    entries = max((reading.entries for reading in readings), key=support)
    slot_probs = {
        slot: sum(
            weight * reading.slot_probs.get(slot, 1.0)
            for reading, weight in weighted
            if dict(reading.entries).get(slot) == dict(entries).get(slot)
        )
        for slot in {slot for reading in readings for slot in reading.slot_probs}
    }
    return Decoded(entries, support(entries), slot_probs)
