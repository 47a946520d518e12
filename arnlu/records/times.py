"""When an entity was said, from the times of the words that it touches."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from arnlu.records import Record, Row
from arnlu.records.hypotheses import Word


def with_times(entities: Iterable[Record], words: Iterable[Word]) -> list[Record]:
    """Each entity lasts from the earliest start to the latest end of its timed words, as in the core's `align`.

    >>> with_times([{"start": 5, "end": 11}], [Word(0, 4, (0.0, 0.5)), Word(5, 7, (0.5, 1.0)), Word(8, 11, (1.0, 1.5))])
    [{'start': 5, 'end': 11, 'time': [0.5, 1.5]}]
    """
    timed = sorted((word.start, word.end, word.time) for word in words if word.time)
    starts = [start for start, _, _ in timed]
    furthest_ends = list(accumulate((end for _, end, _ in timed), max))  # words may overlap
    found = []
    for entity in entities:
        start, end = entity.get("start") or 0, entity.get("end") or 0
        nearby = timed[bisect_right(furthest_ends, start) : bisect_left(starts, end)]
        if times := [time for _, word_end, time in nearby if word_end > start]:
            entity = {**entity, "time": [min(time[0] for time in times), max(time[1] for time in times)]}
        found.append(entity)
    return found


def timed_predictions(rows: Sequence[Row], predictions: Sequence[Record]) -> list[Record]:
    """With a `time` on the entities of those rows whose model read ASR text that has timed words."""
    return [
        prediction | {"entities": with_times(prediction["entities"], row.hypotheses()[0].words)}
        if row.fields.get("asr_words") and prediction.get("entities") and not row.listens
        else prediction
        for row, prediction in zip(rows, predictions, strict=True)
    ]
