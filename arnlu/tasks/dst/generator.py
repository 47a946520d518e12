"""Scores and writes states with a `Writer`, from the states of any input."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from arnlu.ops.hardware import to_device
from arnlu.ops.padding import take
from arnlu.protocols import Writer
from arnlu.tasks.dst.codec import Codec, Tokens, TurnInput
from arnlu.tasks.dst.doubts import DOUBT_FEATURES, doubt_features
from arnlu.tasks.dst.grammar import Decoded
from arnlu.tasks.dst.search import Candidates, StateSearch
from arnlu.tokenization.tokens import Indices

_INPUT, _OUTPUT = range(2)  # the two tables of the slots' tokens
_DOUBT_SIZE = 0.3  # of a doubt's first vectors, beside a token's


class Memory(NamedTuple):
    """What the decoder attends to."""

    states: Tensor  # each input's, end to end
    lengths: list[int]
    sources: Sequence[Tokens]  # the text that a value may be copied from


class Generator(nn.Module):
    """A `Writer`, with a token of its own for each slot."""

    _name_vectors: Tensor
    _writer: Writer

    def __init__(self, writer: Writer, codec: Codec, *, slot_tokens: bool, reads_doubts: bool = False) -> None:
        super().__init__()
        object.__setattr__(self, "_writer", writer)  # not as a submodule, since the task owns its weights
        self._codec, self._has_slot_tokens = codec, slot_tokens
        self.search = StateSearch(writer, codec)
        # A slot's token starts as the sum of its name's, so "hotel area" and "hotel day" are kin from the first step.
        names = list(codec.names.values()) if slot_tokens else []
        name_vectors = torch.zeros(2, max(len(names), 1), writer.dim)
        with torch.no_grad():
            for table, lookup in ((_INPUT, writer.input_vectors), (_OUTPUT, writer.output_vectors)):
                for slot, name in enumerate(names):
                    name_vectors[table, slot] = lookup(torch.tensor(name)).sum(0) / len(name) ** 0.5
            self._token_size = float(writer.input_vectors(torch.tensor(codec.value_tokens)).std())
        self.register_buffer("_name_vectors", name_vectors, persistent=False)
        self.slot_changes = nn.Parameter(torch.zeros_like(name_vectors))
        self.doubts = nn.Parameter(_DOUBT_SIZE * torch.randn(DOUBT_FEATURES, writer.dim)) if reads_doubts else None

    def read(self, inputs: Sequence[TurnInput]) -> Memory:
        sources = [given.source for given in inputs]
        return self.encode(self.input_vectors(inputs), list(map(len, sources)), sources)

    def input_vectors(self, inputs: Sequence[TurnInput]) -> Tensor:
        """Of the inputs' tokens, end to end. A token that is in doubt has a vector for that added."""
        vectors = self.vectors(chain.from_iterable(given.source for given in inputs))
        if (doubt_vectors := self.doubt_vectors()) is None:
            return vectors
        weights = [weight for given in inputs for weight in given.weights or (1.0,) * len(given.source)]
        return vectors + _scores(to_device(doubt_features(weights), vectors.device), doubt_vectors.T)

    def doubt_vectors(self) -> Tensor | None:
        """One for each of `doubt_features`, if the model reads doubts."""
        return None if self.doubts is None else self._token_size * self.doubts

    def encode(self, vectors: Tensor, lengths: list[int], sources: Sequence[Tokens]) -> Memory:
        return Memory(self._writer.encode(vectors, lengths), lengths, sources)

    @torch.no_grad()
    def take_slots(self, other: "Generator") -> None:
        """What another has learnt of doubts, and of the slots that the two share."""
        if not (self._has_slot_tokens and other._has_slot_tokens and self._writer.dim == other._writer.dim):
            return
        ours, theirs = list(self._codec.names), list(other._codec.names)
        for slot in {*ours} & {*theirs}:
            self.slot_changes[:, ours.index(slot)] = other.slot_changes[:, theirs.index(slot)].cpu()
        if self.doubts is not None and other.doubts is not None:
            self.doubts.copy_(other.doubts)

    def logits(self, memory: Memory, targets: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """For every token of the targets, end to end: the logits, and the column of the right token."""
        shifted = chain.from_iterable((self._writer.start_token, *target[:-1]) for target in targets)
        states = self._writer.decoder(memory.states, memory.lengths)(self.vectors(shifted), list(map(len, targets)))
        tokens = sorted({*self.search.marks, *self._codec.value_tokens, *chain(*memory.sources, *targets)})
        columns = np.searchsorted(tokens, list(chain.from_iterable(targets)))
        return _scores(states, self.vectors(tokens, output=True)), to_device(columns, states.device)

    def write(self, memory: Memory, least_odds: float = 0.0) -> list[Decoded]:
        """Each input's entries, by greedy search. It waits for the device once a token."""
        start = partial(_TorchDecoder, self, self._writer.decoder(memory.states, memory.lengths))
        return self.search(start, memory.sources, memory.lengths, least_odds)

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


class _TorchDecoder:
    """`arnlu.tasks.dst.search.Decoder`, over a writer's."""

    def __init__(self, generator: Generator, decoder: Any, candidates: Candidates) -> None:
        self._generator, self._decoder, self._mark_count = generator, decoder, len(candidates.marks)
        self._vectors = generator.vectors(chain(candidates.known, candidates.copied, candidates.marks), output=True)
        self._is_barred = to_device(candidates.is_barred, self._vectors.device)

    def step(self, tokens: Sequence[int]) -> list[list[float]]:
        states = self._decoder(self._generator.vectors(tokens), [1] * len(tokens))
        return best_value_and_marks(_scores(states, self._vectors), self._is_barred, self._mark_count).tolist()

    def keep(self, indices: Indices) -> None:
        kept = to_device(indices, self._is_barred.device)
        self._decoder.keep(kept)
        self._is_barred = take(self._is_barred, kept)


def best_value_and_marks(scores: Tensor, is_barred: Tensor, mark_count: int) -> Tensor:
    """What `Decoder.step` gives, from the candidates' scores. An export's decoder ends with this too."""
    log_probs = scores.masked_fill(is_barred, -torch.inf).log_softmax(1)
    best_log_probs, best_columns = log_probs[:, :-mark_count].max(1, keepdim=True)
    return torch.cat([best_log_probs, best_columns.float(), log_probs[:, -mark_count:]], 1)


def _scores(states: Tensor, vectors: Tensor) -> Tensor:
    with torch.autocast(states.device.type, enabled=False):  # logits near -40 are too coarse in bf16
        return states.float() @ vectors.T
