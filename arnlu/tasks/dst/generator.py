"""Scores and writes states with a `Writer`, from the states of any input."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from arnlu.ops.hardware import to_device
from arnlu.ops.padding import take
from arnlu.protocols import Writer
from arnlu.tasks.dst.codec import Codec, Tokens
from arnlu.tasks.dst.grammar import Decoded, DecodeState

_INPUT, _OUTPUT = range(2)  # the two tables of the slots' tokens


class Memory(NamedTuple):
    """What the decoder attends to."""

    states: Tensor  # each input's, end to end
    lengths: list[int]
    sources: Sequence[Tokens]  # the text that a value may be copied from


class Generator(nn.Module):
    """Only the tokens of known values and of the input are scored, which is a tenth of the vocabulary."""

    _name_vectors: Tensor
    _writer: Writer

    def __init__(self, writer: Writer, codec: Codec, *, slot_tokens: bool) -> None:
        super().__init__()
        object.__setattr__(self, "_writer", writer)  # not as a submodule, since the task owns its weights
        self._codec, self._has_slot_tokens = codec, slot_tokens
        self._marks = sorted({writer.end_token, *chain.from_iterable(codec.markers.values())})
        # A slot's token starts as the sum of its name's, so "hotel area" and "hotel day" are kin from the first step.
        names = list(codec.names.values()) if slot_tokens else []
        name_vectors = torch.zeros(2, max(len(names), 1), writer.dim)
        with torch.no_grad():
            for table, lookup in ((_INPUT, writer.input_vectors), (_OUTPUT, writer.output_vectors)):
                for slot, name in enumerate(names):
                    name_vectors[table, slot] = lookup(torch.tensor(name)).sum(0) / len(name) ** 0.5
        self.register_buffer("_name_vectors", name_vectors, persistent=False)
        self.slot_changes = nn.Parameter(torch.zeros_like(name_vectors))

    def read(self, sources: Sequence[Tokens]) -> Memory:
        return self.encode(self.vectors(chain.from_iterable(sources)), list(map(len, sources)), sources)

    def encode(self, vectors: Tensor, lengths: list[int], sources: Sequence[Tokens]) -> Memory:
        return Memory(self._writer.encode(vectors, lengths), lengths, sources)

    @torch.no_grad()
    def take_slots(self, other: "Generator") -> None:
        """What another has learnt of the slots that the two share."""
        if not (self._has_slot_tokens and other._has_slot_tokens and self._writer.dim == other._writer.dim):
            return
        ours, theirs = list(self._codec.names), list(other._codec.names)
        for slot in {*ours} & {*theirs}:
            self.slot_changes[:, ours.index(slot)] = other.slot_changes[:, theirs.index(slot)].cpu()

    def logits(self, memory: Memory, targets: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """For every token of the targets, end to end: the logits, and the column of the right token."""
        shifted = chain.from_iterable((self._writer.start_token, *target[:-1]) for target in targets)
        states = self._writer.decoder(memory.states, memory.lengths)(self.vectors(shifted), list(map(len, targets)))
        tokens = sorted({*self._marks, *self._codec.value_tokens, *chain(*memory.sources, *targets)})
        columns = np.searchsorted(tokens, list(chain.from_iterable(targets)))
        return _scores(states, self.vectors(tokens, output=True)), to_device(columns, states.device)

    def write(self, memory: Memory, least_odds: float = 0.0) -> list[Decoded]:
        """Each input's entries, by greedy search. It waits for the device once a token."""
        writer, codec = self._writer, self._codec
        values, is_barred = self._value_tokens(memory.sources, memory.states.device)
        candidates = self.vectors([*values, *self._marks], output=True)
        mark_column = {token: index for index, token in enumerate(self._marks)}
        # No honest value is longer than a known one or than its input, and no state than all of those together.
        searches = live = [
            DecodeState(codec.markers, writer.end_token, codec.longest_value + length, codec.longest_state + length)
            for length in memory.lengths
        ]
        decoder = writer.decoder(memory.states, memory.lengths)
        tokens = [writer.start_token] * len(live)
        while live:
            scores = _scores(decoder(self.vectors(tokens), [1] * len(live)), candidates)
            scores[:, : len(values)].masked_fill_(is_barred, -torch.inf)
            log_probs = scores.log_softmax(1)
            best_log_probs, best_columns = log_probs[:, : len(values)].max(1, keepdim=True)
            summary = torch.cat([best_log_probs, best_columns.float(), log_probs[:, len(values) :]], 1).tolist()
            for index, (search, (log_prob, column, *marks)) in enumerate(zip(live, summary, strict=True)):
                if not search.is_done:
                    mark_log_probs = {token: marks[mark_column[token]] for token in search.marks()}
                    tokens[index] = search.add_likeliest(values[int(column)], log_prob, mark_log_probs)
            unfinished = [index for index, search in enumerate(live) if not search.is_done]
            if 4 * len(unfinished) <= 3 * len(live):  # leaving copies the cache, so they leave a quarter at a time
                kept = to_device(np.array(unfinished, np.int64), is_barred.device)
                decoder.keep(kept)
                is_barred = take(is_barred, kept)
                live, tokens = [live[index] for index in unfinished], [tokens[index] for index in unfinished]
        return [search.result(least_odds) for search in searches]

    def vectors(self, tokens: Iterable[int], *, output: bool = False) -> Tensor:
        """The input or output vectors of the writer's tokens and the slots'."""
        device, vocabulary_size = self._name_vectors.device, self._writer.vocabulary_size
        ids = np.fromiter(tokens, np.int64)
        lookup = self._writer.output_vectors if output else self._writer.input_vectors
        vectors = lookup(to_device(np.minimum(ids, vocabulary_size - 1), device))
        table = _OUTPUT if output else _INPUT
        names = self._name_vectors[table]
        slots = names + names.std() * self.slot_changes[table]  # scaled, so that one rate suits both tables
        slot_indices = np.flatnonzero(ids >= vocabulary_size)
        return vectors.index_copy(0, to_device(slot_indices, device), take(slots, ids[slot_indices] - vocabulary_size))

    def _value_tokens(self, sources: Sequence[Tokens], device: torch.device) -> tuple[list[int], Tensor]:
        """The tokens that some value may hold, and which of them each input bars, whatever else is in its batch."""
        known = self._codec.value_tokens
        syntax = {self._writer.end_token, *(marker[end] for marker in self._codec.markers.values() for end in (0, -1))}
        copied = sorted({*chain.from_iterable(sources)}.difference(syntax, known))
        column = {token: index for index, token in enumerate(copied, len(known))}
        is_barred = np.zeros((len(sources), len(known) + len(copied)), bool)
        is_barred[:, len(known) :] = True
        for index, source in enumerate(sources):
            is_barred[index, [column[token] for token in source if token in column]] = False
        return known + copied, to_device(is_barred, device)


def _scores(states: Tensor, vectors: Tensor) -> Tensor:
    with torch.autocast(states.device.type, enabled=False):  # logits near -40 are too coarse in bf16
        return states.float() @ vectors.T
