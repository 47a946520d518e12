"""How far an export's answers are its model's."""

from collections.abc import Sequence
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
    answers: int  # the intents, and the entities that either found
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
            [name, f"{100 * own.model:.2f}", f"{100 * own.export:.2f}", own.gain] for name, own in self.scores.items()
        ]
        return f"{text}\n{format_table([['', 'model', 'export', 'gain'], *table])}" if table else text


def compare(model: Predictor, export: Predictor, rows: Sequence[Row], *, scored: bool) -> Agreement:
    before, after = ([each for chunk in own.chunks(rows) for each in own.predict(chunk)] for own in (model, export))
    old, new = _answers(before), _answers(after)
    gaps = [abs(old[answer] - new[answer]) for answer in old.keys() & new.keys()]
    count = len(rows) * ("intent" in model.predicts) + sum(len(answer) > 2 for answer in old | new)
    scores = {}
    if scored:
        with suppress(InputError):  # rows with no labels show agreement alone
            scores = _changes(Scoreboard(model.predicts), rows, before, after)
    return Agreement(len(rows), count, len(gaps), round(max(gaps, default=0.0), 4), scores)


def _answers(predictions: Sequence[Record]) -> dict[tuple[object, ...], float]:
    answers: dict[tuple[object, ...], float] = {}
    for place, own in enumerate(predictions):
        if "intent" in own:
            answers[place, own["intent"]] = own["confidence"]
        answers |= {
            (place, each["start"], each["end"], each["label"]): each["score"] for each in own.get("entities", ())
        }
    return answers


def _changes(
    board: Scoreboard, rows: Sequence[Row], before: Sequence[Record], after: Sequence[Record]
) -> dict[str, Change]:
    tallies, paired = (Tally(), Tally()), PairedTally()
    for row, *predictions in zip(rows, before, after, strict=True):
        old, new = counts = [board.count(row, each) for each in predictions]
        paired.add(row.group(), new, old)
        for tally, own in zip(tallies, counts, strict=True):
            tally.add(row.group(), own)
    model, export = (board.summarise(tally, 0) for tally in tallies)
    gains = paired.estimate(board.scores)
    return {name: Change(model[name].value, export[name].value, gains[name]) for name in board.headlines}
