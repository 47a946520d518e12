"""Scores and writes states with a `Writer`, from the states of any input."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor, nn

from arnlu.protocols import Writer
from arnlu.tasks.dst.codec import Codec, Entries, Tokens
from arnlu.tasks.dst.grammar import Draft


class Memory(NamedTuple):
    """What the decoder attends to."""

    states: Tensor  # each input's, end to end
    lengths: list[int]
    sources: Sequence[Tokens]  # the text that a value may be copied from


class Generator(nn.Module):
    """Only the tokens of known values and of the input are scored, which is a tenth of the vocabulary."""

    _names: Tensor

    def __init__(self, writer: Writer, codec: Codec, *, slot_tokens: bool) -> None:
        super().__init__()
        self._parts = writer, codec  # in a tuple, since the task owns the writer's weights
        self._has_slot_tokens = slot_tokens
        self._marks = sorted({writer.end_token, *chain.from_iterable(codec.markers.values())})
        # A slot's token starts as the sum of its name's, so "hotel area" and "hotel day" are kin from the first step.
        names = list(codec.names.values()) if slot_tokens else []
        with torch.no_grad():
            sums = [
                [vectors(torch.tensor(name)).sum(0) / len(name) ** 0.5 for name in names] or [torch.zeros(writer.dim)]
                for vectors in (writer.input_vectors, writer.output_vectors)
            ]
        self.register_buffer("_names", torch.stack(list(map(torch.stack, sums))), persistent=False)
        self.slot_changes = nn.Parameter(torch.zeros_like(self._names))

    def read(self, sources: Sequence[Tokens]) -> Memory:
        return self.encode(self.vectors(chain.from_iterable(sources)), list(map(len, sources)), sources)

    def encode(self, vectors: Tensor, lengths: list[int], sources: Sequence[Tokens]) -> Memory:
        return Memory(self._parts[0].encode(vectors, lengths), lengths, sources)

    @torch.no_grad()
    def take_slots(self, other: "Generator") -> None:
        """What another has learnt of the slots that the two share."""
        ours, theirs = (list(each._parts[1].names) for each in (self, other))
        if self._has_slot_tokens and other._has_slot_tokens and self._names.shape[-1] == other._names.shape[-1]:
            for slot in {*ours} & {*theirs}:
                self.slot_changes[:, ours.index(slot)] = other.slot_changes[:, theirs.index(slot)].cpu()

    def logits(self, memory: Memory, targets: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """For every token of the targets, end to end: the logits, and the column of the right token."""
        writer, codec = self._parts
        shifted = chain.from_iterable((writer.start_token, *target[:-1]) for target in targets)
        states = writer.decoder(memory.states, memory.lengths)(self.vectors(shifted), list(map(len, targets)))
        tokens = sorted({*self._marks, *codec.value_tokens, *chain(*memory.sources, *targets)})
        columns = torch.searchsorted(torch.tensor(tokens), torch.tensor(list(chain.from_iterable(targets))))
        return self._scored(states, self.vectors(tokens, output=True)), columns.to(states.device)

    def write(self, memory: Memory, least_odds: float = 0.0) -> list[Entries]:
        """Each input's entries, by greedy search. Those that have ended leave the batch."""
        writer, codec = self._parts
        device = memory.states.device
        values, allowed = self._value_tokens(memory.sources, device)
        value_vectors, mark_vectors = (self.vectors(tokens, output=True) for tokens in (values, self._marks))
        column = {token: index for index, token in enumerate(self._marks)}
        # No honest value is longer than a known one or than its input, and no state than all of those together.
        drafts = going = [
            Draft(codec.markers, writer.end_token, codec.longest_value + size, codec.longest_state + size)
            for size in memory.lengths
        ]
        decoder, tokens = writer.decoder(memory.states, memory.lengths), [writer.start_token] * len(drafts)
        while going:
            states = decoder(self.vectors(tokens), [1] * len(going))
            value_scores = self._scored(states, value_vectors).masked_fill(~allowed, -torch.inf)
            mark_scores = self._scored(states, mark_vectors)
            total = torch.logaddexp(value_scores.logsumexp(1), mark_scores.logsumexp(1))[:, None]
            best_values = (value_scores - total).max(1)
            steps = zip(going, (mark_scores - total).tolist(), *(each.tolist() for each in best_values), strict=True)
            for place, (draft, marks, value_score, value) in enumerate(steps):
                if draft.is_done:
                    continue
                options = {token: marks[column[token]] for token in draft.marks()}
                mark = max(options, key=options.__getitem__, default=None)
                if mark is None or (draft.takes_value and value_score > options[mark]):
                    tokens[place] = values[value]
                    draft.add_value(values[value], value_score)
                else:
                    tokens[place] = mark
                    draft.add_mark(mark, options)
            left = [place for place, draft in enumerate(going) if not draft.is_done]
            if 4 * len(left) <= 3 * len(going):  # leaving copies the cache, so they leave a quarter at a time
                places = torch.tensor(left, dtype=torch.long, device=device)
                decoder.keep(places)
                going, tokens, allowed = [going[i] for i in left], [tokens[i] for i in left], allowed[places]
        return [draft.likely_entries(least_odds) for draft in drafts]

    def _value_tokens(self, sources: Sequence[Tokens], device: torch.device) -> tuple[list[int], Tensor]:
        """The tokens that some value may hold, and which of them each input allows, whatever else is in its batch."""
        writer, codec = self._parts
        syntax = {writer.end_token, *(marker[at] for marker in codec.markers.values() for at in (0, -1))}
        copied = sorted({*chain.from_iterable(sources)}.difference(syntax, codec.value_tokens))
        column = {token: index for index, token in enumerate(copied, len(codec.value_tokens))}
        allowed = (torch.arange(len(codec.value_tokens) + len(copied)) < len(codec.value_tokens)).repeat(
            len(sources), 1
        )
        for own, source in zip(allowed, sources, strict=True):
            own[[column[token] for token in source if token in column]] = True
        return codec.value_tokens + copied, allowed.to(device)

    def vectors(self, tokens: Iterable[int], *, output: bool = False) -> Tensor:
        writer = self._parts[0]
        ids = torch.tensor(list(tokens), device=self._names.device)
        known = (writer.output_vectors if output else writer.input_vectors)(ids.clamp(max=writer.vocabulary_size - 1))
        names = self._names[int(output)]
        slots = names + names.std() * self.slot_changes[int(output)]  # scaled, so that one rate suits both tables
        is_slot = ids >= writer.vocabulary_size
        return known.index_put((is_slot,), slots[ids[is_slot] - writer.vocabulary_size])

    @staticmethod
    def _scored(states: Tensor, vectors: Tensor) -> Tensor:
        with torch.autocast(states.device.type, enabled=False):  # logits near -40 are too coarse in bf16
            return states.float() @ vectors.T
