"""A recogniser's own errors, on words and on the values of entities."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from arnlu.alignment.pairs import checked_pair
from arnlu.alignment.transfer import align_row
from arnlu.alignment.words import align_words
from arnlu.alignment.written.comparison import same_value
from arnlu.errors import InputError
from arnlu.evaluation.metrics.bootstrap import ScoreName, Values, share
from arnlu.evaluation.metrics.paired import PairedTest, Totals
from arnlu.records import Row
from arnlu.records.labels import LabelSpellings


class HeardValue(NamedTuple):
    label: str
    said: str
    heard: str | None  # None if nothing like it is there
    is_wrong: bool


def word_totals(rows: Sequence[Row], test: PairedTest, language: str | None, threads: int | None) -> Totals:
    """A row that the recogniser failed on has lost all of its words."""
    texts = [row.fields["text"] for row in rows], [row.fields.get("asr") or "" for row in rows]
    totals: Totals = {}
    for metric, normalise in ("wer", True), ("wer_as_written", False):
        try:
            counts = align_words(*texts, normalise=normalise, language=language, threads=threads).counts
        except InputError:
            for row in rows:
                checked_pair(row)
            raise
        totals[metric, "", "of"] = test.total(counts[:, :3].sum(1))
        totals[metric, "", "errors"] = test.total(counts[:, 1:].sum(1))
    return totals


def heard_values(row: Row, spellings: LabelSpellings) -> list[HeardValue]:
    """What the recogniser wrote for each entity, as label transfer finds it."""
    if not (entities := row.fields.get("entities")):
        return []
    text, asr = row.fields["text"], row.fields.get("asr") or ""
    transferred = align_row(
        row._replace(fields={"id": row.fields.get("id"), "text": text, "asr": asr, "entities": entities})
    )
    heard_by_index = {entity["source"]: asr[entity["start"] : entity["end"]] for entity in transferred}
    values = []
    for index, entity in enumerate(entities):
        said, heard = text[entity["start"] : entity["end"]], heard_by_index.get(index)
        is_wrong = heard is None or (heard != said and not same_value(said, heard))
        values.append(HeardValue(spellings[str(entity["label"])], said, heard, is_wrong))
    return values


def value_counts(rows_values: Sequence[Sequence[HeardValue]]) -> Iterator[dict[Hashable, float]]:
    for values in rows_values:
        counts: dict[Hashable, float] = {}
        for value in values:
            for label in ("", value.label):
                for part, count in ("of", 1), ("errors", value.is_wrong):
                    key = "value_error_rate", label, part
                    counts[key] = counts.get(key, 0) + count
        yield counts


def error_rates(totals: Mapping[Any, Values]) -> dict[ScoreName, Values]:
    scores: dict[ScoreName, Values] = {}
    for (metric, label, part), whole in totals.items():
        if part == "of":
            scores[(label, metric) if label else metric] = share(totals[metric, label, "errors"], whole)
            if label:
                scores[label, "mentions"] = whole
    return scores
