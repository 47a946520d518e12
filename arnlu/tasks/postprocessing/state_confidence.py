"""Gives a tracker's state its `confidence`, and its turn `understood` and `changes`."""

import logging
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from arnlu.audio.clips import clip_of
from arnlu.records import Record, Row
from arnlu.records.dialogues import State, in_dialogues, state_of
from arnlu.records.scope import is_out_of_scope
from arnlu.simulation.non_speech import bare_words, is_non_speech
from arnlu.tasks.dst.predictor import BELIEF, TURN_READING, Belief, TurnReading
from arnlu.tasks.postprocessing.asking import ASK_AGAIN, CONFIDENCE_DIGITS, AskAgain
from arnlu.tasks.postprocessing.calibration import Array, Calibrator, log_odds, sigmoid
from arnlu.tasks.postprocessing.familiarity import Familiarity, Listener
from arnlu.tasks.postprocessing.sources import BySource, RecogniserView, Sources, source_of, worth_fitting_on
from arnlu.tasks.postprocessing.step import Evidence, Step, has_real_asr, has_simulated_asr

Flags = NDArray[np.bool_]

_PRIOR_STRENGTH = 5.0
_FEWEST_DEV_TURNS = 20
_SCOPE_ODDS = -3.0, 1.0  # how far the network's own doubt can move the log odds that a clip is in scope

_CHANGE_PRIOR = Calibrator({"slot": 0.9, "turn": 0.0}, 0.3)
_KEEP_PRIOR = BySource.of(
    gold=Calibrator({"slot": 1.0, "turn": 0.1, "is_set": 0.0}, 0.5),
    heard=Calibrator({"slot": 0.6, "turn": 0.2, "is_set": 0.5}, 0.5),  # it cannot doubt what was never heard
)
_WHOLE_PRIOR = Calibrator({"slots": 1.1}, 0.2)

log = logging.getLogger(__name__)


class _Fitted(msgspec.Struct, frozen=True):
    change: BySource = BySource.of(_CHANGE_PRIOR, _CHANGE_PRIOR)  # that a slot's new value is right
    keep: BySource = _KEEP_PRIOR  # that a slot which was right, and is left alone, still is
    whole: Calibrator = _WHOLE_PRIOR  # from the product over the slots, whose mistakes are not independent
    asking: Record = {}
    familiarity: Any = None
    rejects: bool = False  # a model from before this step must give the states that it gave


class _Turns(NamedTuple):
    """Each feature has a value for each turn and slot, flattened. `is_changed` has the shape (turns, slots)."""

    is_changed: Flags
    features: dict[str, Array]
    sources: Sources


class StateConfidence(Step):
    """Each slot has a probability of being right. A change replaces it, and any other turn wears it down."""

    name = "state_confidence"
    parts = ("state",)
    adjustable = (ASK_AGAIN,)

    def __init__(self, schema: Record, saved: Record | None) -> None:
        self._slots = list(schema.get("slots", ()))
        self._fitted = msgspec.convert(saved or {}, _Fitted)
        self._asking = AskAgain(self._fitted.asking)
        self._familiarity = Familiarity(self._fitted.familiarity) if self._fitted.familiarity else None

    def state(self) -> Record:
        familiarity = self._familiarity and self._familiarity.state()
        fitted = msgspec.structs.replace(self._fitted, asking=self._asking.state(), familiarity=familiarity)
        state: Record = msgspec.to_builtins(fitted)
        return state

    def kept_text(self) -> list[str]:
        sounds = "averages of sounds from the training clips, a tenth of a second each, in no order"
        return [f"`postprocessing.json` has {sounds}."] if self._familiarity else []

    def adjust(self, key: str, value: Any) -> None:
        self._asking.adjust(value)

    def fit(self, evidence: Evidence) -> None:
        self._fitted = _Fitted(rejects=True)
        if evidence.predictor.listens and isinstance(evidence.network, Listener):
            spoken = (row for row in evidence.train_rows if row.listens and not is_out_of_scope(row))
            clips = [clip_of(row, "audio") for row in spoken]
            self._familiarity = Familiarity.fitted(evidence.network, clips)
        share = evidence.settings.get(ASK_AGAIN)
        if len(evidence.dev_rows) >= _FEWEST_DEV_TURNS and TURN_READING in evidence.dev_predictions[0]:
            self._asking.fit(self._calibrate(evidence), share)
        elif share is not None:
            log.warning(f"There are too few dev rows to measure what {ASK_AGAIN} needs. Give some with --dev.")

    def _calibrate(self, evidence: Evidence) -> Array:
        """Fit on the dev dialogues, in each transcript that they have. Returns the confidences of their real turns."""
        rows, predictions = list(evidence.dev_rows), list(evidence.dev_predictions)
        dialogues, is_used = in_dialogues(rows), worth_fitting_on(rows)
        if any(is_paired := [row.is_paired() for row in rows]):
            gold_rows = [row.reading("gold") if row.is_paired() else row for row in rows]
            dialogues += [[index + len(rows) for index in indices] for indices in dialogues]
            predictions += evidence.predictor.predict_all(gold_rows)
            rows += gold_rows
            is_used += is_paired
        used = np.array(is_used) & ~np.array(list(map(is_out_of_scope, rows)))
        is_right = np.array(
            [self._agreement(state_of(row), found["state"]) for row, found in zip(rows, predictions, strict=True)]
        )
        was_right = np.ones_like(is_right)
        for indices in dialogues:
            was_right[indices[1:]] = is_right[indices[:-1]]

        turns = self._turns(rows, predictions)

        def fitted(prior: BySource, chosen: Flags) -> BySource:
            cells = (chosen & used[:, None]).ravel()
            features = {name: values[cells] for name, values in turns.features.items()}
            return prior.fitted(features, turns.sources[cells], is_right.ravel()[cells], _PRIOR_STRENGTH)

        change = fitted(self._fitted.change, turns.is_changed)
        keep = fitted(self._fitted.keep, ~turns.is_changed & was_right)
        self._fitted = msgspec.structs.replace(self._fitted, change=change, keep=keep)
        turn_probs = self._turn_probs(turns)
        beliefs = turn_probs.copy()
        for indices in dialogues:
            for last, index in pairwise(indices):
                beliefs[index] *= np.where(turns.is_changed[index], 1, beliefs[last])
        features = {"slots": log_odds(beliefs.prod(1))}
        whole = _WHOLE_PRIOR.fitted(features, is_right.all(1), row_weights=used, strength=_PRIOR_STRENGTH)
        self._fitted = msgspec.structs.replace(self._fitted, whole=whole)

        heard = used & np.array(list(map(has_real_asr, rows)))
        real = heard if heard.sum() >= _FEWEST_DEV_TURNS else used & ~np.array(list(map(has_simulated_asr, rows)))
        confidences: Array = (turn_probs.prod(1) * self._in_scope(predictions))[real]
        return confidences

    def __call__(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        if not predictions or TURN_READING not in predictions[0]:  # a plugin's own kind of tracker
            return predictions
        turns = self._turns(rows, predictions)
        by_turn = zip(predictions, self._turn_probs(turns).tolist(), self._in_scope(predictions).tolist(), strict=True)
        answers = [self._answer(*turn) for turn in by_turn]
        products = [math.prod(answer[BELIEF].slot_probs) for answer in answers]
        for answer, whole in zip(answers, self._fitted.whole({"slots": log_odds(products)}).tolist(), strict=True):
            answer["confidence"] = round(answer["confidence"] * whole, CONFIDENCE_DIGITS)
        return answers

    def _answer(self, prediction: Record, turn_probs: list[float], in_scope: float) -> Record:
        """Its `confidence` is, so far, only the probability that the turn is in scope."""
        turn = prediction[TURN_READING].turn
        before, state = turn.before, prediction["state"]
        changes = [
            {"slot": slot, "value": state.get(slot), "confidence": round(in_scope * prob, CONFIDENCE_DIGITS)}
            for slot, prob in zip(self._slots, turn_probs, strict=True)
            if state.get(slot) != before.get(slot)
        ]
        understood = self._is_understood(turn.row, changes, in_scope, math.prod(turn_probs))
        slot_probs = []
        for slot, earlier, prob in zip(self._slots, self._earlier_probs(before, turn.belief), turn_probs, strict=True):
            if state.get(slot) == before.get(slot):
                slot_probs.append(earlier * (1 - in_scope * (1 - prob)))
            else:  # a change that is refused may have been called for
                slot_probs.append(prob if understood else earlier * (1 - in_scope * max(prob, 0.5)))
        if not understood:
            state, changes = dict(before), []
        answer = {"state": state, "confidence": in_scope, "understood": understood, "changes": changes}
        return answer | {BELIEF: Belief(dict(state), slot_probs)}

    def _is_understood(self, row: Row, changes: Sequence[Record], in_scope: float, turn_prob: float) -> bool:
        if changes and not self._fitted.rejects:
            return True
        if _says_nothing(row, changes):
            return False
        if self._asking.state()["share"] is None:
            if in_scope < 0.5:
                return False
            if changes:  # to refuse a doubtful change costs more than it saves, unless the user is asked again
                return True
        return self._asking.understood(round(in_scope * turn_prob, CONFIDENCE_DIGITS))

    def _earlier_probs(self, before: State, belief: Belief | None) -> list[float]:
        """A slot that the application has set since is certain."""
        if belief is None:
            return [1.0] * len(self._slots)
        is_same = self._agreement(before, belief.state)
        return [prob if same else 1.0 for prob, same in zip(belief.slot_probs, is_same, strict=True)]

    def _agreement(self, first: State, second: State) -> list[bool]:
        return [first.get(slot) == second.get(slot) for slot in self._slots]

    def _turns(self, rows: Sequence[Row], predictions: Sequence[Record]) -> _Turns:
        shape = len(rows), len(self._slots)
        is_changed = np.zeros(shape, bool)
        features = {name: np.zeros(shape) for name in ("slot", "turn", "is_set", "doubt", "dissent")}
        for index, (row, prediction) in enumerate(zip(rows, predictions, strict=True)):
            reading: TurnReading = prediction[TURN_READING]
            state, recogniser = prediction["state"], RecogniserView(row)
            is_changed[index] = np.logical_not(self._agreement(state, reading.turn.before))
            features["slot"][index] = [reading.decoded.slot_probs.get(slot, 1.0) for slot in self._slots]
            features["turn"][index] = reading.decoded.prob
            features["is_set"][index] = [slot in state for slot in self._slots]
            features["doubt"][index] = recogniser.doubt
            for column in np.flatnonzero(is_changed[index]).tolist():
                if value := state.get(self._slots[column]):
                    features["dissent"][index, column] = recogniser.dissent(value)
        features |= {name: log_odds(features[name]) for name in ("slot", "turn")}
        sources = np.repeat(list(map(source_of, rows)), len(self._slots))
        return _Turns(is_changed, {name: values.ravel() for name, values in features.items()}, sources)

    def _turn_probs(self, turns: _Turns) -> Array:
        """For each turn and slot, that the turn did right by it."""
        change, keep = (
            calibrators(turns.features, turns.sources) for calibrators in (self._fitted.change, self._fitted.keep)
        )
        return np.where(turns.is_changed.ravel(), change, keep).reshape(turns.is_changed.shape)

    def _in_scope(self, predictions: Sequence[Record]) -> Array:
        if self._familiarity is None:
            return np.ones(len(predictions))
        readings = [prediction[TURN_READING] for prediction in predictions]
        sureness = log_odds([reading.decoded.prob for reading in readings]).clip(*_SCOPE_ODDS)
        return sigmoid(self._familiarity.scope_odds(reading.sounds for reading in readings) + sureness)


def _says_nothing(row: Row, changes: Sequence[Record]) -> bool:
    """Silence or a filler, unless it is itself the value, as the "a" of "a or b?" is."""
    if row.listens or not is_non_speech(text := row.model_input()):
        return False
    words = bare_words(text)
    return not (words and any(bare_words(change["value"] or "") == words for change in changes))
