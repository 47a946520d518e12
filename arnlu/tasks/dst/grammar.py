"""Which token may come next, so that whatever is written is a state: known slots, each once, each with a value."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from arnlu.tasks.dst.codec import Entries, Tokens


class Decoded(NamedTuple):
    """What the search wrote, and how sure the network was of it."""

    entries: Entries
    prob: float  # of all the tokens
    slot_probs: dict[str, float]  # of a slot's entry, or of its having none. A slot that is not here has 1


class DecodeState:
    """One state as it is being written."""

    def __init__(self, markers: Mapping[str, Tokens], end_token: int, longest_value: int, longest_state: int) -> None:
        self._unused, self._end_token = dict(markers), end_token
        self._longest_value, self._room = longest_value, longest_state
        self._marker: Tokens = ()  # as much as has been written of one
        self.entries: Entries = []
        self._odds: list[float] = []  # of each entry
        self._prob = 1.0
        self._marker_prob = 1.0
        self._entry_probs: dict[str, float] = {}
        self._passed_over: dict[str, float] = {}  # the probability that a slot's token had where its turn went by
        self.is_done = False

    @property
    def takes_value(self) -> bool:
        """Whether a token of a value may come next."""
        if self._marker or not self.entries:
            return False
        written = len(self.entries[-1][1])
        return not written or (written < self._longest_value and self._room > 0)

    def marks(self) -> list[int]:
        """The other tokens that may."""
        if not self._marker and self.entries and not self.entries[-1][1]:
            return []
        depth = len(self._marker)
        if not depth and self._room <= 0:
            return [self._end_token]
        options = [marker[depth] for marker in self._unused.values() if marker[:depth] == self._marker]
        return options if depth else [self._end_token, *options]

    def add_likeliest(self, value_token: int, value_log_prob: float, mark_log_probs: Mapping[int, float]) -> int:
        """Add the likeliest token that may come next, of the best value token and `marks()`, and return it."""
        mark = max(mark_log_probs, key=mark_log_probs.__getitem__, default=None)
        if mark is None or (self.takes_value and value_log_prob > mark_log_probs[mark]):
            self.add_value(value_token, value_log_prob)
            return value_token
        self.add_mark(mark, mark_log_probs)
        return mark

    def add_value(self, token: int, log_prob: float = 0.0) -> None:
        self.entries[-1][1].append(token)
        prob = math.exp(log_prob)
        self._odds[-1] *= prob
        self._prob *= prob
        self._entry_probs[self.entries[-1][0]] *= prob
        self._room -= 1

    def add_mark(self, token: int, log_probs: Mapping[int, float] | None = None) -> None:
        """`log_probs` are those of `marks()`."""
        self.is_done = token == self._end_token
        self._marker += (token,)
        if log_probs:
            self._weigh_mark(token, log_probs)
        if slots := [slot for slot, marker in self._unused.items() if marker == self._marker]:
            del self._unused[slots[0]]
            self.entries.append((slots[0], []))
            self._odds.append(_odds_of(token, self._end_token, log_probs or {token: 0.0}))
            self._entry_probs[slots[0]] = self._marker_prob
            self._marker, self._marker_prob = (), 1.0

    def _weigh_mark(self, token: int, log_probs: Mapping[int, float]) -> None:
        prob = math.exp(log_probs[token])
        self._prob *= prob
        self._marker_prob *= prob
        for slot, marker in self._unused.items():
            if len(marker) == 1 and marker[0] in log_probs and (self.is_done or marker[0] < token):
                self._passed_over[slot] = self._passed_over.get(slot, 0.0) + math.exp(log_probs[marker[0]])

    def result(self, least_odds: float) -> Decoded:
        entries = self.likely_entries(least_odds)
        slot_probs = {slot: max(1 - prob, 0.0) for slot, prob in self._passed_over.items()}
        for (slot, _), odds in zip(self.entries, self._odds, strict=True):
            is_kept = odds >= least_odds  # if not, the slot was still the likeliest next token
            slot_probs[slot] = self._entry_probs[slot] if is_kept else 1 / (2 + odds)
        return Decoded(entries, self._prob, slot_probs)

    def likely_entries(self, least_odds: float) -> Entries:
        """Greedy search names a slot that has probably changed, and must then give it a value, however unsure.

        This leaves out an entry that, value and all, is under `least_odds` times as likely as its slot's absence.
        """
        return [entry for entry, odds in zip(self.entries, self._odds, strict=True) if odds >= least_odds]


def _odds_of(marker: int, end_token: int, log_probs: Mapping[int, float]) -> float:
    """Slots are written in order, so this one is absent if the state ends or goes on to a later one."""
    absent = sum(math.exp(log_prob) for token, log_prob in log_probs.items() if token == end_token or token > marker)
    return math.exp(log_probs[marker]) / max(absent, 1e-30)
