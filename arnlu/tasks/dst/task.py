"""The state tracker: previous state, agent's turn and user's turn in, state out."""

from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from arnlu.dialogues import State, count_values, in_dialogues, state_of
from arnlu.errors import InputError, SettingsError
from arnlu.protocols import Encoder, Writer
from arnlu.records import Record, Row
from arnlu.tasks.base import Example, Task
from arnlu.tasks.dst.codec import Codec, Entries, Exchange, Tokens
from arnlu.tasks.dst.generator import Generator
from arnlu.tasks.dst.replacement import mentions, replaced
from arnlu.tasks.dst.settings import METHODS, DstSettings
from arnlu.tasks.dst.turns import Step, exchanges, read_steps
from arnlu.tasks.dst.values import Snapper, read_values
from arnlu.tasks.intent.objective import divergence
from arnlu.tasks.sentences import bounded_batches

_BATCH_TOKENS = 6000


class DstTask(Task):
    Settings = DstSettings
    methods = METHODS
    predicts = ("state",)
    rate_factor = 8.0  # T5's weights are large, and it is usually tuned at 3e-4 to 1e-3
    file_settings = ("values", "snap")
    sequential = True

    def __init__(self, encoder: Encoder, settings: DstSettings, schema: Record) -> None:
        super().__init__(encoder, settings, schema)
        if not isinstance(encoder, Writer):
            raise SettingsError(
                "State tracking needs an encoder that can write, and this one cannot.\nUse --encoder t5."
            )
        self.settings = settings
        encoder.dropout = settings.dropout
        self.codec = Codec(encoder, settings, schema)
        self.generator = Generator(encoder, self.codec, slot_tokens=settings.slot_tokens)
        self._snap = Snapper(schema.get("snap", {}))

    @classmethod
    def examples(cls, rows: Sequence[Row], settings: DstSettings) -> list[Example]:
        def size(step: Step) -> int:
            entry = 4 if settings.slot_tokens else 20  # a marker, in characters of text
            return max(len(step.gold.said), len(step.asr.said)) + sum(
                entry + len(each) for each in step.before.values()
            )

        return [Example(step, size(step), tuple(step.after)) for step in read_steps(rows, settings)]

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
        return {
            "slots": {slot: [value for value, _ in counts[slot].most_common()] for slot in sorted(counts)},
            "snap": read_values(settings.snap, counts) if settings.snap else {},
        }

    def adjust(self, key: str, value: Any) -> None:
        if key != "snap":
            return super().adjust(key, value)
        self._snap = Snapper(read_values(str(value), self.codec.values) if value else {})
        return None

    def knows(self, label: str) -> bool:
        return label in self.codec.values

    def losses(self, batch: Sequence[Step]) -> dict[str, Tensor]:
        random = Random(int(torch.randint(1 << 62, ())))
        steps = [self._corrupted(self._drawn(step, random), random) for step in batch]
        heard = [self.codec.source(step.before, step.asr) for step in steps]
        targets = [self.codec.target(step.before, step.after) for step in steps]
        # Where the recogniser was right, one reading serves both streams.
        said = {
            place: source
            for place, step in enumerate(steps)
            if step.gold != step.asr and (source := self.codec.source(step.before, step.gold)) != heard[place]
        }
        memory = self.generator.read([*heard, *said.values()])
        logits, right = self.generator.logits(memory, [*targets, *(targets[place] for place in said)])
        each, count = cross_entropy(logits, right, reduction="none"), sum(map(len, targets))
        # Over turns and not tokens, or a batch of turns that change nothing would weigh as much as any other.
        losses = {"state": each[:count].sum() / len(steps)}
        if self.settings.streams == "both":
            differs = torch.tensor([place in said for place, target in enumerate(targets) for _ in target]).to(
                each.device
            )
            losses["state"] = losses["state"] + (each[:count][~differs].sum() + each[count:].sum()) / len(steps)
            if self.settings.kl_weight:
                apart = (
                    divergence(logits[count:].detach(), logits[:count][differs], "gold_asr")
                    if said
                    else each.new_zeros(())
                )
                losses["kl"] = self.settings.kl_weight * apart * (len(each) - count) / len(steps)
        return losses

    def _drawn(self, step: Step, random: Random) -> Step:
        if self.settings.streams != "either":
            return step
        exchange = random.choice([step.gold, step.asr])
        return step._replace(gold=exchange, asr=exchange)

    def _corrupted(self, step: Step, random: Random) -> Step:
        """A previous state such as the tracker itself leaves. It is asked to mend only what the turn shows it."""
        if not self.settings.corrupt:
            return step
        before, after, said = dict(step.before), dict(step.after), step.asr.said.lower()
        for slot, value in step.before.items():
            if after.get(slot) != value or random.random() >= self.settings.corrupt:
                continue
            if random.random() < 0.5:
                del before[slot]
            else:
                before[slot] = random.choice(self.codec.values[slot])
            if len(value) < 3 or not mentions(said, value):  # a digit in the text may count something else
                after.pop(slot)
                after |= {slot: before[slot]} if slot in before else {}
        return step._replace(before=before, after=after)

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self._tracked(rows, with_true_previous=False)

    def predict_labelled(self, rows: Sequence[Row]) -> list[Record]:
        return self._tracked(rows, with_true_previous=True)

    def _tracked(self, rows: Sequence[Row], *, with_true_previous: bool) -> list[Record]:
        """All the dialogues advance together, so each turn's batches are full."""
        dialogues = sorted(in_dialogues(rows), key=len, reverse=True)
        heard = [list(exchanges([rows[place] for place in own], self.settings.history)) for own in dialogues]
        predictions: list[Record] = [{} for _ in rows]
        for turn in range(len(dialogues[0]) if dialogues else 0):
            while len(dialogues[-1]) <= turn:
                dialogues.pop()
            wanted = {}
            for own, said in zip(dialogues, heard, strict=False):
                wanted[own[turn], "state"] = predictions[own[turn - 1]]["state"] if turn else {}, said[turn]
                if with_true_previous:
                    wanted[own[turn], "state_given_true_previous"] = (
                        state_of(rows[own[turn - 1]]) if turn else {},
                        said[turn],
                    )
            for (place, key), state in zip(wanted, self.advance(wanted.values()), strict=True):
                predictions[place][key] = state
        return predictions

    @torch.inference_mode()
    def advance(self, turns: Iterable[tuple[State, Exchange]]) -> Iterator[State]:
        """The state after each turn, from the one before it. Turns that read alike are decoded once."""
        turns = list(turns)
        sources = [self.codec.source(*turn) for turn in turns]
        written: dict[Tokens, Entries] = {}
        for batch in bounded_batches(dict.fromkeys(sources), len, _BATCH_TOKENS):
            written.update(zip(batch, self.generator.write(self.generator.read(batch)), strict=True))
        for (before, exchange), source in zip(turns, sources, strict=True):
            yield self._snap(self.codec.state(before, written[source], exchange.said))
