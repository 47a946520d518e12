"""How far an export's answers are its model's."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import msgspec

from arnlu.errors import InputError
from arnlu.evaluation.metrics.bootstrap import Estimate, PairedTally, Tally
from arnlu.evaluation.metrics.score import Scoreboard
from arnlu.records import Record, Row
from arnlu.tasks.predictor import Predictor
from arnlu.terminal import format_table


class Change(msgspec.Struct, frozen=True):
    model: float
    export: float
    gain: Estimate


class Agreement(msgspec.Struct, frozen=True):
    rows: int
    answers: int  # the intents, the entities that either found, and what each of a tracker's turns changed
    same: int
    largest_gap: float  # between the confidences or scores of the same answer
    scores: dict[str, Change]  # the headlines, if the rows have labels

    @property
    def share(self) -> float:
        return self.same / self.answers if self.answers else 1.0

    def __str__(self) -> str:
        text = (
            f"On {self.rows:,} rows, {self.same:,} of {self.answers:,} answers are the same ({self.share:.1%}). "
            f"Their scores differ by {self.largest_gap:.4f} at most."
        )
        table = [
            [name, f"{100 * change.model:.2f}", f"{100 * change.export:.2f}", change.gain]
            for name, change in self.scores.items()
        ]
        return f"{text}\n{format_table([['', 'model', 'export', 'gain'], *table])}" if table else text


def compare(model: Predictor, export: Predictor, rows: Sequence[Row], *, scored: bool) -> Agreement:
    before, after = model.predict_all(rows), export.predict_all(rows)
    other_parts = set(model.predicts) - {"intent", "entities"}  # these are the same only if equal
    old, new = _answers(before, other_parts), _answers(after, other_parts)
    gaps = [abs(old[answer] - new[answer]) for answer in old.keys() & new.keys()]
    count = len(rows) * len(set(model.predicts) - {"entities"}) + sum(answer[1] == "entities" for answer in old | new)
    scores = {}
    if scored:
        with suppress(InputError):  # rows with no labels show agreement alone
            scores = _changes(Scoreboard(model.predicts), rows, before, after)
    return Agreement(len(rows), count, len(gaps), round(max(gaps, default=0.0), 4), scores)


def _answers(predictions: Sequence[Record], other_parts: Collection[str]) -> dict[tuple[object, ...], float]:
    answers: dict[tuple[object, ...], float] = {}
    for index, prediction in enumerate(predictions):
        if "intent" in prediction:
            answers[index, "intent", prediction["intent"]] = prediction["confidence"]
        for entity in prediction.get("entities", ()):
            span = entity["start"], entity["end"], entity["label"], entity.get("role")
            answers[index, "entities", *span] = entity["score"]
        for part in other_parts:
            if part == "state" and "changes" in prediction:  # in the state, one difference would count at every turn
                changes = prediction["changes"]
                answer = frozenset((change["slot"], change["value"]) for change in changes)
                answers[index, part, answer] = min((change["confidence"] for change in changes), default=0.0)
            else:
                answers[index, part, msgspec.json.encode(prediction[part])] = 0.0
    return answers


def _changes(
    board: Scoreboard, rows: Sequence[Row], before: Sequence[Record], after: Sequence[Record]
) -> dict[str, Change]:
    model_tally, export_tally, paired = Tally(), Tally(), PairedTally()
    for row, old, new in zip(rows, before, after, strict=True):
        old_counts, new_counts = board.count(row, old), board.count(row, new)
        model_tally.add(row.group(), old_counts)
        export_tally.add(row.group(), new_counts)
        paired.add(row.group(), new_counts, old_counts)
    model, export = board.summarise(model_tally, 0), board.summarise(export_tally, 0)
    gains = paired.estimate(board.scores)
    return {name: Change(model[name].value, export[name].value, gains[name]) for name in board.headlines}
