"""The step that gives entities and slots the values that were meant."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import msgspec

from arnlu.alignment.confusion import fold
from arnlu.alignment.mentions import Span, labels_of
from arnlu.errors import InputError, SettingsError
from arnlu.records import Record, Row
from arnlu.records.dialogues import DONT_CARE
from arnlu.records.hypotheses import Hypotheses, Hypothesis
from arnlu.tasks.postprocessing.resolving.candidates import Candidate, CandidateFinder, FinderSpan, finder_spans
from arnlu.tasks.postprocessing.resolving.choosing import LEAST_TO_ADD, chosen_entities, ranked, with_fits, with_values
from arnlu.tasks.postprocessing.resolving.inventory import Inventory
from arnlu.tasks.postprocessing.resolving.learning import MIN_GROUPS, Learnt, complete_labels, learn, sightings_in
from arnlu.tasks.postprocessing.resolving.matching import fits, patterns_in, precision
from arnlu.tasks.postprocessing.resolving.phrases import Projection
from arnlu.tasks.postprocessing.resolving.pooling import pooled
from arnlu.tasks.postprocessing.resolving.ranking import Judged, Ranker, Weights, fit_weights, is_right, rivals
from arnlu.tasks.postprocessing.step import ALTERNATIVES, NETWORK, RUNNERS_UP, Evidence, Step, thinned
from arnlu.tasks.predictor import Postprocess, Predictor
from arnlu.values.given import GivenLists, by_known_label, known_labels, read_setting_lists
from arnlu.values.lists import Lists, lists_from_json, lists_in_row, lists_to_json
from arnlu.values.patterns import Pattern


class _State(msgspec.Struct):
    snap: Record = {}  # lists by label, as in a file
    catalogue: Record = {}
    learnt: Learnt = Learnt()
    weights: Weights = {}
    precisions: list[tuple[str | None, str, float]] = []  # label, pattern, and how often it was right in training
    complete: list[str] = []  # the labels whose `snap` list had nearly every value of the dev rows
    language: str = "en"
    least_to_add: float = LEAST_TO_ADD


class Resolver(Step):
    """With no lists and nothing learnt, as in a model of 0.3.0, it changes nothing."""

    name = "resolver"
    parts = ("entities", "state")
    adjustable = ("snap",)

    def __init__(self, schema: Record, saved: Record | None) -> None:
        self._is_tracker = "slots" in schema
        self._labels, self._kind_of_label = known_labels(schema)
        # A tracker's values have no spans, and nested entities do not exclude one another.
        self._in_place = self._is_tracker or bool(schema.get("nested"))
        # A tracker of 0.3.0 has its lists in its schema.
        self._use(_State(schema.get("snap", {})) if saved is None else msgspec.convert(saved, _State))

    def _use(self, state: _State) -> None:
        self._state = state
        self._ranker = Ranker(state.weights)
        self._candidates_in = CandidateFinder(state.learnt, in_place=self._in_place)
        self._vocabulary = lru_cache(maxsize=16)(self._read_vocabulary)  # the rows of one call often have the same
        for name in ("_lists", "_inventory", "_patterns"):
            vars(self).pop(name, None)

    @cached_property
    def _lists(self) -> tuple[Lists, Lists]:
        return lists_from_json(self._state.snap), lists_from_json(self._state.catalogue)

    @property
    def lists(self) -> Lists:
        """Those that the user gave."""
        return GivenLists(*self._lists).merged()

    @cached_property
    def _inventory(self) -> Inventory:
        return Inventory.of_model(*self._lists, self._state.learnt, self._state.language)

    @cached_property
    def _patterns(self) -> list[tuple[str | None, Pattern, float]]:
        return self._trusted(self.lists)

    def _trusted(self, lists: Lists) -> list[tuple[str | None, Pattern, float]]:
        measured = {(label, pattern): share for label, pattern, share in self._state.precisions}
        return [
            (label, pattern, measured.get((label, pattern.pattern), precision(label, pattern, ())))
            for label, pattern in patterns_in(lists)
        ]

    def _known(self, lists: Lists, origin: str | None) -> Lists:
        return by_known_label(lists, self._labels, self._kind_of_label, origin)

    def state(self) -> Record:
        state: Record = msgspec.to_builtins(self._state)
        return state

    def kept_text(self) -> list[str]:
        learnt, statements = self._state.learnt, []
        if learnt.labels:
            count = sum(len(label.values) for label in learnt.labels.values())
            statements.append(
                f"`postprocessing.json` has the entity values that {MIN_GROUPS} or more groups of rows share "
                f"({count:,} in all), with the ways that they were said and heard, and the other words that as many "
                f"share ({len(learnt.words):,})."
            )
        if self._state.snap or self._state.catalogue:
            statements.append(
                "`postprocessing.json` has the lists of values and the patterns that it was given, whole."
            )
        return statements

    def prepare(self) -> None:
        self._inventory.prepare()

    def adjust(self, key: str, value: Any) -> None:
        if isinstance(value, bytes):
            snap = self._known(lists_from_json(msgspec.json.decode(value)), "The lists")
        else:
            snap = self._known(read_setting_lists(value and str(value)), str(value))
        self._use(msgspec.structs.replace(self._state, snap=lists_to_json(snap), complete=[]))

    def notice(self, key: str, value: Any) -> None:
        if key == "threshold":  # whoever asks for surer entities means those that are added, too
            self._state.least_to_add = max(LEAST_TO_ADD, float(value))
        elif key == "language":
            self._use(msgspec.structs.replace(self._state, language=value))

    def fit(self, evidence: Evidence) -> None:
        snap, catalogue = (self._known(lists, None) for lists in evidence.lists)
        language = evidence.settings.get("language") or "en"
        state = _State(lists_to_json(snap), lists_to_json(catalogue), language=language)
        if not self._is_tracker:  # its decoder has learnt the usual values, and how they are misheard
            state.learnt = learn(evidence.train_rows, partial(_written_form, evidence.postprocess), language)
            if patterns := patterns_in(catalogue | snap):
                labelled = list(map(labels_of, evidence.train_rows))
                state.precisions = [
                    (label, found.pattern, precision(label, found, labelled)) for label, found in patterns
                ]
        self._use(state)
        if not self._is_tracker and self._inventory.sources and evidence.dev_rows:
            state.weights = fit_weights(list(self.judged(evidence.dev_rows, evidence.predictor)))
            state.complete = complete_labels(snap, evidence.dev_rows)
            self._ranker = Ranker(state.weights)

    def judged(self, dev_rows: Sequence[Row], predictor: Predictor) -> Iterator[Judged]:
        """The candidates of labelled rows, on both their transcripts: what is rightly heard must be left alone."""
        rows = [row for row in thinned(dev_rows) if not row.asr_failed]
        rows += [row.reading("gold") for row in rows if row.is_paired()]
        for row, prediction in zip(rows, predictor.predict_all(rows), strict=True):
            meant = list(sightings_in(row, labels_of(row)))
            spans, intent = self._spans(prediction), _intent(prediction)
            candidates = self._candidates_in(row.model_input(), spans, intent, self._lists_for(row)[0])
            are_right = [any(is_right(found, seen) for seen in meant) for found in candidates]
            yield Judged(candidates, rivals(candidates, in_place=self._in_place), are_right)

    def __call__(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        resolve = self._resolve_state if self._is_tracker else self._resolve_entities
        return [resolve(row, prediction) for row, prediction in zip(rows, predictions, strict=True)]

    def _lists_for(self, row: Row) -> tuple[list[Inventory], list[tuple[str | None, Pattern, float]]]:
        """The row's lists, if it has any, and then the model's."""
        if not (vocabulary := row.fields.get("vocabulary")):
            return [self._inventory], self._patterns
        try:
            inventory, patterns = self._vocabulary(msgspec.json.encode(vocabulary))
        except (InputError, SettingsError, TypeError, UnicodeError):
            self._known(lists_in_row(row, "vocabulary"), f'{row.place()}: "vocabulary"')  # the same, with its place
            raise row.error('"vocabulary" does not hold lists of values.') from None
        return [inventory, self._inventory], patterns + self._patterns

    def _read_vocabulary(self, encoded: bytes) -> tuple[Inventory, list[tuple[str | None, Pattern, float]]]:
        row = Row({"vocabulary": msgspec.json.decode(encoded)}, None, 0)
        lists = self._known(lists_in_row(row, "vocabulary"), "vocabulary")
        return Inventory.of_lists(lists, self._state.learnt, self._state.language), self._trusted(lists)

    def _resolve_entities(self, row: Row, prediction: Record) -> Record:
        inventories, patterns = self._lists_for(row)
        if not patterns and ALTERNATIVES not in prediction and not any(inventory.sources for inventory in inventories):
            return prediction
        return prediction | {"entities": self._resolved(row, row.hypotheses(), prediction)}

    def _resolve_state(self, row: Row, prediction: Record) -> Record:
        """Each value is resolved as a text that is one entity. A value that is listed stays, turn after turn."""
        inventories, patterns = self._lists_for(row)
        state = dict(prediction["state"])
        for slot, value in state.items():
            sources = [source for inventory in inventories for source in inventory.sources_of(slot)]
            if value == DONT_CARE or any(value in source.values for source in sources) or not (sources or patterns):
                continue
            entity = {"start": 0, "end": len(value), "label": slot, "score": 1.0, "value": value}
            (resolved,) = self._resolved(row, _readings(value, row), {"entities": [entity]})
            state[slot] = resolved["value"]
        return prediction | {"state": state}

    def _resolved(self, row: Row, hypotheses: Hypotheses, prediction: Record) -> list[Record]:
        inventories, patterns = self._lists_for(row)
        text, entities, spans = hypotheses.text, prediction["entities"], self._spans(prediction)
        find = partial(self._weighed, _intent(prediction), inventories)
        candidates = find(text, spans)
        if len(hypotheses) > 1:
            alternatives = {} if self._in_place else prediction.get(ALTERNATIVES, {})
            network = prediction.get(NETWORK) or fold(hypotheses)
            has_lists = any(inventory.listed for inventory in inventories)
            candidates = pooled(network, spans, candidates, alternatives, find, has_lists=has_lists)
        is_typed = row.fields.get("asr") is None
        choices = ranked(
            text,
            entities,
            candidates,
            self._state.least_to_add,
            in_place=self._in_place,
            is_typed=is_typed,
            complete=self._state.complete,
        )
        if patterns:
            choices = with_fits(choices, fits(text, spans, patterns), spans)
        if self._in_place:
            return with_values(entities, choices)
        return chosen_entities(text, entities, prediction.get(RUNNERS_UP, ()), choices)

    def _spans(self, prediction: Record) -> list[FinderSpan]:
        return finder_spans(prediction["entities"], () if self._in_place else prediction.get(RUNNERS_UP, ()))

    def _weighed(
        self,
        intent: str | None,
        inventories: Sequence[Inventory],
        text: str,
        spans: Sequence[FinderSpan],
        within: Span | None = None,
    ) -> list[Candidate]:
        candidates = self._candidates_in(text, spans, intent, inventories, within)
        for candidate in candidates:
            candidate.odds = candidate.most_odds = self._ranker.odds(candidate)
        return candidates


def _intent(prediction: Record) -> str | None:
    return str(prediction["intent"]) if "intent" in prediction else None


def _readings(value: str, row: Row) -> Hypotheses:
    """A tracker's value, and what the turn's other hypotheses have in its place."""
    readings = [Hypothesis(value)]
    if row.fields.get("nbest") and not row.listens:
        best, *others = row.hypotheses()
        if (start := best.text.lower().find(value.lower())) >= 0:
            readings = [Hypothesis(value, best.prob)]
            for other in others:
                if words := Projection(best.text, other.text)(start, start + len(value)):
                    readings.append(Hypothesis(other.text[slice(*words)], other.prob))
    return Hypotheses(readings)


def _written_form(earlier_steps: Postprocess, label: str, words: str) -> str:
    entity = {"start": 0, "end": len(words), "label": label, "text": words, "score": 1.0}
    (prediction,) = earlier_steps([Row({"text": words}, None, 1)], [{"entities": [entity]}])
    return str(prediction["entities"][0].get("value", words))
