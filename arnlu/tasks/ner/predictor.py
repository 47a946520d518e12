"""From texts to entities, and for a joint model to intents too, in one pass of the encoder."""

from collections.abc import Iterable, Sequence
from typing import Any

from arnlu.records import Record, Row
from arnlu.tasks.inputs import Heard, network_of, text_or_list
from arnlu.tasks.intent.predictor import IntentPredictor
from arnlu.tasks.ner.alternatives import excerpts_of
from arnlu.tasks.ner.finder import EntityFinder
from arnlu.tasks.postprocessing.step import ALTERNATIVES, NETWORK
from arnlu.tasks.runtime import NetworkPredictor, Runtime
from arnlu.tasks.settings import Share, checked_setting
from arnlu.tokenization.alternatives import tokenise_networks
from arnlu.tokenization.reader import WindowReader
from arnlu.tokenization.tokens import Window
from arnlu.tokenization.words import Path, Words, read_words, tokenise, windows


class EntityPredictor(NetworkPredictor):
    predicts: tuple[str, ...] = ("entities",)
    adjustable = ("threshold",)
    reads_tokens = True

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self.answer_distinct(self._answer, list(map(text_or_list, rows)))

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

    def _answer(self, runtime: Runtime, inputs: Sequence[Heard]) -> Iterable[Record]:
        return self._entities(runtime, inputs)[0]

    def _entities(self, runtime: Runtime, inputs: Sequence[Heard]) -> tuple[list[Record], Words[Any]]:
        """With the states that they were found in."""
        networks = list(map(network_of, inputs))
        texts = [network.text for network in networks]
        folded = tokenise_networks(runtime.encoder, networks, as_written=self.settings["as_written"])
        sentences = [sentence for sentence, _ in folded]
        excerpts = [(index, found) for index, text in enumerate(texts) for found in excerpts_of(text, folded[index])]
        paths = [Path(index, excerpt.tokens) for index, excerpt in excerpts]
        words = read_words(runtime.encoder, sentences, self.settings["window"], runtime.take, paths)
        heads = runtime.heads()
        tags, spans, roles = map(heads.get, ("tags", "spans", "roles"))
        finder = EntityFinder(self.schema, self.settings["threshold"], tags, spans, roles, runtime.take)
        word_spans = [sentence.words for sentence in sentences] + [excerpt.words for _, excerpt in excerpts]
        found = list(finder(texts + [excerpt.text for _, excerpt in excerpts], word_spans, words))
        for (index, excerpt), in_excerpt in zip(excerpts, found[len(texts) :], strict=True):
            found[index].setdefault(ALTERNATIVES, {})[excerpt.arc] = excerpt.at_arc(in_excerpt)
        for network, in_best in zip(networks, found, strict=False):
            if network.bins:
                in_best[NETWORK] = network
        return found[: len(texts)], words


class JointPredictor(EntityPredictor):
    predicts = ("intent", "entities")

    def __init__(self, runtime: Runtime, settings: Record, schema: Record) -> None:
        super().__init__(runtime, settings, schema)
        self._intents = IntentPredictor(runtime, settings, schema)

    def knows(self, label: str) -> bool:
        return self._intents.knows(label) or super().knows(label)

    def kept_text(self) -> list[str]:
        return [*self._intents.kept_text(), *super().kept_text()]

    def _answer(self, runtime: Runtime, inputs: Sequence[Heard]) -> Iterable[Record]:
        entities, words = self._entities(runtime, inputs)
        vectors = runtime.segment_means(words.summaries, words.window_bounds)
        intents = self._intents.classify(runtime, inputs, vectors)
        return [intent | found for intent, found in zip(intents, entities, strict=True)]
