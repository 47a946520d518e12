"""From texts to entities, and for a joint model to intents too, in one pass of the encoder."""

from collections.abc import Iterable, Sequence
from typing import Any

from arnlu.records import Record, Row
from arnlu.tasks.intent.ngrams import ngram_texts
from arnlu.tasks.intent.predictor import IntentPredictor
from arnlu.tasks.ner.finder import EntityFinder
from arnlu.tasks.runtime import NetworkPredictor, Runtime
from arnlu.tasks.settings import Share, checked_setting
from arnlu.tokenization.reader import WindowReader
from arnlu.tokenization.tokens import Window
from arnlu.tokenization.words import Words, read_words, tokenise, windows


class EntityPredictor(NetworkPredictor):
    predicts: tuple[str, ...] = ("entities",)
    adjustable = ("threshold",)
    reads_tokens = True

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self.answer_distinct(self._answer, [row.hypotheses().text for row in rows])

    def knows(self, label: str) -> bool:
        return label in self.schema["types"]

    def kept_text(self) -> list[str]:
        return ["`arnlu.json` has the description of each entity label, and the names of any roles."]

    def adjust(self, key: str, value: Any) -> None:
        if key == "threshold":
            self.settings[key] = checked_setting(key, value, Share)
        else:
            super().adjust(key, value)

    def windows(self, encoder: WindowReader[Any], texts: Sequence[str]) -> list[Window]:
        size = min(self.settings["window"], encoder.room)
        return [
            encoder.windower.framed(sentence.ids[window.start : window.stop])
            for sentence in tokenise(encoder, texts, as_written=self.settings["as_written"])
            for window, _ in windows(len(sentence.ids), size)
        ]

    def _answer(self, runtime: Runtime, texts: Sequence[str]) -> Iterable[Record]:
        return self._entities(runtime, texts)[0]

    def _entities(self, runtime: Runtime, texts: Sequence[str]) -> tuple[Iterable[Record], Words[Any]]:
        """With the states that they were found in."""
        sentences = tokenise(runtime.encoder, texts, as_written=self.settings["as_written"])
        words = read_words(runtime.encoder, sentences, self.settings["window"], runtime.take)
        heads = runtime.heads()
        tags, spans, roles = map(heads.get, ("tags", "spans", "roles"))
        finder = EntityFinder(self.schema, self.settings["threshold"], tags, spans, roles, runtime.take)
        return finder(texts, sentences, words), words


class JointPredictor(EntityPredictor):
    predicts = ("intent", "entities")

    def __init__(self, runtime: Runtime, settings: Record, schema: Record) -> None:
        super().__init__(runtime, settings, schema)
        self._intents = IntentPredictor(runtime, settings, schema)

    def knows(self, label: str) -> bool:
        return self._intents.knows(label) or super().knows(label)

    def kept_text(self) -> list[str]:
        return [*self._intents.kept_text(), *super().kept_text()]

    def _answer(self, runtime: Runtime, texts: Sequence[str]) -> Iterable[Record]:
        entities, words = self._entities(runtime, texts)
        vectors = runtime.segment_means(words.summaries, words.window_bounds)
        intents = self._intents.classify(runtime, ngram_texts(texts, as_written=self.settings["as_written"]), vectors)
        return [intent | found for intent, found in zip(intents, entities, strict=True)]
