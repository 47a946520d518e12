"""States and turns as tokens, and tokens as states.

A state is a run of entries, each a slot's marker and then its value. A marker is either spelled, as in
`; hotel area =`, or is one token of the slot's own, numbered after the model's vocabulary.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from arnlu.audio.clips import Clip
from arnlu.records import Record
from arnlu.records.dialogues import DONT_CARE, State, is_unset
from arnlu.tasks.dst.alphabet import Alphabet
from arnlu.tasks.dst.doubts import Doubts, WeightedWord, readings, weighted_words
from arnlu.tasks.dst.settings import DstSettings
from arnlu.tasks.dst.tagging import ValueTagger
from arnlu.tasks.dst.vocabulary import Vocabulary
from arnlu.tasks.inputs import size_of
from arnlu.tasks.label_words import label_in_words

Tokens = tuple[int, ...]
Entries = list[tuple[str, list[int]]]  # slots, each with its value's tokens

_DELETED = "none"
_ALWAYS = f"{_DELETED} {DONT_CARE} " + " ".join(f"{number} a{number} {number:02} :{number:02}" for number in range(100))


class Exchange(NamedTuple):
    """What the model reads of a turn besides the state."""

    earlier: tuple[str, ...]  # utterances before the agent's, the user's last
    agent: str
    user: str
    clip: Clip | None = None  # in the place of the user's words, and perhaps of the agent's
    doubts: Doubts = ()  # about the user's words

    @property
    def said(self) -> str:
        return "\n".join((*readings(self.user, self.doubts), self.agent, *self.earlier[::-1]))

    @property
    def read(self) -> str:
        """All the words that the model reads, each once."""
        alternatives = (alternative.text for bin_ in self.doubts for alternative in bin_.alternatives)
        return " ".join((*self.earlier, self.agent, self.user, *alternatives))


class TurnInput(NamedTuple):
    """A turn as the network reads it."""

    source: Tokens
    clip: Clip | None
    weights: tuple[float, ...] = ()  # one for each token, unless none is in doubt. See `arnlu.tasks.dst.doubts`

    def size(self) -> int:
        return len(self.source) + (size_of(self.clip) if self.clip else 0)


class Codec:
    def __init__(self, writer: Vocabulary, settings: DstSettings, schema: Record) -> None:
        self._writer, self._writes_changes = writer, settings.output == "changes"
        self.alphabet = alphabet = Alphabet(writer)
        self.values: dict[str, list[str]] = schema["slots"]  # the commonest first
        self.names = {slot: tuple(alphabet.ids(label_in_words(slot)) or alphabet.ids("slot")) for slot in self.values}
        self.markers = self._markers(settings.slot_tokens)
        self._tagger = ValueTagger(self.values) if settings.tag_values else None
        self._speakers = [tuple(alphabet.ids(name)) for name in ("user:", "agent:")]
        self._spellings: dict[tuple[str, str], list[str]] = {}
        for slot, values in self.values.items():
            for value in values:
                self._spellings.setdefault((slot, alphabet.plain(value)), []).append(value)
        self._is_lower = {slot: all(value == value.lower() for value in values) for slot, values in self.values.items()}
        tokenised = [list(map(alphabet.ids, values)) for values in self.values.values()]
        longest = [max(map(len, values)) for values in tokenised]
        self.longest_value, self.longest_state = max(longest), sum(longest)
        known_tokens = {token for values in tokenised for value in values for token in value}
        self.value_tokens = sorted(known_tokens.union(alphabet.ids(_ALWAYS)))
        """With those of a turn's own input, all that a value may hold."""

    def allow_any_token(self) -> None:
        """For values that are heard, and so are in no input."""
        texts = ((token, self._writer.text_of([token]).strip()) for token in range(self._writer.vocabulary_size))
        plain = (token for token, text in texts if self.alphabet.plain(text) == text)
        self.value_tokens = sorted({*self.value_tokens, *plain})

    def _markers(self, slot_tokens: bool) -> dict[str, Tokens]:
        if slot_tokens:
            return {slot: (self._writer.vocabulary_size + index,) for index, slot in enumerate(self.names)}
        opening, closing = (self._writer.word_ids([f" a{sign}"])[0][-1] for sign in ";=")
        slots: dict[Tokens, str] = {}
        for index, (slot, name) in enumerate(self.names.items()):
            while (marker := (opening, *name, closing)) in slots:  # "Day" and "day" read alike
                name = (*name, *self.alphabet.ids(str(index)))
            slots[marker] = slot
        return {slot: marker for marker, slot in slots.items()}

    def entries(self, state: State) -> list[int]:
        """In the slots' own order. A slot that the model was not trained on has no marker, and is left out."""
        slots = (slot for slot in self.markers if slot in state)
        return [token for slot in slots for token in (*self.markers[slot], *self.alphabet.ids(state[slot]))]

    def turn_input(self, before: State, exchange: Exchange, *, tags: bool = True) -> TurnInput:
        """Nothing is cut: T5's positions are relative, so it reads any length.

        With `tags` false, known values are not tagged even if the settings ask for that.
        """
        tokens = self.entries(before)
        weights = [1.0] * len(tokens)
        utterances = (*exchange.earlier, exchange.agent, exchange.user)
        for back, text in zip(range(len(utterances) - 1, -1, -1), utterances, strict=True):
            if text or not back:
                doubts = () if back else exchange.doubts
                runs = [(self._speakers[back % 2], 1.0), *self._token_runs(text, doubts, tags=tags)]
                for ids, weight in runs:
                    tokens += ids
                    weights += [weight] * len(ids)
        return TurnInput((*tokens, self._writer.end_token), exchange.clip, (*weights, 1.0) if exchange.doubts else ())

    def _token_runs(self, text: str, doubts: Doubts, *, tags: bool) -> Iterator[tuple[Sequence[int], float]]:
        """An utterance's tokens, in runs that have one weight."""
        tagger = self._tagger if tags else None
        if not doubts and not tagger:
            yield self.alphabet.ids(text), 1.0
            return
        words = [WeightedWord(part, weight) for word, weight in weighted_words(text, doubts) for part in word.split()]
        slots = tagger(words) if tagger else {}
        for index, word in enumerate(words):
            if index in slots:
                yield self.markers[slots[index]], word.weight
            yield self.alphabet.ids(word.text), word.weight

    def target(self, before: State, after: State) -> Tokens:
        if self._writes_changes:
            changed = {slot: value for slot, value in after.items() if before.get(slot) != value}
            after = dict.fromkeys(before.keys() - after.keys(), _DELETED) | changed
        return (*self.entries(after), self._writer.end_token)

    def state(self, before: State, entries: Entries, said: str) -> State:
        state = dict(before) if self._writes_changes else {}
        for slot, tokens in entries:
            plain = " ".join(self._writer.text_of(tokens).split())
            if is_unset(plain):
                state.pop(slot, None)
            else:
                state[slot] = self._spelled(slot, plain, before, said)
        return state

    def _spelled(self, slot: str, plain: str, before: State, said: str) -> str:
        """A value as the training labels spell it; failing that, as it was said, or as the state has it."""
        known = self._spellings.get((slot, plain), [])
        heard = self.alphabet.as_written(plain, said)
        if known:
            return next((value for value in known if heard and value.lower() == heard.lower()), known[0])
        if heard is None:
            held = (value for value in before.values() if self.alphabet.as_written(plain, value) == value)
            heard = next(held, unquote(plain))
        return heard.lower() if self._is_lower[slot] else heard
