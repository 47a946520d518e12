"""Makes an entity's `score` the probability that its label, its role and its value are all right."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np

from arnlu.alignment.mentions import labels_of
from arnlu.alignment.value_matching import right_guesses
from arnlu.records import Record, Row
from arnlu.records.labels import as_text, label_key
from arnlu.records.scope import is_out_of_scope
from arnlu.tasks.postprocessing.asking import CONFIDENCE_DIGITS
from arnlu.tasks.postprocessing.calibration import Array, Calibrator, log_odds, sigmoid
from arnlu.tasks.postprocessing.sources import GOLD, BySource, RecogniserView, Sources, source_of, worth_fitting_on
from arnlu.tasks.postprocessing.step import VALUE_PROB, Evidence, Step, thinned
from arnlu.tasks.predictor import FixedSettingError

_PRIOR_STRENGTH = 10.0
_LABEL_STRENGTH = 4.0  # a label's offset is believed to be within about 0.5
_NEWTON_STEPS = 10
_USUALLY_HEARD = 0.9  # in the place of the resolver's opinion, where it has no lists to form one from
_SUREST = 0.9999  # the finder's scores are rounded

_PRIOR = BySource.of(
    gold=Calibrator({"span": 0.6, "value": 0.3, "unresolved": -0.3, "rewritten": 0.0, "length": 0.0}, -0.3),
    heard=Calibrator({"span": 0.3, "value": 0.6, "unresolved": -0.4, "rewritten": 0.5, "length": 0.0}, -0.9),
)


class _Fitted(msgspec.Struct, frozen=True):
    calibrators: BySource = _PRIOR
    # In log odds, by label: names are misheard more often than days are.
    gold_offsets: dict[str, float] = {}
    heard_offsets: dict[str, float] = {}

    def scores(self, entities: "_Entities") -> list[float]:
        offsets = [
            (self.gold_offsets if source == GOLD else self.heard_offsets).get(label, 0.0)
            for label, source in zip(entities.labels, entities.sources.tolist(), strict=True)
        ]
        probs = sigmoid(log_odds(self.calibrators(entities.features, entities.sources)) + offsets)
        scores: list[float] = probs.round(CONFIDENCE_DIGITS).tolist()
        return scores


class _Entities(NamedTuple):
    """Those of some rows, end to end."""

    labels: list[str]
    sources: Sources
    features: dict[str, Array]


class _Meaning(NamedTuple):
    label: str
    role: str | None
    value: str

    @classmethod
    def of(cls, label: object, role: str | None, value: str) -> "_Meaning":
        return cls(label_key(str(label)), role and label_key(role), value)


class EntityConfidence(Step):
    """It never changes which entities there are. Until it is fitted, their scores stay the finder's."""

    name = "entity_confidence"
    parts = ("entities",)

    def __init__(self, schema: Record, saved: Record | None) -> None:
        self._fitted = msgspec.convert(saved, _Fitted) if saved else None

    def fit(self, evidence: Evidence) -> None:
        rows = list(compress(evidence.dev_rows, worth_fitting_on(evidence.dev_rows)))
        rows = [row for row in thinned(rows) if not is_out_of_scope(row)]
        rows += [row.reading("gold") for row in rows if row.is_paired() and row.fields.get("entities") is not None]
        predictions = evidence.predictor.predict_all(rows)
        self._fitted = _Fitted()
        if not _have_scores(predictions):
            return
        entities = _entities_of(rows, predictions)
        right = np.array([is_right for pair in zip(rows, predictions, strict=True) for is_right in _judged(*pair)])
        calibrators = _PRIOR.fitted(entities.features, entities.sources, right, _PRIOR_STRENGTH)
        odds, labels = log_odds(calibrators(entities.features, entities.sources)), np.array(entities.labels)
        is_gold = entities.sources == GOLD
        offsets = (_label_offsets(odds[chosen], labels[chosen], right[chosen]) for chosen in (is_gold, ~is_gold))
        self._fitted = _Fitted(calibrators, *offsets)

    def state(self) -> Record:
        state: Record = msgspec.to_builtins(self._fitted) or {}
        return state

    def kept_text(self) -> list[str]:
        return []  # a few weights for each label

    def adjust(self, key: str, value: Any) -> None:
        raise FixedSettingError(key, [])

    def __call__(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        if not _have_scores(predictions):
            return predictions
        answers = [found | {"entities": list(map(dict, found["entities"]))} for found in predictions]
        entities = [entity for answer in answers for entity in answer["entities"]]
        if self._fitted:
            for entity, score in zip(entities, self._fitted.scores(_entities_of(rows, answers)), strict=True):
                entity["score"] = score
        for entity in entities:
            entity.pop(VALUE_PROB, None)
        return answers


def _have_scores(predictions: Sequence[Record]) -> bool:
    """False if there are no entities, or if they are a plugin's that have no `score`."""
    have_scores = ["score" in entity for prediction in predictions for entity in prediction.get("entities") or ()]
    return bool(have_scores) and all(have_scores)


def _entities_of(rows: Sequence[Row], predictions: Sequence[Record]) -> _Entities:
    labels, sources, table = [], [], []
    for row, prediction in zip(rows, predictions, strict=True):
        if not prediction["entities"]:
            continue
        source, recogniser = source_of(row), RecogniserView(row)
        for entity in prediction["entities"]:
            text, value_prob = entity["text"], entity.get(VALUE_PROB, _USUALLY_HEARD * entity["score"])
            is_rewritten = entity["value"].casefold() != text.casefold()
            length = math.log((len(text) + 1) / 10)
            doubt = recogniser.doubt_at(entity["start"], entity["end"])
            dissent = recogniser.dissent(text, entity["value"])
            labels.append(str(entity["label"]))
            sources.append(source)
            table.append((entity["score"], value_prob or 0.5, not value_prob, is_rewritten, length, doubt, dissent))
    names = "span", "value", "unresolved", "rewritten", "length", "doubt", "dissent"
    features = dict(zip(names, np.array(table, float).reshape(-1, len(names)).T, strict=True))
    features |= {name: log_odds(features[name].clip(max=_SUREST)) for name in ("span", "value")}
    return _Entities(labels, np.array(sources, np.intp), features)


def _judged(row: Row, prediction: Record) -> list[bool]:
    """Whether each entity is right, as `value_f1` has it."""
    labels = labels_of(row._replace(stream="gold") if row.is_paired() and row.fields.get("entities") else row)
    said = labels.gold or labels.asr
    assert said is not None
    gold = [
        _Meaning.of(mention.label, mention.role, mention.value or said.text[mention.start : mention.end])
        for mention in said.mentions
    ]
    guesses = [
        _Meaning.of(entity["label"], as_text(entity.get("role")), entity["value"]) for entity in prediction["entities"]
    ]
    return right_guesses(gold, guesses)


def _label_offsets(odds: Array, labels: Array, right: Array) -> dict[str, float]:
    """By Newton's method, in steps that are kept short, since a whole one overshoots from extreme odds."""
    names, label_of = np.unique(labels, return_inverse=True)
    offsets = np.zeros(len(names))
    for _ in range(_NEWTON_STEPS):
        probs = sigmoid(odds + offsets[label_of])
        gradient = np.bincount(label_of, right - probs) - _LABEL_STRENGTH * offsets
        offsets += (gradient / (np.bincount(label_of, probs * (1 - probs)) + _LABEL_STRENGTH)).clip(-1, 1)
    return dict(zip(names.tolist(), offsets.round(4).tolist(), strict=True))
