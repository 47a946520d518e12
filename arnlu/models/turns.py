"""A tracker's turn with no hidden state: all that one turn leaves to the next is in a `Memory`."""

from collections.abc import Iterable, Sequence

import msgspec

from arnlu.errors import InputError, ModelError
from arnlu.records import Record, Row
from arnlu.records.dialogues import State, WrittenState, as_state
from arnlu.records.hypotheses import Prob
from arnlu.tasks.dst.codec import Exchange
from arnlu.tasks.dst.predictor import BELIEF, Belief, StatePredictor, Turn
from arnlu.tasks.dst.turns import next_exchange
from arnlu.tasks.postprocessing.pipeline import Pipeline
from arnlu.tasks.predictor import Predictor


class Memory(msgspec.Struct, forbid_unknown_fields=True):
    """A dialogue so far. Only `state` is meant to be changed between turns."""

    state: WrittenState = {}
    confidence: Prob = 1.0
    understood: bool = True
    changes: list[Record] = []
    beliefs: dict[str, tuple[str | None, Prob]] = {}  # each slot's value as the tracker left it, and its probability
    history: list[str] = []  # the latest utterances, the user's last, if the model reads any


def as_memory(saved: object) -> Memory:
    try:
        return msgspec.convert(saved, Memory)
    except msgspec.ValidationError as error:
        complaint = str(error).replace("`", '"')
        raise InputError(
            f'This is not a saved tracker: {complaint}.\nGive what the last turn gave, or {{"state": {{...}}}}.'
        ) from None


def state_predictor(task: Predictor) -> StatePredictor:
    predictor = getattr(task, "predictor", task)  # an export's task is its predictor
    if not isinstance(predictor, StatePredictor):
        raise ModelError(f"A tracker needs a model of --task dst, and this one predicts {' and '.join(task.predicts)}.")
    return predictor


def take_turns(task: Predictor, pipeline: Pipeline, rows: Iterable[tuple[Row, Memory]]) -> list[tuple[Record, Memory]]:
    """One turn of each of several dialogues: its prediction, and the memory after it. The rows have been heard."""
    predictor = state_predictor(task)
    slots: list[str] = list(predictor.schema["slots"])
    settings = predictor.turn_settings
    turns = []
    for row, memory in rows:
        exchange = next_exchange(_last_exchange(memory), row, settings)
        turns.append(Turn(row, as_state(memory.state), exchange, _belief(memory, slots)))
    results = []
    for turn, prediction in zip(turns, predictor.advance(pipeline.postprocess, turns), strict=True):
        belief: Belief = prediction.pop(BELIEF)
        exchange = turn.exchange
        memory = Memory(
            state=dict(prediction["state"]),
            confidence=prediction["confidence"],
            understood=prediction["understood"],
            changes=prediction["changes"],
            beliefs={slot: (belief.state.get(slot), prob) for slot, prob in zip(slots, belief.slot_probs, strict=True)},
            history=[*exchange.earlier, exchange.agent, exchange.user][-settings.history :] if settings.history else [],
        )
        results.append((prediction, memory))
    return results


def _last_exchange(memory: Memory) -> Exchange | None:
    if not memory.history:
        return None
    *earlier, agent, user = memory.history if len(memory.history) > 1 else ["", *memory.history]
    return Exchange(tuple(earlier), agent, user)


def _belief(memory: Memory, slots: Sequence[str]) -> Belief:
    """A slot that has no belief is certain."""
    state: State = {slot: value for slot, (value, _) in memory.beliefs.items() if value is not None}
    return Belief(state, [memory.beliefs[slot][1] if slot in memory.beliefs else 1.0 for slot in slots])
