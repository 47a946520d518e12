"""Gives an intent its `confidence`, `understood` and `ranking`."""

import logging
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from arnlu.records import Label, Record, Row
from arnlu.records.scope import is_out_of_scope
from arnlu.tasks.intent.predictor import READING
from arnlu.tasks.intent.trials import Trials, cross_validation_summary, in_scope_labels, nearest_similarity, unit_sums
from arnlu.tasks.postprocessing.asking import ASK_AGAIN, CONFIDENCE_DIGITS, AskAgain
from arnlu.tasks.postprocessing.calibration import Array
from arnlu.tasks.postprocessing.intent_calibration import (
    FEWEST_TRIALS,
    Calibration,
    are_requests,
    fit_calibration,
    real_requests,
)
from arnlu.tasks.postprocessing.negatives import negative_rows
from arnlu.tasks.postprocessing.step import Evidence, Step
from arnlu.tasks.postprocessing.wording import Wording, labelled_text
from arnlu.tasks.runtime import Floats
from arnlu.tokenization.tokens import Indices

_RANKED = 5
_ROWS_A_CENTRE = 20  # more would hardly move it
_FEWEST_DEV_ROWS = 20
# Held-out rows are more like the training rows than new traffic is, so a good model would set its threshold too high.
_ENOUGH_CONFIDENCE = 0.7
_TUNING_GAIN = 1 / 3

log = logging.getLogger(__name__)


class _Fitted(msgspec.Struct, frozen=True):
    centres: bytes  # each intent's mean vector, in float16. No single row's is kept, for a text can be read from it
    calibration: Calibration
    wording: Wording
    asking: Record = {}


class IntentConfidence(Step):
    """Until it is fitted, the intent and its confidence stay as the network gave them."""

    name = "intent_confidence"
    parts = ("intent",)
    adjustable = (ASK_AGAIN,)

    def __init__(self, schema: Record, saved: Record | None) -> None:
        self._labels: list[Label] = schema.get("labels", [])
        self._in_scope = in_scope_labels(self._labels)
        self._fitted = msgspec.convert(saved, _Fitted) if saved else None
        self._centres = self._read_centres(self._fitted.centres) if self._fitted else None
        self._asking = AskAgain(self._fitted.asking if self._fitted else None, enough=_ENOUGH_CONFIDENCE)

    def fit(self, evidence: Evidence) -> None:
        if not self._labels or READING not in evidence.predictor.predict_all(evidence.train_rows[:1])[0]:
            return  # a plugin's own kind of classifier
        vectors, label_ids = self._training_vectors(evidence)
        centres = unit_sums(vectors, label_ids, self._in_scope.sum()).astype("<f2").tobytes()
        self._centres = self._read_centres(centres)
        trials = self._held_out_trials(evidence, nearest_similarity(vectors, self._centres).mean())
        calibration = fit_calibration(trials, self._labels) if trials else Calibration()
        wording = Wording() if evidence.predictor.listens else Wording.of(evidence.train_rows)
        self._fitted = _Fitted(centres, calibration, wording)
        confidences = self._ranked(trials)[1][real_requests(trials), 0] if trials else np.empty(0)
        self._asking.fit(confidences, evidence.settings.get(ASK_AGAIN))
        if not len(confidences):
            log.warning("There are too few held-out rows to calibrate confidence on. Give some with --dev.")
        elif evidence.cross_validation and self._in_scope.sum() > 1:
            log.info(cross_validation_summary(evidence.cross_validation, self._labels))

    def state(self) -> Record:
        if self._fitted is None:
            return {}
        state: Record = msgspec.to_builtins(msgspec.structs.replace(self._fitted, asking=self._asking.state()))
        return state

    def kept_text(self) -> list[str]:
        if self._fitted is None:
            return []
        statements = [
            f"`postprocessing.json` has each intent's mean vector, over {_ROWS_A_CENTRE} of its rows at most. Where an "
            "intent has very few rows, their gist can be read from it."
        ]
        if self._fitted.wording.reversals:
            statements.append(
                '`postprocessing.json` says which words of a built-in list, such as "block" and "cancel", occur in '
                "each intent's rows."
            )
        if count := len(self._fitted.wording.labelled_non_speech):
            statements.append(
                f'`postprocessing.json` has the text of rows that read as no request, such as "hmm": {count:,} in all.'
            )
        return statements

    def adjust(self, key: str, value: Any) -> None:
        self._asking.adjust(value)

    def __call__(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        if not predictions or READING not in predictions[0]:
            return predictions
        label_ids, confidences = self._ranked(self._trials(rows, predictions))
        rounded = confidences.round(CONFIDENCE_DIGITS).tolist()
        return list(map(self._answer, predictions, label_ids.tolist(), rounded))

    def _answer(self, prediction: Record, label_ids: list[int], confidences: list[float]) -> Record:
        ranking = [
            {"intent": self._labels[index], "confidence": confidence}
            for index, confidence in zip(label_ids, confidences, strict=True)
        ]
        understood = bool(self._in_scope[label_ids[0]]) and self._asking.understood(confidences[0])
        answer = prediction | ranking[0] | {"understood": understood, "ranking": ranking}
        del answer[READING]
        return answer

    def _ranked(self, trials: Trials) -> tuple[Indices, Array]:
        """The indices of the likeliest labels, and their confidences. Both have the shape (rows, ranks)."""
        candidates = np.flatnonzero(self._in_scope) if self._fitted else np.arange(len(self._labels))
        candidate_probs = trials.probs[:, candidates]
        order = np.argsort(-candidate_probs, axis=1, kind="stable")
        probs = np.take_along_axis(candidate_probs, order, 1).astype(float)
        label_ids = candidates[order[:, :_RANKED]]
        if self._fitted is None:
            return label_ids, probs[:, :_RANKED]
        plausibility = [
            1.0 if row.listens else self._fitted.wording.plausibility(row.model_input(), str(self._labels[index]))
            for row, index in zip(trials.rows, label_ids[:, 0].tolist(), strict=True)
        ]
        first = (self._fitted.calibration.confidences(trials, self._in_scope) * plausibility)[:, None]
        # The others keep their ratio to the first, unless that is more than the first leaves them.
        scale = np.minimum(
            first / probs[:, :1].clip(1e-30), (1 - first) / probs[:, 1:].sum(1, keepdims=True).clip(1e-30)
        )
        return label_ids, np.column_stack([first, scale * probs[:, 1:_RANKED]])

    def _trials(self, rows: Sequence[Row], predictions: Sequence[Record]) -> Trials:
        probs = np.array([prediction[READING].probs for prediction in predictions])
        if self._centres is None:
            return Trials(rows, probs, np.zeros(len(rows), np.float32))
        return Trials(rows, probs, nearest_similarity(_vectors(predictions), self._centres))

    def _held_out_trials(self, evidence: Evidence, trained_similarity: float) -> Trials | None:
        """Dev rows, each on every transcript that it has, and negatives. With few dev rows, the cross-validation."""
        dev_rows = [row for row in evidence.dev_rows if not row.asr_failed]
        requests = sum(not is_out_of_scope(row) for row in dev_rows)
        if requests < FEWEST_TRIALS and evidence.cross_validation:
            return _as_after_tuning(evidence.cross_validation, trained_similarity)
        if requests < _FEWEST_DEV_ROWS:
            return None
        rows = dev_rows
        if not evidence.predictor.listens:
            rows = [*dev_rows, *(row.reading("gold") for row in dev_rows if row.is_paired())]
            rows += negative_rows(map(labelled_text, evidence.train_rows), evidence.settings.get("language"))
        return self._trials(rows, evidence.predictor.predict_all(rows))

    def _training_vectors(self, evidence: Evidence) -> tuple[Floats, Indices]:
        """Of some rows of each intent that is in scope, with its index among those."""
        by_intent = defaultdict(list)
        for row in evidence.train_rows:
            by_intent[str(row.fields["intent"])].append(row)
        draw = random.Random(0)
        rows, label_ids = [], []
        for index, label_id in enumerate(np.flatnonzero(self._in_scope)):
            members = by_intent[str(self._labels[label_id])]
            for row in draw.sample(members, min(len(members), _ROWS_A_CENTRE)):
                rows.append(row.reading("gold") if not row.listens and row.is_paired() else row)
                label_ids.append(index)
        return _vectors(evidence.predictor.predict_all(rows)), np.array(label_ids)

    def _read_centres(self, centres: bytes) -> Floats:
        return np.frombuffer(centres, "<f2").astype(np.float32).reshape(self._in_scope.sum(), -1)


def _as_after_tuning(trials: Trials, trained_similarity: float) -> Trials:
    """Tuning draws new requests towards the centres, though less far than the rows that it learnt from."""
    if not (real := real_requests(trials)).any():
        return trials
    gap = trained_similarity - trials.similarity[real].mean()
    gain = min(_TUNING_GAIN * gap, gap)  # where those rows have moved away, new ones are no nearer
    return trials._replace(similarity=(trials.similarity + gain * are_requests(trials)).astype(np.float32))


def _vectors(predictions: Sequence[Record]) -> Floats:
    return np.array([prediction[READING].vector for prediction in predictions])
